//! Calls that go on in the background: their records, the replica that runs each, and their methods.

pub(crate) mod claims;
pub(crate) mod methods;
mod record;
pub(super) mod resumption;
pub(crate) mod runner;
mod sync;
pub(crate) mod updates;
