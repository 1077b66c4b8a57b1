//! What outlives a request: records in a backend, and sealed tokens that clients carry.

mod locks;
pub(crate) mod seal;

use std::sync::Arc;
use std::time::Duration;

use mcpfn_store::backend::StoreError;
use mcpfn_wire::error::RpcError;
use tokio::sync::Mutex;
use tokio::time::Instant;

use locks::{Lock, Locks};
use mcpfn_store::backend::{Backend, Condition, Entry, Outcome, Record, Table, Write};
use mcpfn_store::memory::{self, Memory};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A backend, with its failures turned into errors for the client.
#[derive(Clone)]
pub(crate) struct Store {
    backend: Arc<dyn Backend>,
    /// The backend again, if it is this process's memory.
    memory: Option<Memory>,
    locks: Arc<Locks>,
    last_check: Arc<Mutex<Option<Check>>>,
}

struct Check {
    ended: Instant,
    verdict: Result<(), StoreError>,
}

impl Store {
    pub(crate) fn in_memory(memory: Memory) -> Store {
        let backend = Arc::new(memory.clone());
        Store {
            backend,
            memory: Some(memory),
            locks: Arc::new(Locks::new(None)),
            last_check: Arc::default(),
        }
    }

    /// For a backend that other processes write to as well.
    pub(crate) fn shared(backend: Arc<dyn Backend>) -> Store {
        Store {
            locks: Arc::new(Locks::new(Some(backend.clone()))),
            backend,
            memory: None,
            last_check: Arc::default(),
        }
    }

    /// The same store, in which new records count as those of `subject` when memory is short.
    pub(crate) fn for_owner(&self, subject: &str) -> Store {
        match &self.memory {
            Some(all) => {
                Store { backend: Arc::new(memory::for_owner(all, subject)), ..self.clone() }
            }
            None => self.clone(),
        }
    }

    /// Waits until no other update of this record is under way, on any replica.
    pub(crate) async fn lock(&self, table: Table, key: &str) -> Result<Lock, RpcError> {
        self.lock_for(table, key, locks::LEASE).await
    }

    /// The same, for an update that may take as long as `lease`.
    pub(crate) async fn lock_for(
        &self,
        table: Table,
        key: &str,
        lease: Duration,
    ) -> Result<Lock, RpcError> {
        self.locks
            .acquire(format!("{}:{key}", table.as_str()), lease)
            .await
            .map_err(RpcError::unavailable)
    }

    pub(crate) async fn read_field(
        &self,
        table: Table,
        key: &str,
        field: &str,
    ) -> Result<Option<String>, RpcError> {
        Ok(self.read(table, key).await?.remove(field))
    }

    pub(crate) async fn write_if(
        &self,
        table: Table,
        key: &str,
        condition: Condition,
        write: Write,
    ) -> Result<bool, RpcError> {
        self.backend.write_if(table, key, condition, write).await.map_err(RpcError::unavailable)
    }

    /// Starts to delete a record that would expire in any case, so a failure does not matter.
    pub(crate) fn discard(&self, table: Table, key: &str) {
        let _deleting = self.backend.write(table, key, Write::Delete);
    }

    pub(crate) async fn read(&self, table: Table, key: &str) -> Result<Record, RpcError> {
        self.backend.read(table, key).await.map_err(RpcError::unavailable)
    }

    pub(crate) async fn write(
        &self,
        table: Table,
        key: &str,
        write: Write,
    ) -> Result<(), RpcError> {
        self.backend.write(table, key, write).await.map_err(RpcError::unavailable)
    }

    /// Adds an entry to a record that keeps only the last `keep`, and gives its position.
    pub(crate) async fn append_within(
        &self,
        table: Table,
        key: &str,
        text: String,
        keep: usize,
        ttl: Duration,
    ) -> Result<u64, RpcError> {
        self.backend.append(table, key, text, keep, ttl).await.map_err(RpcError::unavailable)
    }

    pub(crate) async fn range(
        &self,
        table: Table,
        key: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<Entry>, RpcError> {
        self.backend.range(table, key, after, limit).await.map_err(RpcError::unavailable)
    }

    pub(crate) async fn spend(
        &self,
        key: &str,
        cost: Duration,
        period: Duration,
    ) -> Result<Option<Duration>, RpcError> {
        self.backend.spend(key, cost, period).await.map_err(RpcError::unavailable)
    }

    /// Anybody may ask this, through `/ready`, so those who ask at about one time share an answer.
    pub(crate) async fn check(&self) -> Result<(), StoreError> {
        let mut last = self.last_check.lock().await;
        if let Some(check) = last.as_ref().filter(|check| check.ended.elapsed() < CHECK_INTERVAL) {
            return check.verdict.clone();
        }
        let verdict = self.backend.check().await;
        *last = Some(Check { ended: Instant::now(), verdict: verdict.clone() });
        verdict
    }

    /// Like `write`, but under way before it is awaited, so that several share a round trip.
    pub(crate) fn start_write(&self, table: Table, key: &str, write: Write) -> Outcome<()> {
        self.backend.write(table, key, write)
    }

    /// Adds an entry to a record that keeps them all, and gives its position.
    pub(crate) async fn append(
        &self,
        table: Table,
        key: &str,
        text: String,
        ttl: Duration,
    ) -> Result<u64, RpcError> {
        self.append_within(table, key, text, i32::MAX as usize, ttl).await
    }

    pub(crate) async fn entry_after(
        &self,
        table: Table,
        key: &str,
        position: u64,
    ) -> Result<Option<String>, RpcError> {
        Ok(self.range(table, key, position, 1).await?.pop().map(|entry| entry.text))
    }

    pub(crate) async fn set(
        &self,
        table: Table,
        key: &str,
        field: &str,
        value: String,
        ttl: Duration,
    ) -> Result<(), RpcError> {
        self.write(table, key, Write::Set { field: field.to_owned(), value, ttl }).await
    }
}
