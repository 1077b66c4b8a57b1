//! What `mcpfn pack` does, for [mcpfn](https://docs.rs/mcpfn). It runs none of the programs that it packs.

/// Returns an error for the person who ran the command.
macro_rules! bail {
    ($($format:tt)+) => {
        return Err(mcpfn_core::Error::msg(format!($($format)+)))
    };
}

mod details;
mod npm;
mod platform;
mod wheel;

pub use details::Details;
pub use npm::npm_packages;
pub use wheel::wheels;
