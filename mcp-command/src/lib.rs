//! The command line that every [mcpfn](https://docs.rs/mcpfn) server has, with its manifests,
//! lints and test client. Depend on `mcpfn`, not on this crate.
#![allow(missing_docs)]

/// Returns an error for the person who ran the command.
macro_rules! bail {
    ($($format:tt)+) => {
        return Err(mcpfn_core::Error::msg(format!($($format)+)))
    };
}

#[cfg(feature = "cli")]
pub mod cli;
pub mod described;
pub mod env_var;
pub mod in_process;
pub mod lint;
pub mod manifest;
pub mod package;
pub mod test_client;
