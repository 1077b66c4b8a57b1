//! The tools that a server can add to its own: those for searching, and for reading on.
//!
//! They belong to the server that clients talk to. No filter or rule of visibility applies to them,
//! and they do not come along when that server is mounted.

pub(crate) mod audit;
#[cfg(feature = "search")]
mod index;
mod page_store;
pub(crate) mod paging;
#[cfg(feature = "search")]
pub(crate) mod search;
#[cfg(feature = "search")]
mod words;
