//! The client of [mcpfn](https://docs.rs/mcpfn). Depend on `mcpfn` with its `client` feature, not
//! on this crate.
//!
//! With no features it speaks over any pair of byte streams, which is all that a server's own tests
//! and command line need.
#![cfg_attr(not(all(feature = "oauth", feature = "process")), allow(dead_code))]

mod agreement;
mod attribution;
mod background;
mod builder;
mod cache;
mod call;
mod catalog;
mod client;
mod clock;
#[cfg(feature = "process")]
mod confinement;
mod deep;
mod error;
mod events;
mod for_model;
mod handlers;
mod handshake;
mod incoming;
mod limits;
mod link;
mod mirror;
mod notice;
#[cfg(feature = "oauth")]
mod oauth;
mod outbox;
mod polling;
#[cfg(feature = "process")]
mod program;
mod questions;
#[doc(hidden)]
pub mod relay;
mod reply;
mod request;
mod rounds;
mod router;
mod session;
#[cfg(feature = "skills")]
mod skill_files;
mod skills;
mod subscription;
mod task;
mod transport;
mod util;
mod watchers;
#[cfg(feature = "http")]
mod web;

pub use builder::ClientBuilder;
pub use call::Call;
pub use client::Client;
pub use error::{BoxError, Error, ErrorKind, Result};
pub use events::{Event, Watch, WatchRequest, Watched};
pub use handlers::{Answer, Declined, Elicitation, Traffic};
pub use limits::Limits;
pub use notice::{Change, Log, Progress};
#[cfg(feature = "oauth")]
pub use oauth::{IdentityProvider, OAuth, SavedLogins, TokenStore};
#[cfg(feature = "process")]
pub use program::Program;
pub use reply::Reply;
pub use subscription::Subscription;
pub use task::Task;
