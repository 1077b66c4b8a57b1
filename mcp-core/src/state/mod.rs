//! What outlives a request: sealed tokens, stored records, and events between replicas.

pub mod backend;
pub mod client;
pub mod event;
pub mod memory;
pub mod seal;
pub mod session;
pub mod stream;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use crate::dispatch::request::Request;
use crate::wire::reply::RpcError;
use crate::{Limits, lock};
use backend::{Backend, Record, Table, Write};

pub(crate) struct Shared {
    pub keys: seal::Keys,
    backend: Arc<dyn Backend>,
    pub has_replicas: bool,
    /// Names this process in events, and in the ids of its questions.
    pub replica: String,
    pub streams: stream::Streams,
    pub opened_sessions: session::Opened,
    /// Requests that are running, by the session or task that can interrupt them.
    running: Mutex<HashMap<String, Vec<Arc<Request>>>>,
}

impl Shared {
    pub fn new(keys: seal::Keys, backend: Option<Arc<dyn Backend>>, limits: &Limits) -> Shared {
        Shared {
            keys,
            has_replicas: backend.is_some(),
            backend: backend.unwrap_or_else(|| {
                Arc::new(memory::Memory::new(limits.max_records, limits.max_stored_size))
            }),
            replica: seal::random_id(),
            streams: Default::default(),
            opened_sessions: Default::default(),
            running: Default::default(),
        }
    }

    pub async fn read(&self, table: Table, key: &str) -> Result<Record, RpcError> {
        self.backend.read(table, key).await.map_err(RpcError::unavailable)
    }

    pub async fn set(
        &self,
        table: Table,
        key: &str,
        field: &str,
        value: String,
        ttl: Duration,
    ) -> Result<(), RpcError> {
        self.write(table, key, Write::Set { field: field.to_owned(), value, ttl }).await
    }

    pub async fn write(&self, table: Table, key: &str, write: Write) -> Result<(), RpcError> {
        self.backend.write(table, key, write).await.map_err(RpcError::unavailable)
    }

    fn running_under(&self, owner: &str) -> Vec<Arc<Request>> {
        lock(&self.running).get(owner).cloned().unwrap_or_default()
    }
}

/// Keeps a request within reach of its owner's events.
pub(crate) struct Registration {
    owner: String,
    request: Arc<Request>,
}

impl Registration {
    pub fn new(owner: &str, request: &Arc<Request>) -> Registration {
        lock(&request.server.0.shared.running)
            .entry(owner.to_owned())
            .or_default()
            .push(request.clone());
        Registration { owner: owner.to_owned(), request: request.clone() }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut running = lock(&self.request.server.0.shared.running);
        let Some(requests) = running.get_mut(&self.owner) else { return };
        if let Some(index) = requests.iter().position(|request| Arc::ptr_eq(request, &self.request))
        {
            requests.swap_remove(index);
        }
        if requests.is_empty() {
            running.remove(&self.owner);
        }
    }
}

/// The time since 1970.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
