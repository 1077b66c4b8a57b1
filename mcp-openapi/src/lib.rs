//! Serves a REST API's operations as tools. Use it through the `openapi` feature of
//! [mcpfn](https://docs.rs/mcpfn).
//!
//! At start-up each operation of a `document` becomes an `endpoint`, which says where each argument
//! goes. A call turns its arguments into a `request`, and the API's `reply` into a result.

mod api;
mod arguments;
mod body;
mod credentials;
mod document;
mod encode;
mod endpoint;
mod fault;
mod http;
mod inline;
mod keywords;
mod names;
mod operation;
mod parameter;
mod path;
mod reply;
mod request;
mod secret;
mod servers;
mod style;
mod subtypes;
mod syntax;
mod tool;
mod tree;
mod unions;

pub use api::{OpenApi, into_tools};
pub use operation::Operation;
pub use secret::Secret;
