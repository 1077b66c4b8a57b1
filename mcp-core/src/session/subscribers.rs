//! Who is listening for changes, and what each is owed.
//!
//! A change only marks a subscriber as owing a notification. So a slow subscriber holds up
//! nobody, and owes at most one notification for each thing that it subscribes to.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use mcpfn_wire::error::RpcError;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::notification::is_notification;
use mcpfn_wire::uri::{decoded, normalized};
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::base::budget::Budget;
use crate::base::pool::Held;
use crate::base::{BoxFuture, lock};
use crate::session::outbox::{Outbox, Outgoing};

/// What a subscription takes apart from its URI, with a notification that waits.
const ENTRY_SIZE: usize = 256;

/// Every open stream. Clones share the one table.
#[derive(Clone, Default)]
pub(crate) struct Subscribers(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    /// By the session that owns them. Those with no session are under "".
    by_owner: HashMap<String, Vec<Arc<Subscriber>>>,
}

pub(crate) struct Subscriber {
    pub id: String,
    pub owner: String,
    /// The id of the `subscriptions/listen` request; `None` for a session's own stream.
    pub subscription: Option<Value>,
    pub outbox: Outbox,
    pub interests: Mutex<Interests>,
    pub changed: Notify,
    pub subscribed: Notify,
    pub closed: CancellationToken,
}

/// What a subscriber would get, were they to read a resource now.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Readable,
    Absent,
    Refused,
    /// The server is too busy to find out.
    Unknown,
}

pub(crate) type AccessCheck = Box<dyn Fn(String) -> BoxFuture<Access> + Send + Sync>;

/// A subscription to an upstream's resource, which lasts until this is dropped.
pub trait Following: Send + Sync {
    /// Has `notify` called at each change. No lock is held then.
    fn on_change(&self, notify: Arc<dyn Fn() + Send + Sync>);
}

/// Starts to follow a URI, if it is an upstream's.
pub(crate) type Follower =
    Box<dyn Fn(String) -> BoxFuture<Result<Option<Box<dyn Following>>, RpcError>> + Send + Sync>;

pub(crate) struct Interests {
    lists: Vec<Kind>,
    /// By URI, percent-decoded.
    resources: HashMap<Vec<u8>, Interest>,
    pub owed: VecDeque<Change>,
    budget: Budget,
}

struct Interest {
    /// The client's own spelling of the URI.
    spelling: String,
    was_readable: bool,
    following: Option<Box<dyn Following>>,
    is_new: bool,
    _held: Held,
}

impl Interest {
    fn change(&self) -> Change {
        Change::Resource(self.spelling.clone())
    }
}

#[derive(PartialEq)]
pub(crate) enum Change {
    List(Kind),
    Resource(String),
}

/// Counts a subscription's bytes. Its URI is held in two spellings, and may be both owed and queued.
fn hold(budget: &Budget, uri: &str) -> Result<Held, RpcError> {
    budget.keep(uri.len() * 4 + ENTRY_SIZE)
}

impl Interests {
    pub(crate) fn new(lists: Vec<Kind>, budget: Budget) -> Interests {
        Interests { lists, resources: HashMap::new(), owed: VecDeque::new(), budget }
    }

    /// A change for each thing that it subscribes to.
    pub(crate) fn all_changes(&self) -> Vec<Change> {
        let lists = self.lists.iter().copied().map(Change::List);
        lists.chain(self.resources.values().map(Interest::change)).collect()
    }

    /// Fails if `budget` has no room just now for a subscription to `uri`. It reserves nothing.
    pub(crate) fn check_room(budget: &Budget, uri: &str) -> Result<(), RpcError> {
        hold(budget, uri).map(|_| ())
    }

    pub(crate) fn add_resource(&mut self, uri: String, is_readable: bool) -> Result<(), RpcError> {
        let held = hold(&self.budget, &uri)?;
        let key = decoded(&uri);
        let following = self.resources.remove(&key).and_then(|earlier| earlier.following);
        let is_new = following.is_none();
        let interest =
            Interest { spelling: uri, was_readable: is_readable, following, is_new, _held: held };
        self.resources.insert(key, interest);
        Ok(())
    }

    /// The URIs that nothing has tried to follow yet.
    pub(crate) fn take_new(&mut self) -> Vec<String> {
        let new = self.resources.values_mut().filter_map(|interest| {
            std::mem::take(&mut interest.is_new).then(|| interest.spelling.clone())
        });
        new.collect()
    }

    /// Whether the subscriber hears of a change to `uri`. They do if they can read it, and once when
    /// it goes from them.
    pub(crate) fn hears_of(&mut self, uri: &str, access: Access) -> bool {
        let Some(interest) = self.resources.get_mut(&decoded(uri)) else { return false };
        match access {
            Access::Readable => {
                interest.was_readable = true;
                true
            }
            Access::Absent => std::mem::take(&mut interest.was_readable),
            Access::Refused => false,
            Access::Unknown => interest.was_readable,
        }
    }
}

