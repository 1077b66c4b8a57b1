//! A value that is kept in the backend between calls, for `SessionState` and `Handle` alike.
//!
//! It is JSON text, in a field that is named after its type.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::finite;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::type_field;
use crate::base::context::Context;
use crate::base::error::{Error, Result};
use crate::model::request::Request;
use crate::model::server::Server;
use crate::store::Store;

/// Whose values these are, and on which server.
#[derive(Clone)]
pub(crate) struct Owner {
    pub server: Server,
    pub subject: String,
}

enum Reader {
    /// Most arguments have no handle, so their owner is made only on demand.
    Request(Arc<Request>),
    Owner(Owner),
}

tokio::task_local!(static READER: Reader);

impl Owner {
    pub(crate) fn of(request: &Request) -> Owner {
        Owner { server: request.server.clone(), subject: request.subject().to_owned() }
    }

    pub(crate) fn store(&self) -> Store {
        self.server.store().for_owner(&self.subject)
    }

    /// For whom JSON is being read on this thread. A `Handle` that is in it needs to know.
    pub(crate) fn reading() -> Option<Owner> {
        let owner = READER.try_with(|reader| match reader {
            Reader::Request(request) => Owner::of(request),
            Reader::Owner(owner) => owner.clone(),
        });
        owner.ok()
    }
}

/// Runs `read`, giving the caller of `request` any handles that it deserializes.
pub(crate) fn read_for<T>(request: &Arc<Request>, read: impl FnOnce() -> T) -> T {
    READER.sync_scope(Reader::Request(request.clone()), read)
}

/// The store's failure, for the model to read.
pub(crate) fn unavailable(error: RpcError) -> Error {
    Error::msg(error.message)
}

/// A value's text, if it has any, and the field that it is in.
pub(crate) struct Stored {
    field: String,
    pub text: Option<String>,
}

/// Where a `T` is kept.
pub(crate) struct Place<'a, T> {
    pub owner: &'a Owner,
    pub table: Table,
    pub key: String,
    /// How long its record lasts after a write.
    pub ttl: Duration,
    pub value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned + JsonSchema> Place<'_, T> {
    pub(crate) async fn read(&self) -> Result<Stored> {
        let server = &self.owner.server;
        let mut record = server.store().read(self.table, &self.key).await.map_err(unavailable)?;
        // A `Handle` notes its type as its schema is made.
        let note_all = || server.catalog().tools.iter().for_each(|tool| _ = tool.input());
        let field = type_field::find(&record, &T::schema_id(), note_all).map_err(|_| {
            Error::msg(format!(
                "A stored {} is from an earlier version of the server, and it is not known which of its types of that name it was.",
                T::schema_name()
            ))
        })?;
        Ok(Stored { text: record.remove(&field), field })
    }

    pub(crate) fn decode(&self, text: &str) -> Result<T> {
        let reader = Reader::Owner(self.owner.clone());
        let value = READER.sync_scope(reader, || serde_json::from_str(text));
        value.with_context(|| format!("The stored {} no longer fits its type", T::schema_name()))
    }

    pub(crate) fn encode(&self, value: &T) -> Result<String> {
        let unwritable = |fault| Error::unwritable(&format!("The {}", T::schema_name()), fault);
        let text = finite::write(value).map_err(unwritable)?.json;
        let most = self.owner.server.limits().max_state_size;
        if text.len() > most {
            return Err(Error::msg(format!(
                "The {} would take {} bytes, over the limit of {most} (`Limits::max_state_size`).",
                T::schema_name(),
                text.len()
            )));
        }
        Ok(text)
    }

    /// Stores what `change` makes of the stored text, with no other change between the two.
    pub(crate) async fn change<R>(
        &self,
        change: impl FnOnce(Option<&str>) -> Result<(String, R)>,
    ) -> Result<R> {
        let store = self.owner.store();
        let _lock = store.lock(self.table, &self.key).await.map_err(unavailable)?;
        let before = self.read().await?;
        let (after, returned) = change(before.text.as_deref())?;
        if !self.replace(before, after).await? {
            return Err(Self::changed_meanwhile());
        }
        Ok(returned)
    }

    /// Deletes the record, and returns the text that it had.
    pub(crate) async fn take(&self) -> Result<Option<String>> {
        let store = self.owner.store();
        let _lock = store.lock(self.table, &self.key).await.map_err(unavailable)?;
        let Stored { field, text: Some(text) } = self.read().await? else { return Ok(None) };
        let is_unchanged = Condition::Equals { field, value: Some(text.clone()) };
        let deleted = store.write_if(self.table, &self.key, is_unchanged, Write::Delete).await;
        if deleted.map_err(unavailable)? { Ok(Some(text)) } else { Err(Self::changed_meanwhile()) }
    }

    fn changed_meanwhile() -> Error {
        Error::msg(format!("The {} was changed or removed meanwhile. Try again.", T::schema_name()))
    }

    /// Stores the first text of a new record.
    pub(crate) async fn create(&self, text: String) -> Result<()> {
        self.replace(Stored { field: type_field::own(&T::schema_id()), text: None }, text)
            .await
            .map(drop)
    }

    /// Returns whether the stored text was still `before`, and so was replaced.
    async fn replace(&self, before: Stored, after: String) -> Result<bool> {
        let is_unchanged = Condition::Equals { field: before.field.clone(), value: before.text };
        let write = Write::Set { field: before.field, value: after, ttl: self.ttl };
        let store = self.owner.store();
        store.write_if(self.table, &self.key, is_unchanged, write).await.map_err(unavailable)
    }
}
