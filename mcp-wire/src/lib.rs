//! The Model Context Protocol as it is read and written, for [mcpfn](https://docs.rs/mcpfn):
//! messages, revisions, errors, content and framing. It does no I/O, and needs no runtime.
//!
//! Depend on `mcpfn`, not on this crate: only what `mcpfn` re-exports is stable.

pub mod annotations;
pub mod client_info;
pub mod content;
pub mod cursor;
mod cut;
pub mod definition;
pub mod envelope;
pub mod error;
mod escape;
pub mod event_reader;
pub mod events;
pub mod expansion;
pub mod extension;
pub mod field;
pub mod finite;
pub mod host;
pub mod icon;
pub mod json;
pub mod kind;
pub mod lines;
pub mod listed;
pub mod log_level;
pub mod message;
pub mod method;
pub mod notification;
pub mod object;
pub mod oversize;
#[allow(missing_docs)]
pub mod pages;
pub mod redact;
pub mod response;
pub mod revision;
pub mod scan;
pub mod shared;
mod skip;
mod spans;
mod special;
pub mod syntax;
pub mod task;
#[allow(missing_docs)]
pub mod template;
pub mod throttle;
pub mod unescape;
pub mod uri;
pub mod weight;
