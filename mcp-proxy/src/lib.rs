//! The proxy of [mcpfn](https://docs.rs/mcpfn). Depend on `mcpfn` with its `proxy` feature, not on
//! this crate.

mod connection;
mod definition;
mod failure;
mod file;
mod forward;
mod gateway;
mod items;
mod lists;
mod names;
mod pool;
mod report;
mod secrets;
mod subscriptions;
mod upstream;
mod upstream_call;
mod variables;

pub use file::from_file;
pub use gateway::Gateway;
pub use upstream::Upstream;
