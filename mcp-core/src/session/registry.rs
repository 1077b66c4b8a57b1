//! The life of a server's sessions, from `initialize` to their end.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashMap;
use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::client_info::ClientInfo;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::response::Status;
use mcpfn_wire::revision::Revision;
use serde::Serialize;

use crate::base::caller::Caller;
use crate::base::limits::Limits;
use crate::base::pool::Holder;
use crate::base::retention::Retention;
use crate::base::{lock, now};
use crate::session::bus::{Bus, signals_key};
use crate::session::event::Event;
use crate::session::stream::Stream;
use crate::session::token::{Handshake, Token};
use crate::session::{Facts, Session, SessionKind};
use crate::store::Store;
use crate::store::seal::{Keys, random_id};

/// How long an HTTP+SSE session's record outlives its last renewal.
pub(super) const STREAM_LEASE: Duration = Duration::from_secs(60);
/// How many of a session's answers and cancellations are stored.
const MOST_SIGNALS: usize = 256;
const MAX_CACHED_TOKENS: usize = 256;
/// Marks a stored subscription whose resource its caller could read when they made it.
const READABLE: &str = "readable";
const ANCHOR: &str = "anchor";

/// Creates, finds and ends the sessions of one server.
pub struct Sessions {
    server_name: String,
    limits: Limits,
    keys: Keys,
    pub(super) store: Store,
    pub(super) bus: Arc<Bus>,
    pub(crate) retention: Retention,
    /// Some function keeps state in sessions. A server with none stores nothing for a new session.
    has_state: AtomicBool,
    /// Recently opened tokens, so that a busy session is not decrypted for every request.
    opened: Mutex<HashMap<String, Arc<Session>>>,
}

impl Sessions {
    pub(crate) fn new(
        server_name: String,
        limits: Limits,
        keys: Keys,
        store: Store,
        bus: Arc<Bus>,
    ) -> Sessions {
        let retention = Retention::new(limits.max_replay_size, limits.replay_ttl);
        Sessions {
            server_name,
            limits,
            keys,
            store,
            bus,
            retention,
            has_state: false.into(),
            opened: Mutex::default(),
        }
    }

    pub(crate) fn expect_state(&self) {
        self.has_state.store(true, Ordering::Relaxed);
    }

    /// A session that belongs to `caller`, and awaits its `initialize`.
    pub fn create(&self, kind: SessionKind, caller: Option<&Caller>) -> Arc<Session> {
        Arc::new(Session {
            id: random_id(),
            kind,
            subject: Caller::subject_of(caller).to_owned(),
            holder: Holder::of(caller),
            expires: now() + self.limits.session_ttl,
            is_anchored: kind == SessionKind::Sealed && self.has_state.load(Ordering::Relaxed),
            facts: Mutex::default(),
        })
    }

    /// The id that the client is given.
    pub fn token(&self, session: &Session) -> String {
        let token = Token {
            id: session.id.clone(),
            expires: session.expires.as_secs(),
            handshake: Handshake::of(&session.facts()),
            anchored: session.is_anchored,
        };
        let context = self.token_context(session.kind, &session.subject);
        self.keys.seal(&context, &token).unwrap_or_default()
    }

    /// The session that a token names. Another caller's is as unknown as one that never was.
    pub async fn resume(
        &self,
        kind: SessionKind,
        token: &str,
        caller: Option<&Caller>,
    ) -> Result<Arc<Session>, RpcError> {
        let unknown = || {
            RpcError::invalid_request("This session is unknown, or has ended. Start a new one.")
                .status(Status::NotFound)
        };
        let session = self
            .open_token(kind, token, caller)
            .filter(|session| !session.time_left().is_zero())
            .ok_or_else(unknown)?;
        let record = self.store.read(kind.table(), &session.id).await?;
        if record.contains_key("ended") || (kind == SessionKind::Streamed && record.is_empty()) {
            return Err(unknown());
        }
        if session.is_anchored
            && !self.store.read(Table::SessionState, &session.id).await?.contains_key(ANCHOR)
        {
            return Err(unknown());
        }
        if !record.is_empty() {
            let level = record.get("level").and_then(|text| serde_json::from_str(text).ok());
            let handshake: Option<Handshake> =
                record.get("handshake").and_then(|text| serde_json::from_str(text).ok());
            let mut facts = session.facts();
            facts.log_level = level;
            if let Some(handshake) = handshake {
                handshake.restore(&mut facts);
            }
        }
        Ok(session)
    }

