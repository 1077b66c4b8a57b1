//! One open stream of change notifications.

use std::sync::{Arc, Mutex};

use mcpfn_wire::error::RpcError;
use mcpfn_wire::notification::notification;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::base::lock;
use crate::base::pool::Held;
use crate::session::outbox::Outbox;
use crate::session::subscribers::{
    AccessCheck, Change, Follower, Following, Interests, Subscriber, Subscribers,
};
use crate::store::seal::random_id;

pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// What a stream is opened with.
pub(crate) struct Opening<'a> {
    /// The id of its session, or "" if it has none.
    pub owner: &'a str,
    /// The id of the `subscriptions/listen` request; `None` for a session's own stream.
    pub subscription: Option<Value>,
    pub interests: Interests,
    pub check_access: AccessCheck,
    /// `None` if the server has no upstreams.
    pub follow: Option<Follower>,
    pub outbox: Outbox,
    /// Ends the stream when it is cancelled.
    pub stopping: &'a CancellationToken,
}

/// An open stream. Nothing is sent until it [runs](Stream::run), and nothing is missed.
pub struct Stream {
    table: Subscribers,
    subscriber: Arc<Subscriber>,
    check_access: AccessCheck,
    follow: Option<Follower>,
    _admitted: Held,
}

impl Stream {
    pub(crate) fn open(table: &Subscribers, opening: Opening, admitted: Held) -> Stream {
        let subscriber = Arc::new(Subscriber {
            id: random_id(),
            owner: opening.owner.to_owned(),
            subscription: opening.subscription,
            outbox: opening.outbox,
            interests: Mutex::new(opening.interests),
            changed: Notify::new(),
            subscribed: Notify::new(),
            closed: opening.stopping.child_token(),
        });
        table.add(subscriber.clone());
        Stream {
            table: table.clone(),
            subscriber,
            check_access: opening.check_access,
            follow: opening.follow,
            _admitted: admitted,
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.subscriber.id
    }

    /// Has it start by saying that everything which it subscribes to may have changed.
    pub fn assume_all_changed(&self) {
        let mut interests = lock(&self.subscriber.interests);
        interests.owed = interests.all_changes().into();
    }

    /// Sends notifications until the stream is closed from either end.
    pub async fn run(&self) {
        tokio::select! {
            () = self.send_what_is_owed() => {}
            () = self.follow_what_is_added() => {}
            () = self.subscriber.closed.cancelled() => {}
            () = self.subscriber.outbox.closed() => {}
        }
    }

    pub(crate) fn keep(&self, uri: &str, following: Box<dyn Following>) {
        self.subscriber.keep(uri, following);
    }

    /// Follows the upstreams' resources that it subscribes to. It fails if one has no room.
    pub(crate) async fn follow_new(&self) -> Result<(), RpcError> {
        let Some(follow) = &self.follow else { return Ok(()) };
        let uris = lock(&self.subscriber.interests).take_new();
        // They start together, so their waits do not add up.
        for (uri, following) in Vec::from_iter(uris.iter().map(|uri| (uri, follow(uri.clone())))) {
            following.await?.into_iter().for_each(|following| self.keep(uri, following));
        }
        Ok(())
    }

    /// The stream does not go on without one of its subscriptions.
    async fn follow_what_is_added(&self) {
        while self.follow_new().await.is_ok() {
            self.subscriber.subscribed.notified().await;
        }
    }

    async fn send_what_is_owed(&self) {
        let subscriber = &self.subscriber;
        // Room comes first, so that repeats of a change still merge while the client is behind.
        while let Ok(room) = subscriber.outbox.reserve().await {
            let next = lock(&subscriber.interests).owed.pop_front();
            match next {
                Some(change) if self.may_hear_of(&change).await => {
                    room.send(self.render(change).into());
                }
                Some(_) => {}
                None => {
                    drop(room);
                    subscriber.changed.notified().await;
                }
            }
        }
    }

    async fn may_hear_of(&self, change: &Change) -> bool {
        let Change::Resource(uri) = change else { return true };
        let access = (self.check_access)(uri.clone()).await;
        lock(&self.subscriber.interests).hears_of(uri, access)
    }

    /// A notification that names this stream's subscription, if it has one.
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

impl Drop for Stream {
    fn drop(&mut self) {
        self.table.remove(&self.subscriber);
    }
}
