//! Keeps the events of a session's call, so that its client can resume a broken stream on any replica.
//!
//! The events of one stream are a log in the store, under its session's id and its own. Each entry
//! is `1m` and a message, or `1e` and the reply, if there is one, which ends the stream. An event's
//! id is `STREAM.POSITION`. A lease shows that the call's replica is still alive.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_store::backend::{Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::events;
use mcpfn_wire::response::RpcResponse;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::model::server::{Runtime, Server};
use crate::session::Session;
use crate::session::outbox::{Outbox, Outgoing};
use crate::store::seal::random_id;

const MESSAGE: &str = "1m";
const END: &str = "1e";
/// Of one stream. What is older is progress or a log message, as a rule.
const MOST_EVENTS: usize = 1000;
/// A longer request id is not put in the ids of events.
const LONGEST_REQUEST_ID: usize = 128;
const LOST: &str = "The rest of this reply is lost: its server has stopped, or it is no longer kept (`Limits::replay_ttl`, `Limits::max_replay_size`).";

/// One stream of a session.
pub struct Log {
    server: Server,
    session: Arc<Session>,
    /// A random part, and the request's id in hex. That lets any replica say which request was lost.
    stream: String,
}

impl Log {
    /// That of a new stream, for the request whose id has this JSON text.
    pub fn new(server: &Server, session: &Arc<Session>, request_id: Option<&str>) -> Log {
        let request_id = request_id.filter(|id| id.len() <= LONGEST_REQUEST_ID).unwrap_or_default();
        let stream = format!("{}-{}", random_id(), hex::encode(request_id));
        Log { server: server.clone(), session: session.clone(), stream }
    }

    /// The stream and the position that a `Last-Event-ID` names, if it is that of a call.
    pub fn named(server: &Server, session: &Arc<Session>, event_id: &str) -> Option<(Log, u64)> {
        let (stream, position) = event_id.trim().split_once('.')?;
        let is_ours = stream.contains('-')
            && stream.len() <= 64 + 2 * LONGEST_REQUEST_ID
            && stream.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        let log =
            Log { server: server.clone(), session: session.clone(), stream: stream.to_owned() };
        is_ours.then_some((log, position.parse().ok()?))
    }

    fn key(&self) -> String {
        format!("{}:{}", self.session.id(), self.stream)
    }

    fn event_id(&self, position: u64) -> String {
        format!("{}.{position}", self.stream)
    }

    fn opening(&self, position: u64) -> Outgoing {
        match self.session.has_primed_streams() {
            true => events::priming(&self.event_id(position)).into(),
            false => events::KEEP_ALIVE.to_owned().into(),
        }
    }

    async fn renew_lease(&self) -> bool {
        let store = self.server.store().for_owner(self.session.subject());
        store
            .set(Table::Leases, &self.key(), "replica", String::new(), self.server.limits().lease)
            .await
            .is_ok()
    }

    /// Keeps the log through a silence. If the store has lost it, its numbering still goes on.
    async fn renew(&self, position: u64) {
        let retention = &self.server.sessions().retention;
        retention.renew(&self.key());
        let last = Write::SetOnce {
            field: "last".to_owned(),
            value: position.to_string(),
            ttl: retention.ttl.max(self.server.limits().lease),
        };
        let store = self.server.store().for_owner(self.session.subject());
        let _ = store.write(Table::Replay, &self.key(), last).await;
        self.renew_lease().await;
    }

    async fn append(&self, kind: &str, text: &str) -> Option<u64> {
        let retention = &self.server.sessions().retention;
        if !retention.admit(self.session.holder(), &self.key(), MOST_EVENTS, text.len()) {
            return None;
        }
        let store = self.server.store().for_owner(self.session.subject());
        let key = self.key();
        let position = store
            .append_within(Table::Replay, &key, [kind, text].concat(), MOST_EVENTS, retention.ttl)
            .await;
        self.server.bus().stored(&key);
        position.ok()
    }

