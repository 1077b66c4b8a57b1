//! The interface of the stores in which an [mcpfn](https://docs.rs/mcpfn) server keeps records, the
//! store in memory, and the tests that any store must pass. Depend on `mcpfn`, not on this crate.

pub mod backend;
pub mod contract;
pub mod memory;
mod records;
