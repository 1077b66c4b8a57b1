//! Sessions of the revisions that have a handshake. They only stand in for what a stateless
//! request says of itself.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::backend::{Table, Write};
use super::event::Event;
use super::seal::random_id;
use super::{Shared, now};
use crate::wire::reply::{RpcError, Status};
use crate::{Caller, ClientInfo, LogLevel, Revision, Server, lock};

/// Where a session's facts are kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SessionKind {
    /// In memory, with the byte stream that it lives on.
    Connection,
    /// In its token (Streamable HTTP). The backend holds only what changes later.
    Sealed,
    /// In the backend, while its event stream is open (HTTP+SSE).
    Streamed,
}

/// How long an HTTP+SSE session's record outlives its last renewal.
pub(super) const STREAM_LEASE: Duration = Duration::from_secs(60);

/// One client's session.
pub struct Session {
    pub(crate) id: String,
    pub(crate) kind: SessionKind,
    subject: String,
    expires: Duration,
    pub(crate) facts: Mutex<Facts>,
}

#[derive(Default)]
pub(crate) struct Facts {
    pub revision: Option<Revision>,
    pub client: ClientInfo,
    pub log_level: Option<LogLevel>,
}

/// The handshake, as it is sealed or stored.
#[derive(Default, Serialize, Deserialize)]
struct Handshake {
    revision: String,
    client: ClientInfo,
}

#[derive(Serialize, Deserialize)]
struct Token {
    id: String,
    expires: u64,
    handshake: Handshake,
}

/// Recently opened tokens, so that a busy session is not decrypted for every request.
#[derive(Default)]
pub(crate) struct Opened(Mutex<HashMap<String, Arc<Session>>>);

const MOST_OPENED: usize = 256;

fn subject(caller: Option<&Caller>) -> &str {
    caller.map_or("", Caller::subject)
}

impl SessionKind {
    fn table(self) -> Table {
        if self == SessionKind::Streamed { Table::Streams } else { Table::Sessions }
    }
}

impl Facts {
    fn handshake(&self) -> Handshake {
        let revision = self.revision.map_or("", Revision::as_str).to_owned();
        Handshake { revision, client: self.client.clone().compact() }
    }

    fn adopt(&mut self, handshake: Handshake) {
        (self.revision, self.client) = (Revision::parse(&handshake.revision), handshake.client);
    }
}

impl Session {
    /// Whether `initialize` has succeeded.
    pub fn is_initialized(&self) -> bool {
        lock(&self.facts).revision.is_some()
    }

    pub(super) fn time_left(&self) -> Duration {
        self.expires.saturating_sub(now())
    }

    async fn store(
        &self,
        shared: &Shared,
        field: &str,
        value: impl Serialize,
    ) -> Result<(), RpcError> {
        let ttl = match self.kind {
            SessionKind::Connection => return Ok(()),
            SessionKind::Sealed => self.time_left(),
            SessionKind::Streamed => STREAM_LEASE,
        };
        shared
            .set(
                self.kind.table(),
                &self.id,
                field,
                serde_json::to_string(&value).unwrap_or_default(),
                ttl,
            )
            .await
    }

    pub(crate) async fn initialize(
        &self,
        shared: &Shared,
        revision: Revision,
        client: ClientInfo,
    ) -> Result<(), RpcError> {
        {
            let mut facts = lock(&self.facts);
            (facts.revision, facts.client) = (Some(revision), client);
        }
        if self.kind == SessionKind::Streamed { self.renew(shared).await } else { Ok(()) }
    }

    /// Keeps an HTTP+SSE session's record alive. Another replica may have taken its handshake.
    pub(super) async fn renew(&self, shared: &Shared) -> Result<(), RpcError> {
        if !self.is_initialized() {
            return self.store(shared, "open", true).await;
        }
        let handshake = lock(&self.facts).handshake();
        self.store(shared, "handshake", handshake).await
    }

    pub(crate) async fn set_log_level(
        &self,
        shared: &Shared,
        level: LogLevel,
    ) -> Result<(), RpcError> {
        lock(&self.facts).log_level = Some(level);
        self.store(shared, "level", level).await
    }

    /// Tells whichever replica holds the thing that `event` is about.
    pub(crate) async fn signal(&self, shared: &Shared, event: Event) -> Result<(), RpcError> {
        if self.kind == SessionKind::Connection {
            shared.apply(event);
            return Ok(());
        }
        shared.broadcast(event).await.map_err(RpcError::unavailable)
    }

