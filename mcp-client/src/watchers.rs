//! The changes that wait in each subscription.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use mcpfn_wire::kind::KINDS;
use mcpfn_wire::shared::lock;
use tokio::sync::Notify;

use crate::error::{Error, Result};
use crate::notice::Change;

/// The queue of one subscription.
pub(crate) struct Watcher {
    /// The resource that it follows; `None` follows the lists.
    pub uri: Option<String>,
    most: usize,
    queue: Mutex<Queue>,
    arrived: Notify,
}

#[derive(Default)]
struct Queue {
    changes: VecDeque<Change>,
    /// Each is reported once the changes before it have been read: a loss once, and a failure for good.
    loss: Option<Error>,
    failure: Option<Error>,
}

impl Watcher {
    pub(crate) fn new(uri: Option<String>, most: usize) -> Arc<Watcher> {
        Arc::new(Watcher { uri, most, queue: Mutex::default(), arrived: Notify::new() })
    }

    pub(crate) fn push(&self, change: Change) {
        let mut queue = lock(&self.queue);
        // One that has not been read yet says all that another like it would.
        if queue.changes.contains(&change) {
            return;
        } else if queue.changes.len() < self.most {
            queue.changes.push_back(change);
        } else {
            let why = format!("Changes were lost, as {} were waiting to be read", self.most);
            queue.loss.get_or_insert_with(|| Error::limit(why, "max_queued_notifications"));
        }
        self.arrived.notify_one();
    }

    /// After a break, anything may have changed unseen.
    pub(crate) fn push_everything(&self) {
        match &self.uri {
            Some(uri) => self.push(Change::Resource(uri.clone())),
            None => KINDS.into_iter().for_each(|kind| self.push(Change::List(kind))),
        }
    }

    pub(crate) fn fail(&self, why: Error) {
        lock(&self.queue).failure = Some(why);
        self.arrived.notify_one();
    }

    pub(crate) async fn next(&self) -> Result<Change> {
        loop {
            if let Some(next) = self.take() {
                return next;
            }
            self.arrived.notified().await;
        }
    }

    fn take(&self) -> Option<Result<Change>> {
        let mut queue = lock(&self.queue);
        if let Some(change) = queue.changes.pop_front() {
            return Some(Ok(change));
        }
        queue.loss.take().or_else(|| queue.failure.clone()).map(Err)
    }

    fn follows(&self, change: &Change) -> bool {
        match (&self.uri, change) {
            (None, Change::List(_)) => true,
            // A server may name a part of the resource.
            (Some(own), Change::Resource(uri)) => uri.strip_prefix(own).is_some_and(|rest| {
                rest.is_empty() || own.ends_with('/') || rest.starts_with(['/', '#', '?'])
            }),
            _ => false,
        }
    }
}

/// Every subscription of a connection. An old server does not say which one a change is for.
#[derive(Default)]
pub(crate) struct Watchers(Mutex<Vec<Arc<Watcher>>>);

impl Watchers {
    pub(crate) fn add(&self, watcher: &Arc<Watcher>) {
        lock(&self.0).push(watcher.clone());
    }

    pub(crate) fn remove(&self, watcher: &Arc<Watcher>) {
        lock(&self.0).retain(|other| !Arc::ptr_eq(other, watcher));
    }

    pub(crate) fn all(&self) -> Vec<Arc<Watcher>> {
        lock(&self.0).clone()
    }

    pub(crate) fn announce(&self, change: &Change) {
        for watcher in self.all().iter().filter(|watcher| watcher.follows(change)) {
            watcher.push(change.clone());
        }
    }
}
