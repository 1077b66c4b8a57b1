//! Streams of change notifications.
//!
//! A change only marks a subscriber as owing a notification. So a slow subscriber holds up
//! nobody, and owes at most one notification for each thing that it subscribes to.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use super::backend::Table;
use super::event::Event;
use super::seal::random_id;
use super::session::{STREAM_LEASE, Session, SessionKind};
use crate::dispatch::capabilities;
use crate::wire::reply::{RpcError, is_notification, notification};
use crate::{Kind, Server, lock};

/// Every open stream, by the session that owns it. Those with no session are under "".
#[derive(Default)]
pub(crate) struct Streams(Mutex<Open>);

#[derive(Default)]
struct Open {
    by_owner: HashMap<String, Vec<Arc<Subscriber>>>,
    count: usize,
}

struct Subscriber {
    id: String,
    /// The id of the `subscriptions/listen` request; `None` for a session's own stream.
    subscription: Option<Value>,
    outbox: mpsc::Sender<String>,
    interests: Mutex<Interests>,
    changed: Notify,
    closed: Notify,
}

#[derive(Default)]
struct Interests {
    lists: Vec<Kind>,
    /// Each URI, percent-decoded, with the client's own spelling of it.
    resources: HashMap<Vec<u8>, String>,
    owed: VecDeque<Change>,
}

#[derive(PartialEq)]
enum Change {
    List(Kind),
    Resource(String),
}

fn decoded(uri: &str) -> Vec<u8> {
    percent_decode_str(uri).collect()
}

impl Streams {
    fn mark(&self, changes: impl Fn(&Interests) -> Vec<Change>) {
        for subscriber in lock(&self.0).by_owner.values().flatten() {
            let mut interests = lock(&subscriber.interests);
            for change in changes(&interests) {
                if !interests.owed.contains(&change) {
                    interests.owed.push_back(change);
                    subscriber.changed.notify_one();
                }
            }
        }
    }

    pub fn resource_updated(&self, uri: &str) {
        let uri = decoded(uri);
        self.mark(|interests| {
            interests.resources.get(&uri).cloned().map(Change::Resource).into_iter().collect()
        });
    }

