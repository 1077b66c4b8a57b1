//! Sealed values, in tokens or in the store, for whatever holds users' credentials.

use std::time::Duration;

use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::error::RpcError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::server::Server;
use crate::store::seal::digest;

const FIELD: &str = "sealed";
/// Longer than the requests that are made while a record is locked.
const LEASE: Duration = Duration::from_secs(30);

/// What is sealed opens only for the same server's name, and the same `context`.
#[derive(Clone)]
pub struct Vault(pub Server);

/// A record, as it was when it was read.
pub struct Entry<T> {
    /// `None` if there is none, or if its key is no longer known.
    pub value: Option<T>,
    vault: Vault,
    table: Table,
    key: String,
    sealed: Option<String>,
}

fn unsealable() -> RpcError {
    RpcError::internal("A value could not be sealed.")
}

impl Vault {
    /// A token that a client can carry, but can neither read nor forge.
    pub fn seal(&self, context: [&str; 2], value: &impl Serialize) -> Result<String, RpcError> {
        self.0.keys().seal(&[context[0], self.0.name(), context[1]], value).ok_or_else(unsealable)
    }

    /// What [`seal`](Vault::seal) was given.
    pub fn open<T: DeserializeOwned>(&self, context: [&str; 2], token: &str) -> Option<T> {
        self.0.keys().open(&[context[0], self.0.name(), context[1]], token)
    }

    /// A record's key, from all that tells it from the others.
    pub fn key(parts: &[&str]) -> String {
        digest(&serde_json::json!(parts).to_string())
    }

    /// Reads a record.
    pub async fn read<T: DeserializeOwned>(
        &self,
        table: Table,
        key: &str,
    ) -> Result<Entry<T>, RpcError> {
        let sealed = self.0.store().read_field(table, key, FIELD).await?;
        let value = sealed.as_ref().and_then(|sealed| self.open([table.as_str(), key], sealed));
        Ok(Entry { value, vault: self.clone(), table, key: key.to_owned(), sealed })
    }

    /// Waits until nobody else, on any replica, has locked a record, and keeps it so while the result lives.
    pub async fn lock(&self, table: Table, key: &str) -> Result<Box<dyn Send + Sync>, RpcError> {
        Ok(Box::new(self.0.store().lock_for(table, key, LEASE).await?))
    }

    /// Whether this is the first use of `id`, which is remembered for `ttl`.
    pub async fn is_first_use(&self, id: &str, ttl: Duration) -> Result<bool, RpcError> {
        let is_new = Condition::Equals { field: "used".to_owned(), value: None };
        let mark = Write::Set { field: "used".to_owned(), value: String::new(), ttl };
        self.0.store().write_if(Table::Confirmations, id, is_new, mark).await
    }
}

impl<T: Serialize> Entry<T> {
    /// Stores `value`, or deletes the record if there is none. It fails if the record has changed meanwhile.
    pub async fn save(&mut self, ttl: Duration) -> Result<(), RpcError> {
        let seal = |value| self.vault.seal([self.table.as_str(), &self.key], value);
        let sealed = self.value.as_ref().map(seal).transpose()?;
        let is_unchanged =
            Condition::Equals { field: FIELD.to_owned(), value: self.sealed.clone() };
        let write = sealed.clone().map_or(Write::Delete, |value| Write::Set {
            field: FIELD.to_owned(),
            value,
            ttl,
        });
        if !self.vault.0.store().write_if(self.table, &self.key, is_unchanged, write).await? {
            return Err(RpcError::unavailable("The record was changed meanwhile. Try again."));
        }
        self.sealed = sealed;
        Ok(())
    }
}
