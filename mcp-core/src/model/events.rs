//! Emits events, and holds a server's logs of them.

use std::any::{TypeId, type_name};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use mcpfn_schema::derive::Derive;
use mcpfn_wire::finite;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::ctx::Ctx;
use super::item_info::ItemInfo;
use super::server::Server;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::{BoxFuture, lock};
use crate::session::event_log::{EventLog, occurrence_members};
use crate::store::seal::random_id;

/// It leaves room for the rest of a webhook's body, which may have 256 KiB.
const LARGEST_PAYLOAD: usize = 250_000;
const LONGEST_ID: usize = 1024;

/// What an `#[event]` delivers.
#[derive(Clone, Copy)]
pub(crate) struct Payload {
    pub schema: Derive,
    /// `None` if its function keeps its own history, and so nothing is emitted to it.
    pub emitted_as: Option<TypeId>,
}

/// Sends webhooks.
pub trait Courier: Send + Sync {
    /// The host of `url`, or why nothing may be sent there.
    fn host_of(&self, url: &str) -> Result<String, &'static str>;

    /// Whether it is a secret as Standard Webhooks writes one.
    fn is_secret(&self, secret: &str) -> bool;

    /// Gives the status and the start of the reply, or else the specification's word for the failure.
    fn post(&self, parcel: Parcel) -> BoxFuture<Result<(u16, String), &'static str>>;
}

/// One attempt at one webhook.
#[allow(missing_docs)]
#[derive(Clone)]
pub struct Parcel {
    pub url: String,
    /// It is signed with each.
    pub secrets: Vec<String>,
    pub subscription: String,
    pub id: String,
    pub body: String,
}

pub(crate) struct Events {
    logs: Mutex<HashMap<String, Arc<EventLog>>>,
    /// They include those of events that a filter has left out.
    payload_types: Mutex<HashSet<TypeId>>,
    /// One event wakes all of its subscribers, whose functions must leave room for calls.
    pub turns: Semaphore,
    #[cfg(feature = "webhooks")]
    pub is_delivering: std::sync::atomic::AtomicBool,
}

impl Events {
    pub(super) fn new(limits: &Limits) -> Events {
        Events {
            logs: Mutex::default(),
            payload_types: Mutex::default(),
            turns: Semaphore::new((limits.max_in_flight / 4).max(1)),
            #[cfg(feature = "webhooks")]
            is_delivering: Default::default(),
        }
    }

    /// A subscriber learns that its event is gone when it next reads.
    pub(super) fn wake_subscribers(&self) {
        lock(&self.logs).values().for_each(|log| log.wake_readers());
    }

    pub(super) fn note(&self, info: &ItemInfo) {
        if let Some(payload) = info.emitted_as() {
            lock(&self.payload_types).insert(payload);
        }
    }
}

impl Server {
    /// Gives `payload` to each `#[event]` of this server that has its type. Once this has returned, it is in
    /// the store, and reaches each subscriber at least once. It fails if there is no such event.
    ///
    /// ```
    /// use mcpfn::prelude::*;
    ///
    /// #[data]
    /// struct Tick {
    ///     number: u64,
    /// }
    ///
    /// /// The clock has ticked.
    /// #[event]
    /// fn ticked(tick: &Tick, every: u64) -> bool {
    ///     tick.number.checked_rem(every) == Some(0)
    /// }
    ///
    /// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
    /// server!(ticked).build()?.emit(&Tick { number: 1 }).await
    /// # }) }
    /// ```
    pub fn emit<P: Serialize + 'static>(
        &self,
        payload: &P,
    ) -> impl Future<Output = Result<()>> + Send + use<P> {
        self.emit_with_id(&random_id(), payload)
    }

    /// Like [`emit`](Server::emit), with the id that the event has at its source. By that, clients can tell
    /// that they have had it before.
    pub fn emit_with_id<P: Serialize + 'static>(
        &self,
        id: &str,
        payload: &P,
    ) -> impl Future<Output = Result<()>> + Send + use<P> {
        let data = finite::write(payload).map(|written| written.json).map_err(Error::msg);
        self.emit_json((TypeId::of::<P>(), type_name::<P>()), id, data)
    }

    fn emit_json(
        &self,
        (payload, name): (TypeId, &str),
        id: &str,
        data: Result<String>,
    ) -> BoxFuture<Result<()>> {
        let members = data.and_then(|data| {
            if !lock(&self.events().payload_types).contains(&payload) {
                return Err(Error::msg(format!(
                    "No `#[event]` of this server has the payload `{name}`."
                )));
            }
            checked_members(id, SystemTime::now(), data)
        });
        let mut logs = Vec::new();
        self.find_logs(payload, None, &mut logs);
        Box::pin(async move {
            let members = members?;
            for log in logs {
                log.add(&members).await.map_err(|error| Error::msg(error.message))?;
            }
            Ok(())
        })
    }

    /// In a server that mounts `source`, only the events that come from it count.
    fn find_logs(&self, payload: TypeId, source: Option<&Server>, logs: &mut Vec<Arc<EventLog>>) {
        let is_from_source =
            |info: &ItemInfo| source.is_none_or(|source| info.mounts().any(|one| one.is(source)));
        for info in self
            .catalog()
            .events
            .iter()
            .filter(|info| info.emitted_as() == Some(payload) && is_from_source(info))
        {
            let log = self.event_log(info.name());
            if !logs.iter().any(|known| Arc::ptr_eq(known, &log)) {
                logs.push(log);
            }
        }
        for (parent, _) in self.parents() {
            parent.find_logs(payload, source.or(Some(self)), logs);
        }
    }

    pub(crate) fn event_log(&self, name: &str) -> Arc<EventLog> {
        let new = || {
            Arc::new(EventLog::new(
                name,
                self.store().clone(),
                self.bus().clone(),
                self.limits().max_events,
            ))
        };
        lock(&self.events().logs).entry(name.to_owned()).or_insert_with(new).clone()
    }
}

pub(crate) fn checked_members(id: &str, time: SystemTime, data: String) -> Result<String> {
    if !data.starts_with('{') {
        Err(Error::msg(
            "An event's payload must be a JSON object, as a struct with named fields is.",
        ))
    } else if data.len() > LARGEST_PAYLOAD || id.len() > LONGEST_ID {
        Err(Error::msg(format!(
            "An event's payload may have {LARGEST_PAYLOAD} bytes, and its id {LONGEST_ID}. Send less, and offer the rest through a tool."
        )))
    } else {
        Ok(occurrence_members(id, time, &mcpfn_wire::json::on_one_line(data)))
    }
}

impl Ctx {
    /// [`Server::emit`], on the function's own server.
    pub fn emit<P: Serialize + 'static>(
        &self,
        payload: &P,
    ) -> impl Future<Output = Result<()>> + Send + use<P> {
        self.server().emit(payload)
    }

    /// [`Server::emit_with_id`], on the function's own server.
    pub fn emit_with_id<P: Serialize + 'static>(
        &self,
        id: &str,
        payload: &P,
    ) -> impl Future<Output = Result<()>> + Send + use<P> {
        self.server().emit_with_id(id, payload)
    }
}
