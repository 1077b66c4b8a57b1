//! What reaches a call or a stream from outside it: sessions, subscriptions, cancellations and
//! answers, from this process or from another replica.

pub(crate) mod ask_error;
pub(crate) mod bus;
pub(crate) mod control;
pub(crate) mod conversation;
pub(crate) mod event;
pub(crate) mod event_log;
pub(crate) mod journal;
mod mail;
pub(crate) mod outbox;
pub(crate) mod registry;
pub(crate) mod request_state;
pub(crate) mod running;
pub(crate) mod stream;
pub(crate) mod subscribers;
mod token;
pub(crate) mod watchers;

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use mcpfn_wire::client_info::ClientInfo;
use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::revision::Revision;
use mcpfn_wire::revision::RevisionFeatures;

use crate::base::pool::Holder;
use crate::base::{lock, now};
use mcpfn_store::backend::Table;

/// One client's session, on a revision that has a handshake. It only stands in for what a
/// stateless request says of itself.
pub struct Session {
    id: String,
    kind: SessionKind,
    subject: String,
    holder: Holder,
    /// Counted from 1970.
    expires: Duration,
    /// The record of its state has a mark from its start, so it is known if that record is lost.
    is_anchored: bool,
    facts: Mutex<Facts>,
}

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

/// What the client has said of itself.
#[derive(Default)]
pub(crate) struct Facts {
    pub revision: Option<Revision>,
    pub client: ClientInfo,
    pub log_level: Option<LogLevel>,
}

impl SessionKind {
    fn table(self) -> Table {
        if self == SessionKind::Streamed { Table::Streams } else { Table::Sessions }
    }
}

impl Session {
    pub(crate) fn subject(&self) -> &str {
        &self.subject
    }

    pub(crate) fn holder(&self) -> Holder {
        self.holder
    }

    pub(crate) fn is_connection(&self) -> bool {
        self.kind == SessionKind::Connection
    }

    /// Whether the messages of all its calls share one stream.
    pub(crate) fn has_one_stream(&self) -> bool {
        self.kind != SessionKind::Sealed
    }

    /// Whether `initialize` has succeeded.
    pub fn is_initialized(&self) -> bool {
        self.facts().revision.is_some()
    }

    /// Whether its client takes an event that has no message.
    pub fn has_primed_streams(&self) -> bool {
        self.facts().revision.is_some_and(Revision::has_primed_streams)
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn facts(&self) -> MutexGuard<'_, Facts> {
        lock(&self.facts)
    }

    fn time_left(&self) -> Duration {
        self.expires.saturating_sub(now())
    }
}
