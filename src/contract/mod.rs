//! What a server promises its clients: its manifest, and the lints over it.

mod compare;
pub mod lint;
pub mod manifest;