    /// Ends a session, its streams and its calls.
    pub async fn end(&self, session: &Session) -> Result<(), RpcError> {
        // Its streams and calls end even if the store is down.
        let stored = self.save(session, "ended", true).await;
        self.signal(session, Event::SessionEnded { session: session.id.clone() }).await?;
        stored?;
        self.discard_state(session);
        match session.kind {
            SessionKind::Connection => Ok(()),
            _ => self.store.write(Table::Subscriptions, &session.id, Write::Delete).await,
        }
    }

    /// Deletes what its `SessionState`s hold, and lets go of what a gateway keeps for it.
    pub fn discard_state(&self, session: &Session) {
        self.bus.session_ended(&session.id);
        self.store.discard(Table::SessionState, &session.id);
    }

    /// How long what is stored for a session must last, from now.
    pub(crate) fn state_ttl(&self, session: &Session) -> Duration {
        match session.kind {
            SessionKind::Connection => self.limits.session_ttl,
            _ => session.time_left(),
        }
    }

    /// The client of a connection will send nothing more: ends whatever waits on it.
    pub fn hang_up(&self, session: &Session) {
        self.bus.subscribers.close_all(&session.id);
        self.bus.running.abandon_questions(&session.id);
    }

    /// Keeps an HTTP+SSE session's record alive, until this future is dropped.
    pub async fn keep_alive(&self, session: &Session) {
        loop {
            tokio::time::sleep(STREAM_LEASE / 4).await;
            // A failure is retried next time, and requests report it meanwhile.
            let _ = self.renew(session).await;
        }
    }

    pub(crate) async fn initialize(
        &self,
        session: &Session,
        revision: Revision,
        client: ClientInfo,
    ) -> Result<(), RpcError> {
        {
            let mut facts = session.facts();
            facts.revision = Some(revision);
            facts.client = client;
            if session.kind != SessionKind::Connection {
                // Only what is stored is kept, as sessions over HTTP are many.
                Handshake::of(&facts).restore(&mut facts);
            }
        }
        if session.is_anchored {
            let store = self.store.for_owner(&session.subject);
            store
                .set(Table::SessionState, &session.id, ANCHOR, String::new(), session.time_left())
                .await?;
        }
        if session.kind == SessionKind::Streamed { self.renew(session).await } else { Ok(()) }
    }

    pub(crate) async fn set_log_level(
        &self,
        session: &Session,
        level: LogLevel,
    ) -> Result<(), RpcError> {
        session.facts().log_level = Some(level);
        self.save(session, "level", level).await
    }

    pub(crate) async fn set_subscription(
        &self,
        session: &Session,
        uri: String,
        active: bool,
        is_readable: bool,
    ) -> Result<(), RpcError> {
        let table = Table::Subscriptions;
        let field = uri.clone();
        if session.kind == SessionKind::Connection {
            let held = self.bus.subscribers.subscription_count(&session.id);
            self.limits.allow_subscriptions(held + usize::from(active))?;
        } else if active {
            let max_fields = self.limits.max_subscriptions;
            let has_room = Condition::HasRoomFor { field: uri.clone(), max_fields };
            let value = if is_readable { READABLE } else { "" }.to_owned();
            let write = Write::Set { field, value, ttl: session.time_left() };
            let store = self.store.for_owner(&session.subject);
            if !store.write_if(table, &session.id, has_room, write).await? {
                return Err(self.limits.too_many_subscriptions());
            }
        } else {
            self.store.write(table, &session.id, Write::Unset { field }).await?;
        }
        let event = Event::Subscription { session: session.id.clone(), uri, active, is_readable };
        self.signal(session, event).await
    }

