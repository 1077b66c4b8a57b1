//! What outlives a request: records in a backend, and sealed tokens that clients carry.

pub mod backend;
pub mod memory;
pub mod seal;

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::error::RpcError;

use backend::{Backend, Record, Table, Write};

/// A backend, with its failures turned into errors for the client.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
}

impl Store {
    pub fn new(backend: Arc<dyn Backend>) -> Store {
        Store { backend }
    }

    pub async fn read(&self, table: Table, key: &str) -> Result<Record, RpcError> {
        self.backend.read(table, key).await.map_err(RpcError::unavailable)
    }

    pub async fn write(&self, table: Table, key: &str, write: Write) -> Result<(), RpcError> {
        self.backend.write(table, key, write).await.map_err(RpcError::unavailable)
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
}