    pub fn list_changed(&self, kind: Kind) {
        self.mark(|interests| {
            interests.lists.contains(&kind).then_some(Change::List(kind)).into_iter().collect()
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

    pub fn supersede(&self, session: &str, by: &str) {
        self.of_session(session).filter(|old| old.id != by).for_each(|old| old.closed.notify_one());
    }

    pub fn close_all(&self, session: &str) {
        self.owned_by(session).iter().for_each(|subscriber| subscriber.closed.notify_one());
    }

    /// Returns whether the stream is in this process. A client too slow to take its replies
    /// loses the stream, so that it is not left waiting.
    pub fn deliver(&self, session: &str, text: String) -> bool {
        let Some(subscriber) = self.of_session(session).next() else { return false };
        let is_crowded = subscriber.outbox.capacity() < subscriber.outbox.max_capacity() / 2;
        if !(is_crowded && is_notification(&text)) && subscriber.outbox.try_send(text).is_err() {
            subscriber.closed.notify_one();
        }
        true
    }
}

/// An open stream. Nothing is sent until it [runs](Stream::run), and nothing is missed.
pub struct Stream {
    server: Server,
    owner: String,
    subscriber: Arc<Subscriber>,
}

impl Stream {
    pub(crate) fn open(
        server: &Server,
        owner: &str,
        subscription: Option<Value>,
        outbox: mpsc::Sender<String>,
        (lists, resources): (Vec<Kind>, Vec<String>),
    ) -> Result<Stream, RpcError> {
        let resources = resources.into_iter().map(|uri| (decoded(&uri), uri)).collect();
        let interests = Mutex::new(Interests { lists, resources, owed: VecDeque::new() });
        let (changed, closed) = (Notify::new(), Notify::new());
        let subscriber = Arc::new(Subscriber {
            id: random_id(),
            subscription,
            outbox,
            interests,
            changed,
            closed,
        });
        let (mut open, most) = (lock(&server.0.shared.streams.0), server.limits().max_streams);
        if open.count >= most {
            return Err(RpcError::unavailable(format!(
                "{most} streams are open already (`Limits::max_streams`)."
            )));
        }
        open.count += 1;
        open.by_owner.entry(owner.to_owned()).or_default().push(subscriber.clone());
        Ok(Stream { server: server.clone(), owner: owner.to_owned(), subscriber })
    }

    /// Opens the stream of a session that lives on its connection.
    pub fn of_connection(
        server: &Server,
        session: &Session,
        outbox: mpsc::Sender<String>,
    ) -> Result<Stream, RpcError> {
        let lists = [Kind::Tool, Kind::Resource, Kind::Prompt]
            .into_iter()
            .filter(|&kind| capabilities::offers(server, kind));
        Stream::open(server, &session.id, None, outbox, (lists.collect(), Vec::new()))
    }

    /// Opens an HTTP session's stream, in place of any that it had.
    pub async fn of_session(
        server: &Server,
        session: &Session,
        outbox: mpsc::Sender<String>,
    ) -> Result<Stream, RpcError> {
        let (shared, stream) = (&server.0.shared, Stream::of_connection(server, session, outbox)?);
        match session.kind {
            SessionKind::Connection => {}
            SessionKind::Streamed => session.renew(shared).await?,
            SessionKind::Sealed => {
                for uri in shared.read(Table::Subscriptions, &session.id).await?.into_keys() {
                    shared.streams.set_subscription(&session.id, uri, true);
                }
                let opened = Event::StreamOpened {
                    session: session.id.clone(),
                    stream: stream.subscriber.id.clone(),
                };
                session.signal(shared, opened).await?;
            }
        }
        Ok(stream)
    }

    /// Sends notifications until the stream is closed from either end.
    pub async fn run(&self) {
        let subscriber = &self.subscriber;
        let send = async {
            while let Ok(room) = subscriber.outbox.reserve().await {
                let next = lock(&subscriber.interests).owed.pop_front();
                match next {
                    Some(change) => room.send(self.render(change)),
                    None => {
                        drop(room);
                        subscriber.changed.notified().await;
                    }
                }
            }
        };
        tokio::select! {
            () = send => {}
            () = subscriber.closed.notified() => {}
            () = subscriber.outbox.closed() => {}
            () = self.server.stopped() => {}
        }
    }

    /// Runs the stream of an HTTP+SSE session, which ends with it.
    pub async fn run_as_session(self, session: Arc<Session>) {
        let server = &self.server;
        let renew = async {
            loop {
                tokio::time::sleep(STREAM_LEASE / 4).await;
                // A failure is retried at the next beat, and requests report it meanwhile.
                let _ = session.renew(&server.0.shared).await;
            }
        };
        tokio::select! {
            () = self.run() => {}
            () = renew => {}
        }
        // At shutdown, the calls that are still running need the stream for their replies.
        if *server.0.stopping.borrow() {
            server.drained().await;
        }
        let _ = server.end_session(&session).await;
    }

    pub(crate) fn tagged(&self, method: &str, mut params: Value) -> String {
        if let Some(id) = &self.subscriber.subscription {
            params["_meta"][SUBSCRIPTION_ID] = id.clone();
        }
        notification(method, params)
    }

    fn render(&self, change: Change) -> String {
        match change {
            Change::List(kind) => {
                self.tagged(&format!("notifications/{kind}s/list_changed"), json!({}))
            }
            Change::Resource(uri) => {
                self.tagged("notifications/resources/updated", json!({"uri": uri}))
            }
        }
    }
}

pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

impl Drop for Stream {
    fn drop(&mut self) {
        let mut open = lock(&self.server.0.shared.streams.0);
        open.count -= 1;
        let Some(owned) = open.by_owner.get_mut(&self.owner) else { return };
        owned.retain(|subscriber| !Arc::ptr_eq(subscriber, &self.subscriber));
        if owned.is_empty() {
            open.by_owner.remove(&self.owner);
        }
    }
}
