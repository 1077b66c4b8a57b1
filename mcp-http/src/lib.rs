//! The HTTP transports of [mcpfn](https://docs.rs/mcpfn): Streamable HTTP, with and without
//! sessions, and HTTP+SSE. Depend on `mcpfn`, not on this crate.

mod accept;
mod activity;
mod auth;
mod auth_rules;
mod body;
mod card;
mod connection;
mod discovery;
mod endpoint;
mod events;
mod exposure;
mod gate;
mod guard;
mod http_request;
mod listener;
#[cfg(feature = "login")]
mod login;
mod mirror;
#[cfg(feature = "oauth")]
mod oauth;
mod options;
mod public_url;
mod repeated;
mod replay;
mod request;
mod response;
mod route;
mod service;
mod setup_error;
mod sse;
mod standalone;
mod streamable;
mod subjects;
mod verify;
mod with_state;
mod work;

pub use auth::Auth;
pub use body::Body;
pub use http_request::HttpRequest;
#[cfg(feature = "login")]
pub use mcpfn_login::Provider;
pub use options::Options;
pub use service::Service;

/// What the builder and the command line need.
#[doc(hidden)]
pub mod setup {
    pub use crate::card::Card;
    pub use crate::options::OptionsSetup;
    pub use crate::service::standalone;
    pub use crate::standalone::Listen;
}
