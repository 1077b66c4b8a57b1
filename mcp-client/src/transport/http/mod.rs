//! The two transports over HTTP.

mod cookies;
pub(crate) mod events;
pub(crate) mod remote;
pub(crate) mod sse;
pub(crate) mod streamable;
