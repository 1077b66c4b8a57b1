//! What outlives a request: stored records, tokens and tasks, on one replica or several.

mod backends;
#[cfg(all(unix, feature = "redis"))]
mod fleet;
mod formats;
mod kept;
mod losses;
#[cfg(all(unix, feature = "redis"))]
mod redis_faults;
#[cfg(all(unix, feature = "redis"))]
mod redis_kinds;
#[cfg(all(unix, feature = "redis"))]
mod replicas;
#[cfg(all(unix, feature = "redis"))]
mod resuming;
#[cfg(all(unix, feature = "sqlite"))]
mod sqlite;
#[cfg(all(unix, feature = "redis"))]
mod stored_records;
mod tasks;
