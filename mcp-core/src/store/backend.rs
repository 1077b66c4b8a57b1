//! The seam between the runtime and whatever stores its records.

use std::collections::HashMap;
use std::time::Duration;

use crate::base::BoxFuture;

/// A record's fields. A record that does not exist has none.
pub type Record = HashMap<String, String>;

/// The result of an operation. Its error is shown to clients.
pub type Outcome<T> = BoxFuture<Result<T, String>>;

/// The kinds of record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// Whether a Streamable HTTP session has ended, and its log level.
    Sessions,
    /// An HTTP+SSE session, for as long as its stream is open.
    Streams,
    /// The resources that a session subscribes to.
    Subscriptions,
    /// Tasks.
    Tasks,
    /// Proof that a task's replica is alive.
    Leases,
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

/// What a replica receives from the others.
pub enum Delivery {
    /// What some replica, perhaps this one, published.
    Event(String),
    /// The link was down, so events may have been missed.
    Gap,
}

/// Where a backend hands what it receives.
pub type Inbox = Box<dyn Fn(Delivery) + Send + Sync>;

/// Expiring records, and a channel to every replica.
///
/// An operation starts when it is called, whether or not its future is polled, and operations
/// take effect in the order of the calls. Each ends within seconds.
pub trait Backend: Send + Sync {
    /// Called once, before anything else. Servers of different names must share nothing.
    fn connect(&self, server_name: &str, inbox: Inbox) -> Result<(), String>;

    /// Reads a record.
    fn read(&self, table: Table, key: &str) -> Outcome<Record>;

    /// Changes a record.
    fn write(&self, table: Table, key: &str, write: Write) -> Outcome<()>;

    /// Sends an event to the other replicas.
    fn publish(&self, event: String) -> Outcome<()>;
}
