//! The metrics of [mcpfn](https://docs.rs/mcpfn). Depend on `mcpfn` with its `metrics` feature, not on
//! this crate.

mod calls;
mod site;
mod status;

pub use calls::Calls;
pub use site::listen;