impl Subscriber {
    /// Keeps `following` for as long as it subscribes to `uri`.
    pub(crate) fn keep(self: &Arc<Self>, uri: &str, following: Box<dyn Following>) {
        let (this, key) = (Arc::downgrade(self), decoded(uri));
        following.on_change(Arc::new(move || {
            let Some(subscriber) = this.upgrade() else { return };
            subscriber.mark(|all| Vec::from_iter(all.resources.get(&key).map(Interest::change)));
        }));
        if let Some(interest) = lock(&self.interests).resources.get_mut(&decoded(uri)) {
            interest.following = Some(following);
            interest.is_new = false;
        }
    }

    /// Owes it the changes that `wanted` picks.
    fn mark(&self, wanted: impl Fn(&Interests) -> Vec<Change>) {
        let mut interests = lock(&self.interests);
        for change in wanted(&interests) {
            if !interests.owed.contains(&change) {
                interests.owed.push_back(change);
                self.changed.notify_one();
            }
        }
    }
}

impl Subscribers {
    pub(crate) fn add(&self, subscriber: Arc<Subscriber>) {
        lock(&self.0).by_owner.entry(subscriber.owner.clone()).or_default().push(subscriber);
    }

    pub(crate) fn remove(&self, subscriber: &Arc<Subscriber>) {
        let mut table = lock(&self.0);
        let Some(owned) = table.by_owner.get_mut(&subscriber.owner) else { return };
        owned.retain(|other| !Arc::ptr_eq(other, subscriber));
        if owned.is_empty() {
            table.by_owner.remove(&subscriber.owner);
        }
    }

    /// Owes each subscriber the changes that `wanted` picks for it.
    fn mark(&self, wanted: impl Fn(&Interests) -> Vec<Change>) {
        for subscriber in lock(&self.0).by_owner.values().flatten() {
            subscriber.mark(&wanted);
        }
    }

    pub(crate) fn resource_updated(&self, uri: &str) {
        let forms = [decoded(uri), decoded(&normalized(uri))];
        self.mark(|interests| {
            let spellings = forms.iter().filter_map(|form| interests.resources.get(form));
            spellings.map(Interest::change).collect()
        });
    }

    pub(crate) fn list_changed(&self, kind: Kind) {
        self.mark(|interests| {
            Vec::from_iter(interests.lists.contains(&kind).then_some(Change::List(kind)))
        });
    }

    pub(crate) fn assume_all_changed(&self) {
        self.mark(Interests::all_changes);
    }

    fn owned_by(&self, session: &str) -> Vec<Arc<Subscriber>> {
        lock(&self.0).by_owner.get(session).cloned().unwrap_or_default()
    }

    /// The session's own streams, without those of `subscriptions/listen`.
    fn of_session(&self, session: &str) -> impl Iterator<Item = Arc<Subscriber>> + use<> {
        self.owned_by(session).into_iter().filter(|subscriber| subscriber.subscription.is_none())
    }

    pub(crate) fn has_stream_of(&self, session: &str) -> bool {
        self.of_session(session).next().is_some()
    }

    pub(crate) fn subscription_count(&self, session: &str) -> usize {
        self.of_session(session).map(|subscriber| lock(&subscriber.interests).resources.len()).sum()
    }

    /// If there is no room for a subscription, the stream is closed, and does not go on without it.
    pub(crate) fn set_subscription(
        &self,
        session: &str,
        uri: String,
        active: bool,
        is_readable: bool,
    ) {
        for subscriber in self.of_session(session) {
            let mut interests = lock(&subscriber.interests);
            if active {
                if interests.add_resource(uri.clone(), is_readable).is_err() {
                    subscriber.closed.cancel();
                }
                subscriber.subscribed.notify_one();
            } else if let Some(interest) = interests.resources.remove(&decoded(&uri)) {
                let unwanted = interest.change();
                interests.owed.retain(|change| *change != unwanted);
            }
        }
    }

    /// Hands `following` to the session's stream. One that opens later, or on another replica, follows
    /// by itself.
    pub(crate) fn keep(&self, session: &str, uri: &str, following: Box<dyn Following>) {
        if let Some(subscriber) = self.of_session(session).last() {
            subscriber.keep(uri, following);
        }
    }

    /// Closes the session's own streams, but for the one whose id is `kept`.
    pub(crate) fn close_others(&self, session: &str, kept: &str) {
        for subscriber in self.of_session(session).filter(|subscriber| subscriber.id != kept) {
            subscriber.closed.cancel();
        }
    }

    pub(crate) fn close_all(&self, session: &str) {
        for subscriber in self.owned_by(session) {
            subscriber.closed.cancel();
        }
    }

    /// Returns whether the stream is in this process. A client too slow to take its replies
    /// loses the stream, so that it is not left waiting.
    pub(crate) fn deliver(&self, session: &str, text: String) -> bool {
        let Some(subscriber) = self.of_session(session).next() else { return false };
        // Half of the room is kept for replies.
        let is_crowded = subscriber.outbox.capacity() < subscriber.outbox.max_capacity() / 2;
        if is_crowded && is_notification(&text) {
            return true;
        }
        let charge = lock(&subscriber.interests).budget.charge_reply(text.len());
        let is_needed = !is_notification(&text);
        let is_queued = charge
            .is_ok_and(|charge| subscriber.outbox.try_send(Outgoing { text, charge }).is_ok());
        if is_needed && !is_queued {
            subscriber.closed.cancel();
        }
        true
    }
}
