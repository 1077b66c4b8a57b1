//! What `mcpfn dev` does, for [mcpfn](https://docs.rs/mcpfn).
//!
//! This process holds the clients' connections, and each good build runs as its child. Messages pass
//! through unchanged. A new child is first told what each client had set up with the last.

mod builds;
mod cargo;
mod http;
mod message;
mod over_http;
mod over_pipes;
mod server;
mod session;
mod sources;
mod stand_in;
mod stderr;
mod stdio;

pub use cargo::Project;
pub use http::Listener;
pub use stdio::serve_stdio;
