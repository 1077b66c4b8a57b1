//! What outlives a request: stored records, tokens and tasks, on one replica or several.

mod backends;
mod formats;
mod kept;
#[cfg(all(unix, feature = "redis"))]
mod replicas;
mod tasks;
