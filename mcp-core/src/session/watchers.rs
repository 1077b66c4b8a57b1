//! Wakes whoever waits for a stored record to change: a task, a stream's log, or a session's mail.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use crate::base::lock;

/// Clones share the one table.
#[derive(Clone, Default)]
pub(crate) struct Watchers(Arc<Mutex<HashMap<String, Vec<Arc<Changes>>>>>);

#[derive(Default)]
struct Changes {
    keys: Mutex<BTreeSet<String>>,
    arrived: Notify,
}

/// Hears of changes to some keys, until it is dropped.
pub(crate) struct Watch {
    table: Watchers,
    keys: Vec<String>,
    changes: Arc<Changes>,
}

impl Watchers {
    pub(crate) fn watch(&self, keys: Vec<String>) -> Watch {
        let changes = Arc::new(Changes::default());
        let mut table = lock(&self.0);
        for key in &keys {
            table.entry(key.clone()).or_default().push(changes.clone());
        }
        Watch { table: self.clone(), keys, changes }
    }

    pub(crate) fn wake(&self, key: &str) {
        for changes in lock(&self.0).get(key).into_iter().flatten() {
            lock(&changes.keys).insert(key.to_owned());
            changes.arrived.notify_one();
        }
    }

    pub(crate) fn wake_all(&self) {
        let keys: Vec<_> = lock(&self.0).keys().cloned().collect();
        keys.iter().for_each(|key| self.wake(key));
    }
}

impl Watch {
    /// The keys that have changed. After `longest` it gives them all, since an event can be missed.
    pub(crate) async fn changed(&self, longest: Duration) -> BTreeSet<String> {
        match tokio::time::timeout(longest, self.changes.arrived.notified()).await {
            Ok(()) => std::mem::take(&mut *lock(&self.changes.keys)),
            Err(_) => self.keys.iter().cloned().collect(),
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut table = lock(&self.table.0);
        for key in &self.keys {
            let mut others = table.remove(key).unwrap_or_default();
            others.retain(|changes| !Arc::ptr_eq(changes, &self.changes));
            if !others.is_empty() {
                table.insert(key.clone(), others);
            }
        }
    }
}
