//! JSON Schema for [mcpfn](https://docs.rs/mcpfn): deriving it, flattening it, rewriting it for
//! hosts, holding values to it, and comparing two. It needs no runtime.
//!
//! Depend on `mcpfn`, not on this crate: only what `mcpfn` re-exports is stable.
#![allow(missing_docs)]

pub mod bounds;
pub mod bytes;
pub mod compare;
pub mod compile;
pub mod conform;
mod defaults;
pub mod derive;
pub mod describe;
mod dialect;
mod ecma;
pub mod error;
pub mod facts;
pub mod fault;
pub mod flatten;
pub mod form;
mod formats;
pub mod headers;
pub mod hosts;
pub mod input;
pub mod keywords;
pub mod lint;
pub mod number;
pub mod offered;
mod one_pass;
pub mod output;
pub mod parameters;
pub mod patch;
pub mod path;
pub mod portable;
mod repair;
pub mod shown;
mod strict;
pub mod style;
mod unevaluated;
mod union;
pub mod unknown_keys;
mod weight;
