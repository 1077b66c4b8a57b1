//! Who is listening for changes, and what each is owed.
//!
//! A change only marks a subscriber as owing a notification. So a slow subscriber holds up
//! nobody, and owes at most one notification for each thing that it subscribes to.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use mcpfn_wire::error::RpcError;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::notification::is_notification;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use crate::base::lock;
use crate::base::uri::normalized;

/// Every open stream. Clones share the one table.
#[derive(Clone, Default)]
pub struct Subscribers(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// By the session that owns them. Those with no session are under "".
    by_owner: HashMap<String, Vec<Arc<Subscriber>>>,
    count: usize,
}

pub struct Subscriber {
    pub id: String,
    pub owner: String,
    /// The id of the `subscriptions/listen` request; `None` for a session's own stream.
    pub subscription: Option<Value>,
    pub outbox: mpsc::Sender<String>,
    pub interests: Mutex<Interests>,
    pub changed: Notify,
    pub closed: CancellationToken,
}

pub struct Interests {
    lists: Vec<Kind>,
    /// Each URI, percent-decoded, with the client's own spelling of it.
    resources: HashMap<Vec<u8>, String>,
    pub owed: VecDeque<Change>,
}

#[derive(PartialEq)]
pub enum Change {
    List(Kind),
    Resource(String),
}

fn decoded(uri: &str) -> Vec<u8> {
    percent_decode_str(uri).collect()
}

impl Interests {
    pub fn new(lists: Vec<Kind>, uris: Vec<String>) -> Interests {
        let resources = uris.into_iter().map(|uri| (decoded(&uri), uri)).collect();
        Interests { lists, resources, owed: VecDeque::new() }
    }
}

impl Subscribers {
    pub fn add(&self, subscriber: Arc<Subscriber>, max_streams: usize) -> Result<(), RpcError> {
        let mut table = lock(&self.0);
        if table.count >= max_streams {
            return Err(RpcError::unavailable(format!(
                "{max_streams} streams are open already (`Limits::max_streams`)."
            )));
        }
        table.count += 1;
        table.by_owner.entry(subscriber.owner.clone()).or_default().push(subscriber);
        Ok(())
    }

    pub fn remove(&self, subscriber: &Arc<Subscriber>) {
        let mut table = lock(&self.0);
        table.count -= 1;
        let Some(owned) = table.by_owner.get_mut(&subscriber.owner) else { return };
        owned.retain(|other| !Arc::ptr_eq(other, subscriber));
        if owned.is_empty() {
            table.by_owner.remove(&subscriber.owner);
        }
    }

    /// Owes each subscriber the changes that `wanted` picks for it.
    fn mark(&self, wanted: impl Fn(&Interests) -> Vec<Change>) {
        for subscriber in lock(&self.0).by_owner.values().flatten() {
            let mut interests = lock(&subscriber.interests);
            for change in wanted(&interests) {
                if !interests.owed.contains(&change) {
                    interests.owed.push_back(change);
                    subscriber.changed.notify_one();
                }
            }
        }
    }

    pub fn resource_updated(&self, uri: &str) {
        let forms = [decoded(uri), decoded(&normalized(uri))];
        self.mark(|interests| {
            let spellings = forms.iter().filter_map(|form| interests.resources.get(form));
            spellings.cloned().map(Change::Resource).collect()
        });
    }

    pub fn list_changed(&self, kind: Kind) {
        self.mark(|interests| {
            Vec::from_iter(interests.lists.contains(&kind).then_some(Change::List(kind)))
        });
    }

    pub fn assume_all_changed(&self) {
        self.mark(|interests| {
            let lists = interests.lists.iter().copied().map(Change::List);
            lists.chain(interests.resources.values().cloned().map(Change::Resource)).collect()
        });
    }

    fn owned_by(&self, session: &str) -> Vec<Arc<Subscriber>> {
        lock(&self.0).by_owner.get(session).cloned().unwrap_or_default()
    }

    /// The session's own streams, without those of `subscriptions/listen`.
    fn of_session(&self, session: &str) -> impl Iterator<Item = Arc<Subscriber>> + use<> {
        self.owned_by(session).into_iter().filter(|subscriber| subscriber.subscription.is_none())
    }

    pub fn subscription_count(&self, session: &str) -> usize {
        self.of_session(session).map(|subscriber| lock(&subscriber.interests).resources.len()).sum()
    }

    pub fn set_subscription(&self, session: &str, uri: String, active: bool) {
        for subscriber in self.of_session(session) {
            let mut interests = lock(&subscriber.interests);
            if active {
                interests.resources.insert(decoded(&uri), uri.clone());
            } else if let Some(spelling) = interests.resources.remove(&decoded(&uri)) {
                let unwanted = Change::Resource(spelling);
                interests.owed.retain(|change| *change != unwanted);
            }
        }
    }

    /// Closes the session's own streams, but for the one whose id is `kept`.
    pub fn close_others(&self, session: &str, kept: &str) {
        for subscriber in self.of_session(session).filter(|subscriber| subscriber.id != kept) {
            subscriber.closed.cancel();
        }
    }

    pub fn close_all(&self, session: &str) {
        for subscriber in self.owned_by(session) {
            subscriber.closed.cancel();
        }
    }

    /// Returns whether the stream is in this process. A client too slow to take its replies
    /// loses the stream, so that it is not left waiting.
    pub fn deliver(&self, session: &str, text: String) -> bool {
        let Some(subscriber) = self.of_session(session).next() else { return false };
        // Half of the room is kept for replies.
        let is_crowded = subscriber.outbox.capacity() < subscriber.outbox.max_capacity() / 2;
        if is_crowded && is_notification(&text) {
            return true;
        }
        if subscriber.outbox.try_send(text).is_err() {
            subscriber.closed.cancel();
        }
        true
    }
}
