//! The HTTP transports of [mcpfn](https://docs.rs/mcpfn): Streamable HTTP, with and without
//! sessions, and HTTP+SSE. Depend on `mcpfn`, not on this crate.

mod auth;
mod body;
mod guard;
mod listener;
mod mirror;
#[cfg(feature = "oauth")]
mod oauth;
mod options;
mod request;
mod response;
mod service;
mod sse;
mod streamable;

pub use auth::Auth;
pub use body::Body;
pub use options::Options;
pub use request::HttpRequest;
pub use service::Service;