    pub(crate) async fn set_subscription(
        &self,
        server: &Server,
        uri: String,
        active: bool,
    ) -> Result<(), RpcError> {
        let shared = &server.0.shared;
        let held = match self.kind {
            SessionKind::Connection => shared.streams.subscription_count(&self.id),
            _ => shared
                .read(Table::Subscriptions, &self.id)
                .await?
                .keys()
                .filter(|held| **held != uri)
                .count(),
        };
        if active {
            server.limits().allow_subscriptions(held + 1)?;
        }
        if self.kind != SessionKind::Connection {
            let field = uri.clone();
            let write = if active {
                Write::Set { field, value: String::new(), ttl: self.time_left() }
            } else {
                Write::Unset { field }
            };
            shared.write(Table::Subscriptions, &self.id, write).await?;
        }
        self.signal(shared, Event::Subscription { session: self.id.clone(), uri, active }).await
    }
}

/// The life of a session, for the transports.
#[doc(hidden)]
impl Server {
    pub fn new_session(&self, kind: SessionKind, caller: Option<&Caller>) -> Arc<Session> {
        let (subject, expires) = (subject(caller).to_owned(), now() + self.limits().session_ttl);
        Arc::new(Session { id: random_id(), kind, subject, expires, facts: Mutex::default() })
    }

    fn tie<'a>(&'a self, kind: SessionKind, subject: &'a str) -> [&'a str; 3] {
        [kind.table().as_str(), self.name(), subject]
    }

    pub fn session_token(&self, session: &Session) -> String {
        let handshake = lock(&session.facts).handshake();
        let token = Token { id: session.id.clone(), expires: session.expires.as_secs(), handshake };
        self.0
            .shared
            .keys
            .seal(&self.tie(session.kind, &session.subject), &token)
            .unwrap_or_default()
    }

    fn open_token(&self, kind: SessionKind, text: &str, subject: &str) -> Option<Arc<Session>> {
        let shared = &self.0.shared;
        if let Some(session) = lock(&shared.opened_sessions.0).get(text) {
            return (session.kind == kind && session.subject == subject).then(|| session.clone());
        }
        let Token { id, expires, handshake } = shared.keys.open(&self.tie(kind, subject), text)?;
        let session = Session {
            id,
            kind,
            subject: subject.to_owned(),
            expires: Duration::from_secs(expires),
            facts: Mutex::default(),
        };
        lock(&session.facts).adopt(handshake);
        let (session, mut opened) = (Arc::new(session), lock(&shared.opened_sessions.0));
        if opened.len() >= MOST_OPENED {
            opened.clear();
        }
        opened.insert(text.to_owned(), session.clone());
        Some(session)
    }

    /// Another caller's session is as unknown as one that never was.
    pub async fn resume_session(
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
            .open_token(kind, token, subject(caller))
            .filter(|session| !session.time_left().is_zero())
            .ok_or_else(unknown)?;
        let record = self.0.shared.read(kind.table(), &session.id).await?;
        if record.contains_key("ended") || (kind == SessionKind::Streamed && record.is_empty()) {
            return Err(unknown());
        }
        if !record.is_empty() {
            let mut facts = lock(&session.facts);
            facts.log_level =
                record.get("level").and_then(|level| serde_json::from_str(level).ok());
            if let Some(handshake) =
                record.get("handshake").and_then(|text| serde_json::from_str(text).ok())
            {
                facts.adopt(handshake);
            }
        }
        Ok(session)
    }

    /// Ends a session, its streams and its calls.
    pub async fn end_session(&self, session: &Session) -> Result<(), RpcError> {
        let shared = &self.0.shared;
        let stored = session.store(shared, "ended", true).await;
        session
            .signal(shared, Event::SessionEnded { session: session.id.clone() })
            .await
            .and(stored)?;
        match session.kind {
            SessionKind::Connection => Ok(()),
            _ => shared.write(Table::Subscriptions, &session.id, Write::Delete).await,
        }
    }

    /// The client of a connection will send nothing more: ends whatever waits on it.
    pub fn hang_up(&self, session: &Session) {
        self.0.shared.streams.close_all(&session.id);
        self.0.shared.abandon_questions(&session.id);
    }

    /// Sends a message down an HTTP+SSE session's stream, wherever that is.
    pub async fn deliver(&self, session: &Session, text: String) -> Result<(), RpcError> {
        session.signal(&self.0.shared, Event::Deliver { session: session.id.clone(), text }).await
    }
}
