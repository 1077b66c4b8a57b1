//! The bounds on waiting for Redis.

use std::time::Duration;

/// How long connecting, or one command, may take.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(2);
/// How many commands may wait to be sent.
pub(crate) const QUEUE: usize = 16_384;
