//! Chooses where a server keeps its records.

use std::path::PathBuf;

use mcpfn_command::env_var::value_of;
use mcpfn_core::setup::{Plan, Replicas};
use mcpfn_store::backend::StoreError;

#[derive(Default)]
pub(crate) struct Stores {
    pub redis_url: Option<String>,
    pub sqlite_path: Option<PathBuf>,
    /// Something other than a task must outlive the process.
    pub is_needed: bool,
    /// The server is only being described.
    pub is_unused: bool,
}

impl Stores {
    /// The plan must have its items and its keys.
    pub(crate) fn add_to(self, plan: &mut Plan) -> Result<(), StoreError> {
        let url = self.redis_url.or_else(|| value_of("MCPFN_REDIS_URL"));
        plan.opens_store = self.sqlite_path.is_some() && !self.is_unused;
        let path = self.sqlite_path.or_else(|| value_of("MCPFN_SQLITE_PATH").map(PathBuf::from));
        let given = [
            plan.replicas.as_ref().map(|_| "a `.store(..)`"),
            url.as_ref().map(|_| "a Redis URL, from `.redis(..)` or MCPFN_REDIS_URL"),
            path.as_ref().map(|_| "a SQLite file, from `.sqlite(..)` or MCPFN_SQLITE_PATH"),
        ];
        if let [one, other, ..] = Vec::from_iter(given.into_iter().flatten())[..] {
            return Err(StoreError::setup(format!(
                "the server has {one} and also {other}; remove one of the two"
            )));
        }
        let wants_default =
            cfg!(feature = "sqlite") && (self.is_needed || plan.has_resumable_tasks());
        if let Some(url) = url {
            plan.replicas = Some(redis(&url)?);
        } else if path.is_some() || (wants_default && plan.replicas.is_none()) {
            plan.replicas = Some(sqlite(path, plan)?);
        }
        Ok(())
    }
}

#[cfg(feature = "redis")]
fn redis(url: &str) -> Result<Replicas, StoreError> {
    Ok(Replicas::new(std::sync::Arc::new(mcpfn_redis::Redis::new(url)?)))
}

#[cfg(not(feature = "redis"))]
fn redis(_: &str) -> Result<Replicas, StoreError> {
    Err(StoreError::setup(
        "MCPFN_REDIS_URL is set, but this program was built without mcpfn's `redis` feature",
    ))
}

#[cfg(feature = "sqlite")]
fn sqlite(path: Option<PathBuf>, plan: &Plan) -> Result<Replicas, StoreError> {
    let limits = &plan.settings.limits;
    let memory = mcpfn_store::memory::Memory::new(limits.max_records, limits.max_stored_size);
    let sqlite =
        std::sync::Arc::new(mcpfn_sqlite::Sqlite::new(path, limits.max_sqlite_size, memory));
    let needs_key = plan.keys.is_none();
    Ok(Replicas::new(sqlite.clone()).opened_by(move || {
        sqlite.open()?;
        needs_key.then(|| sqlite.key()).transpose()
    }))
}

#[cfg(not(feature = "sqlite"))]
fn sqlite(_: Option<PathBuf>, _: &Plan) -> Result<Replicas, StoreError> {
    Err(StoreError::setup(
        "MCPFN_SQLITE_PATH is set, but this program was built without mcpfn's `sqlite` feature",
    ))
}
