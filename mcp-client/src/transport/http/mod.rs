//! The two transports over HTTP.

pub(crate) mod events;
pub(crate) mod remote;
pub(crate) mod sse;
pub(crate) mod streamable;
