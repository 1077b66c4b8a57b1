//! Makes an [mcpfn](https://docs.rs/mcpfn) server its own OAuth issuer, in front of one application that is
//! registered at a provider. Depend on `mcpfn` with its `login` feature, not on this crate.
//!
//! Until a user has logged in and been allowed, nothing is stored: a registration is sealed into its
//! client's id, and a pending login into a cookie. So no flood of either can cost the store anything.

mod access;
mod account;
mod authorize;
mod browser;
mod client;
mod document;
mod exchange;
mod issuer;
mod link;
mod page;
mod provider;
mod routes;
mod service;
mod token;

pub use access::Refusal;
pub use issuer::{Issuer, METADATA_PATH, Settings, Urls};
pub use provider::settings::Provider;
pub use routes::{LARGEST_BODY, Route, respond};