    /// Makes `stream` the session's own, in place of any that it had on any replica.
    pub(crate) async fn attach(&self, session: &Session, stream: &Stream) -> Result<(), RpcError> {
        match session.kind {
            SessionKind::Connection => Ok(()),
            SessionKind::Streamed => self.renew(session).await,
            SessionKind::Sealed => {
                for (uri, mark) in self.store.read(Table::Subscriptions, &session.id).await? {
                    self.bus.subscribers.set_subscription(&session.id, uri, true, mark == READABLE);
                }
                let stream = stream.id().to_owned();
                let opened = Event::StreamOpened { session: session.id.clone(), stream };
                self.signal(session, opened).await
            }
        }
    }

    /// Tells whichever replica holds the thing that `event` is about.
    pub(crate) async fn signal(&self, session: &Session, event: Event) -> Result<(), RpcError> {
        if session.kind == SessionKind::Connection {
            self.bus.apply(event);
            return Ok(());
        }
        let is_for_call = matches!(
            event,
            Event::Answer { .. } | Event::Cancel { .. } | Event::SessionEnded { .. }
        );
        let Some(text) = self.bus.apply_here(event) else { return Ok(()) };
        // The call's replica may not be hearing events just now. It looks here when it finds that out.
        let key = signals_key(&session.id, now());
        if is_for_call && self.retention.admit(session.holder, &key, MOST_SIGNALS, text.len()) {
            // A store that is full can still publish.
            let _ = self
                .store
                .append_within(Table::Signals, &key, text.clone(), MOST_SIGNALS, self.retention.ttl)
                .await;
        }
        self.bus.publish(text).await.map_err(RpcError::unavailable)
    }

    /// A token opens only for the same kind of session, server and subject.
    fn token_context<'a>(&'a self, kind: SessionKind, subject: &'a str) -> [&'a str; 3] {
        [kind.table().as_str(), &self.server_name, subject]
    }

    fn open_token(
        &self,
        kind: SessionKind,
        text: &str,
        caller: Option<&Caller>,
    ) -> Option<Arc<Session>> {
        let subject = Caller::subject_of(caller);
        if let Some(session) = lock(&self.opened).get(text) {
            return (session.kind == kind && session.subject == subject).then(|| session.clone());
        }
        let token: Token = self.keys.open(&self.token_context(kind, subject), text)?;
        let mut facts = Facts::default();
        token.handshake.restore(&mut facts);
        let session = Arc::new(Session {
            id: token.id,
            kind,
            subject: subject.to_owned(),
            holder: Holder::of(caller),
            expires: Duration::from_secs(token.expires),
            is_anchored: token.anchored,
            facts: Mutex::new(facts),
        });
        let mut opened = lock(&self.opened);
        if opened.len() >= MAX_CACHED_TOKENS {
            opened.clear();
        }
        opened.insert(text.to_owned(), session.clone());
        Some(session)
    }

    /// Extends an HTTP+SSE session's lease. Its `initialize` may have gone to another replica, so
    /// a handshake that is not known here is left as it is.
    async fn renew(&self, session: &Session) -> Result<(), RpcError> {
        if !session.is_initialized() {
            return self.save(session, "open", true).await;
        }
        let handshake = Handshake::of(&session.facts());
        self.save(session, "handshake", handshake).await
    }

    /// Sets one field of the session's record, if it has one.
    async fn save(
        &self,
        session: &Session,
        field: &str,
        value: impl Serialize,
    ) -> Result<(), RpcError> {
        let ttl = match session.kind {
            SessionKind::Connection => return Ok(()),
            SessionKind::Sealed => session.time_left(),
            SessionKind::Streamed => STREAM_LEASE,
        };
        let value = serde_json::to_string(&value).unwrap_or_default();
        self.store
            .for_owner(&session.subject)
            .set(session.kind.table(), &session.id, field, value, ttl)
            .await
    }
}
