//! The seam between the runtime and whatever stores its records.

use std::collections::HashMap;
use std::time::Duration;

use mcpfn_wire::shared::BoxFuture;

/// A record's fields. A record that does not exist has none.
pub type Record = HashMap<String, String>;

mcpfn_wire::error_enum! {
    /// Why a store could not do what it was asked. Clients are shown the text, so it must hold no secret.
    #[derive(PartialEq)]
    #[non_exhaustive]
    pub enum StoreError {
        /// The store is set up wrongly, so the server does not start.
        Setup { why: String } => "{why}",
        /// The store cannot be used just now.
        Unavailable { why: String } => "{why}",
        /// A write was sent and not answered, so it may have been made.
        Unconfirmed { why: String } => "{why} A change was under way, and may have been made: check before you try again.",
        /// The record would pass one of the server's `Limits`.
        Full { bytes: usize, setting: &'static str } => "There is no room to store {bytes} bytes (`Limits::{setting}`).",
    }
}

impl StoreError {
    /// Makes a [`StoreError::Setup`].
    pub fn setup(why: impl ToString) -> StoreError {
        StoreError::Setup { why: why.to_string() }
    }

    /// Makes a [`StoreError::Unavailable`].
    pub fn unavailable(why: impl ToString) -> StoreError {
        StoreError::Unavailable { why: why.to_string() }
    }
}

/// The result of an operation, which has started whether or not this is awaited.
pub type Outcome<T> = BoxFuture<Result<T, StoreError>>;

/// The kinds of record. A store keeps them apart by [`Table::as_str`], and treats them all alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Table {
    /// Whether a Streamable HTTP session has ended, and its log level.
    Sessions,
    /// An HTTP+SSE session, for as long as its stream is open.
    Streams,
    /// The resources that a session subscribes to.
    Subscriptions,
    /// Tasks.
    Tasks,
    /// Proof that the replica of a task, or of a stream that can be replayed, is alive.
    Leases,
    /// What a session's `SessionState`s hold, and its client's roots.
    SessionState,
    /// What a `Handle` stands for.
    Handles,
    /// The handles of one caller, each with the time at which it expires.
    HandleIndex,
    /// The later pages of a large result.
    Pages,
    /// The paged results of one caller, each with its size and the time at which it expires.
    PageIndex,
    /// One record, which lists the resumable tasks that have not ended, each with its last heartbeat.
    Resumable,
    /// The events of one stream of a session.
    Replay,
    /// The messages that wait for an HTTP+SSE session's stream, which is on another replica.
    Mail,
    /// A session's latest answers and cancellations, for a replica that missed their events.
    Signals,
    /// What one caller has spent of a shared rate limit.
    Rates,
    /// That a `requestState` has been used with a confirmation.
    Confirmations,
    /// One user of a login, with their grants and their tokens at its provider.
    Accounts,
    /// One user's tokens at one of a gateway's upstreams.
    Links,
    /// The latest occurrences of each event.
    EventLogs,
    /// Subscriptions to events, with how far each has got.
    Webhooks,
    /// Which update is under way on a record of another table.
    Locks,
}

impl Table {
    /// The table's name in stored keys.
    pub fn as_str(self) -> &'static str {
        match self {
            Table::Sessions => "session",
            Table::Streams => "stream",
            Table::Subscriptions => "subscriptions",
            Table::Tasks => "task",
            Table::Leases => "lease",
            Table::SessionState => "state",
            Table::Handles => "handle",
            Table::HandleIndex => "handles",
            Table::Pages => "pages",
            Table::PageIndex => "paged",
            Table::Resumable => "resumable",
            Table::Replay => "replay",
            Table::Mail => "mail",
            Table::Signals => "signals",
            Table::Rates => "rate",
            Table::Confirmations => "confirmed",
            Table::Accounts => "account",
            Table::Links => "link",
            Table::EventLogs => "occurrences",
            Table::Webhooks => "webhook",
            Table::Locks => "lock",
        }
    }
}

/// A change to one record.
#[allow(missing_docs)]
pub enum Write {
    /// Sets a field, and makes the whole record expire after `ttl`.
    Set {
        field: String,
        value: String,
        ttl: Duration,
    },
    /// The same, but a field that has a value keeps it.
    SetOnce {
        field: String,
        value: String,
        ttl: Duration,
    },
    Unset {
        field: String,
    },
    Delete,
}

/// What must hold for a write to one field to be made.
#[allow(missing_docs)]
pub enum Condition {
    /// The field has this value, or with `None`, has none.
    Equals { field: String, value: Option<String> },
    /// The field has a value already, or the record has fewer than `max_fields`.
    HasRoomFor { field: String, max_fields: usize },
}

/// One of the entries that were appended to a record.
#[derive(Debug, PartialEq)]
pub struct Entry {
    /// Counted from 1, in the order of appending.
    pub position: u64,
    /// What was appended.
    pub text: String,
}

/// What a replica receives from the others.
pub enum Delivery {
    /// What some replica, perhaps this one, published.
    Event(String),
    /// The link is down, and could not be made again just now.
    Down,
    /// The link was down, so events may have been missed.
    Gap,
}

/// Where a backend hands what it receives. It is called on a tokio runtime.
pub type Inbox = Box<dyn Fn(Delivery) + Send + Sync>;

/// A store: expiring records, and a channel to every replica. Give one to `Builder::store`, and test
/// it with [`check_contract`](crate::contract::check_contract).
///
/// An operation starts when it is called, whether or not its future is polled, and operations
/// on one record take effect in the order of the calls. Each ends within seconds.
pub trait Backend: Send + Sync {
    /// Called once, before anything else. Servers of different names must share nothing.
    fn connect(&self, server_name: &str, inbox: Inbox) -> Result<(), StoreError>;

    /// Reads a record.
    fn read(&self, table: Table, key: &str) -> Outcome<Record>;

    /// Changes a record.
    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()>;

    /// Changes a record if `condition` holds, in one step. Returns whether it did.
    fn write_if(
        &self,
        table: Table,
        key: &str,
        condition: Condition,
        write: Write,
    ) -> Outcome<bool>;

    /// Adds an entry to a record that has only entries, drops all but the last `keep` of them,
    /// and makes the record expire after `ttl`. Returns the entry's position.
    ///
    /// Each entry is the field that its position names, and the field `last` has the latest.
    fn append(
        &self,
        table: Table,
        key: &str,
        text: String,
        keep: usize,
        ttl: Duration,
    ) -> Outcome<u64>;

    /// Up to `limit` of the entries that are kept, from the first one past the position `after`.
    fn range(&self, table: Table, key: &str, after: u64, limit: usize) -> Outcome<Vec<Entry>>;

    /// Spends `cost` of an allowance of `period`, which refills as time passes on the backend's own
    /// clock. If too little is left, it spends nothing, and gives the time until there is enough.
    fn spend(&self, key: &str, cost: Duration, period: Duration) -> Outcome<Option<Duration>>;

    /// Fails unless it can be reached, and events are arriving.
    fn check(&self) -> Outcome<()>;

    /// Sends an event to the other replicas.
    fn publish(&self, event: String) -> Outcome<()>;
}
