//! JSON-RPC as it is read and written.

pub mod envelope;
pub mod json;
pub mod reply;
pub mod revision;
pub mod scan;
