//! What a resumable task stores so that another replica can run it, and that it is still running.
//!
//! Beside the fields of any task, its record has `call`, `attempts`, and those of its `Journal`. The
//! one record of `Table::Resumable` lists it, with a value that changes at each heartbeat, and that is
//! empty once the task has been given up.

use std::sync::Arc;

use mcpfn_store::backend::{Record, Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::{self, quoted};
use mcpfn_wire::method::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::caller::Caller;
use crate::model::item_info::ItemInfo;
use crate::model::link::Link;
use crate::model::request::{Request, own_envelope};
use crate::model::server::Server;
use crate::session::event::Event;
use crate::session::journal::Journal;
use crate::store::seal::random_id;

const FORMAT_VERSION: u32 = 1;
pub(super) const CALL: &str = "call";
pub(super) const ATTEMPTS: &str = "attempts";
/// The key of the record that lists them.
pub(super) const LIST: &str = "1";

/// It is sealed, so that whoever can write to the store still cannot make up a caller.
#[derive(Serialize, Deserialize)]
struct StoredCall {
    version: u32,
    tool: String,
    /// As JSON text.
    arguments: String,
    meta: Value,
    caller: Option<Value>,
}

/// The `call` field of the task `id`.
pub(super) fn seal_call(request: &Request, info: &ItemInfo, id: &str) -> Result<String, RpcError> {
    let mut meta = request.envelope.params()?["_meta"].take();
    token_of(request).into_iter().for_each(|token| remove_secret(&mut meta, token));
    let caller = stored_caller(request);
    let call = StoredCall {
        version: FORMAT_VERSION,
        tool: info.name().to_owned(),
        arguments: request.sent_arguments().to_owned(),
        meta,
        caller,
    };
    let server = &request.server;
    server
        .keys()
        .seal(&["task", server.name(), id], &call)
        .ok_or_else(|| RpcError::internal("The task cannot be stored."))
}

fn token_of(request: &Request) -> Option<&str> {
    request.link.token_in.zip(request.link.data.as_deref()).and_then(|(find, data)| find(data))
}

/// A verifier may have put the token among the claims, for its tools to pass on. It is left out.
pub(crate) fn stored_caller(request: &Request) -> Option<Value> {
    let mut caller = request.caller()?.to_stored();
    token_of(request).into_iter().for_each(|token| remove_secret(&mut caller["claims"], token));
    Some(caller)
}

fn remove_secret(value: &mut Value, secret: &str) {
    match value {
        Value::String(text) if text.split_whitespace().any(|word| word == secret) => {
            *value = Value::Null
        }
        Value::Array(items) => items.iter_mut().for_each(|item| remove_secret(item, secret)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| remove_secret(member, secret))
        }
        _ => {}
    }
}

/// The request that began the task `id`, with no transport behind it.
pub(super) fn open_call(server: &Server, id: &str, record: &Record) -> Option<Arc<Request>> {
    let call: StoredCall = server.keys().open(&["task", server.name(), id], record.get(CALL)?)?;
    if call.version != FORMAT_VERSION {
        return None;
    }
    let params = json::object([
        ("name", quoted(&call.tool)),
        ("arguments", call.arguments),
        ("_meta", call.meta.to_string()),
    ]);
    let envelope = own_envelope(server, Method::CallTool, params)?;
    let caller = match &call.caller {
        Some(stored) => Some(Caller::from_stored(stored)?),
        None => None,
    };
    Request::new(server, envelope, Link { caller, ..Link::default() }).ok()
}

/// Shows that the task's replica is alive.
pub(super) async fn beat(server: &Server, id: &str) -> Result<(), RpcError> {
    server.store().set(Table::Resumable, LIST, id, random_id(), server.limits().task_ttl).await
}

/// Invites the other replicas to claim it at once.
pub(super) async fn give_up(server: &Server, id: &str) -> Result<(), RpcError> {
    server.store().set(Table::Resumable, LIST, id, String::new(), server.limits().task_ttl).await?;
    server
        .bus()
        .broadcast(Event::Stored { key: LIST.to_owned() })
        .await
        .map_err(RpcError::unavailable)
}

/// Removes what a task that has ended no longer needs.
pub(super) async fn forget(server: &Server, id: &str) -> Result<(), RpcError> {
    let store = server.store();
    for field in store.read(Table::Tasks, id).await?.into_keys() {
        if field == CALL || Journal::is_own_field(&field) {
            let _removing = store.start_write(Table::Tasks, id, Write::Unset { field });
        }
    }
    store.write(Table::Resumable, LIST, Write::Unset { field: id.to_owned() }).await
}