    /// Stores a call's messages and its reply, and sends their events to `client` while that is there.
    pub async fn record(
        self,
        mut messages: mpsc::Receiver<Outgoing>,
        reply: impl Future<Output = Option<RpcResponse>>,
        client: Outbox,
    ) {
        let mut recorder = Recorder {
            is_kept: self.renew_lease().await,
            log: self,
            client: Some(client),
            position: 0,
        };
        recorder.send(recorder.log.opening(0)).await;
        let mut heartbeat = tokio::time::interval(recorder.log.server.limits().heartbeat());
        heartbeat.reset();
        let mut reply = std::pin::pin!(reply);
        let reply = loop {
            tokio::select! {
                Some(message) = messages.recv() => recorder.add(MESSAGE, message).await,
                _ = heartbeat.tick(), if recorder.is_kept => recorder.log.renew(recorder.position).await,
                reply = &mut reply => break reply,
            }
        };
        messages.close();
        while let Ok(message) = messages.try_recv() {
            recorder.add(MESSAGE, message).await;
        }
        recorder.add(END, reply.map_or_else(|| String::new().into(), Outgoing::from)).await;
        recorder.stop_keeping();
    }

    /// What sends the events after `position` to `client`, or `None` if there will be no more.
    pub async fn follow(
        self,
        position: u64,
        client: Outbox,
    ) -> Result<Option<impl Future<Output = ()> + use<>>, RpcError> {
        let admitted = self.server.admission().admit_stream(self.session.holder())?;
        let seen = self
            .server
            .store()
            .range(Table::Replay, &self.key(), position.saturating_sub(1), 1)
            .await?;
        if seen.iter().any(|entry| entry.position == position && entry.text.starts_with(END)) {
            return Ok(None);
        }
        Ok(Some(async move {
            let _admitted = admitted;
            // After a failure the client comes back, from the last event that it has.
            tokio::select! {
                _ = self.send_from(position, &client) => {}
                () = client.closed() => {}
            }
        }))
    }

    async fn send_from(&self, mut position: u64, client: &Outbox) -> Option<()> {
        let store = self.server.store();
        let key = self.key();
        let watch = self.server.bus().watchers.watch(vec![key.clone()]);
        let budget = self.server.admission().budget(self.session.holder());
        client.send(self.opening(position)).await.ok()?;
        loop {
            // The lease goes only after the last entry is there, so it is read first.
            let is_alive = !store.read(Table::Leases, &key).await.ok()?.is_empty();
            while let Some(entry) = store.range(Table::Replay, &key, position, 1).await.ok()?.pop()
            {
                position = entry.position;
                let (kind, message) = entry.text.split_at_checked(END.len())?;
                if !message.is_empty() {
                    let text = events::numbered(&self.event_id(position), message);
                    client
                        .send(Outgoing { charge: budget.charge_reply(text.len()).ok()?, text })
                        .await
                        .ok()?;
                }
                if kind == END {
                    return Some(());
                }
            }
            if !is_alive {
                return client.send(events::message(&self.loss().text).into()).await.ok();
            }
            watch.changed(self.server.limits().heartbeat()).await;
        }
    }

    fn loss(&self) -> RpcResponse {
        let (_, id) = self.stream.split_once('-').unwrap_or_default();
        let id: Option<Value> = serde_json::from_slice(&hex::decode(id).unwrap_or_default()).ok();
        RpcError::internal(LOST).response(id.map(|id| id.to_string()).as_deref())
    }
}

struct Recorder {
    log: Log,
    /// The connection that the call came on.
    client: Option<Outbox>,
    /// Every message so far is in the log.
    is_kept: bool,
    position: u64,
}

impl Recorder {
    async fn add(&mut self, kind: &str, message: Outgoing) {
        if message.text.is_empty() && kind == MESSAGE {
            // It is from `Ctx::close_stream`.
            self.client.take_if(|_| self.is_kept);
            return;
        }
        if self.is_kept {
            match self.log.append(kind, &message.text).await {
                Some(position) if position > self.position => self.position = position,
                _ => self.stop_keeping(),
            }
        }
        let text = match self.is_kept {
            _ if message.text.is_empty() => return,
            true => events::numbered(&self.log.event_id(self.position), &message.text),
            false => events::message(&message.text),
        };
        self.send(Outgoing { text, ..message }).await;
    }

    /// A connection that has stalled must not hold up the log, from which another may be reading.
    async fn send(&mut self, event: Outgoing) {
        let Some(client) = &self.client else { return };
        let longest =
            if self.is_kept { self.log.server.limits().heartbeat() } else { Duration::MAX };
        if !matches!(tokio::time::timeout(longest, client.send(event)).await, Ok(Ok(()))) {
            self.client = None;
        }
    }

    /// Whoever is reading the log, and has not found the reply there, is told that it is lost.
    fn stop_keeping(&mut self) {
        self.is_kept = false;
        self.log.server.store().discard(Table::Leases, &self.log.key());
    }
}
