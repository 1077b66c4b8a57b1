//! The one set-up with which [mcpfn](https://docs.rs/mcpfn) sends HTTP requests, and the one way in
//! which it finds OAuth issuers. Depend on `mcpfn`, not on this crate.

pub mod http;
pub mod issuer;
#[cfg(feature = "public")]
pub mod public;
#[cfg(feature = "webhooks")]
pub mod webhook;
