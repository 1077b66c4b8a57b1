//! Follows the upstream's resources that callers have subscribed to, across reconnections.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use mcpfn_client::{Client, ErrorKind};
use mcpfn_wire::shared::lock;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use crate::failure::is_about_connection;
use crate::report::{Report, Reporter};

const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(4);
const MOST_SUBSCRIPTIONS: usize = 1000;

pub(crate) struct Subscriptions {
    label: String,
    reporter: Option<Reporter>,
    /// By our URI: the upstream's, and the task that follows it.
    by_uri: Mutex<HashMap<String, (String, Option<AbortHandle>)>>,
}

impl Subscriptions {
    pub(crate) fn new(label: &str, reporter: Option<Reporter>) -> Subscriptions {
        Subscriptions { label: label.to_owned(), reporter, by_uri: Mutex::default() }
    }

    /// Takes note of a URI to follow. Returns false if it is known already, or there is no room.
    pub(crate) fn add(&self, ours: &str, theirs: &str) -> bool {
        let mut all = lock(&self.by_uri);
        if all.contains_key(ours) {
            return false;
        }
        if all.len() >= MOST_SUBSCRIPTIONS {
            tracing::warn!(target: "mcpfn", "the upstream `{}` has {MOST_SUBSCRIPTIONS} subscriptions, and gets no more", self.label);
            return false;
        }
        all.insert(ours.to_owned(), (theirs.to_owned(), None));
        true
    }

    /// Subscribes to `theirs`, and reports its changes as those of `ours`.
    pub(crate) async fn follow(&self, client: &Client, ours: String, theirs: String) {
        let subscribed = timeout(SUBSCRIBE_TIMEOUT, client.subscribe(&theirs)).await;
        let mut changes = match subscribed {
            Ok(Ok(changes)) => changes,
            Ok(Err(error)) if !is_about_connection(&error) => {
                lock(&self.by_uri).remove(&ours);
                return;
            }
            // It is tried again with the next list.
            _ => return,
        };
        let Some(report) = self.reporter.clone() else { return };
        let uri = ours.clone();
        let following = tokio::spawn(async move {
            while changes.next().await.err().is_none_or(|error| error.kind() == ErrorKind::Limit) {
                report(Report::Updated(uri.clone()));
            }
        });
        let earlier = lock(&self.by_uri).insert(ours, (theirs, Some(following.abort_handle())));
        earlier.into_iter().filter_map(|(_, task)| task).for_each(|task| task.abort());
    }

    /// Ends the tasks, which follow a client that is gone. The URIs are kept for `resubscribe`.
    pub(crate) fn stop_following(&self) {
        for (_, task) in lock(&self.by_uri).values_mut() {
            task.take().iter().for_each(AbortHandle::abort);
        }
    }

    /// Subscribes to each URI that is not being followed, and says that it may have changed.
    pub(crate) async fn resubscribe(&self, client: &Client) {
        let mut lapsed = lock(&self.by_uri).clone();
        lapsed.retain(|_, (_, task)| task.as_ref().is_none_or(AbortHandle::is_finished));
        let follow = |(ours, (theirs, _)): (String, _)| async move {
            self.follow(client, ours.clone(), theirs).await;
            if let Some(report) = &self.reporter {
                report(Report::Updated(ours));
            }
        };
        join_all(lapsed.into_iter().map(follow)).await;
    }
}
