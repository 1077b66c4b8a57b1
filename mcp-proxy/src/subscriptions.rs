//! Follows the upstream's resources for as long as anyone subscribes to them, across reconnections.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mcpfn_client::ErrorKind;
use mcpfn_wire::shared::lock;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::failure::is_about_connection;
use crate::status::Status;

const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(5);

type Notify = Arc<dyn Fn() + Send + Sync>;

/// One connection's, by the upstream's URI. Clones share the one table.
#[derive(Clone, Default)]
pub(crate) struct Subscriptions(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    last_id: u64,
    by_uri: HashMap<String, Followed>,
}

struct Followed {
    followers: HashMap<u64, Option<Notify>>,
    /// It is cancelled once the upstream has first been asked.
    was_tried: CancellationToken,
    _task: DropGuard,
}

/// One subscriber's part in a subscription, which ends with the last of them.
pub(crate) struct Follower {
    table: Subscriptions,
    uri: String,
    id: u64,
    pub was_tried: CancellationToken,
}

impl Subscriptions {
    /// `None` if `most` other URIs are followed already.
    pub(crate) fn add(
        &self,
        uri: &str,
        most: usize,
        statuses: watch::Receiver<Status>,
    ) -> Option<Follower> {
        let mut table = lock(&self.0);
        if table.by_uri.len() >= most && !table.by_uri.contains_key(uri) {
            return None;
        }
        table.last_id += 1;
        let id = table.last_id;
        let followed = table.by_uri.entry(uri.to_owned()).or_insert_with(|| {
            let (stop, was_tried) = (CancellationToken::new(), CancellationToken::new());
            let following =
                follow(Arc::downgrade(&self.0), uri.to_owned(), statuses, was_tried.clone());
            tokio::spawn(stop.clone().run_until_cancelled_owned(following));
            Followed { followers: HashMap::new(), was_tried, _task: stop.drop_guard() }
        });
        followed.followers.insert(id, None);
        Some(Follower {
            table: self.clone(),
            uri: uri.to_owned(),
            id,
            was_tried: followed.was_tried.clone(),
        })
    }
}

impl Follower {
    pub(crate) fn on_change(&self, notify: Notify) {
        if let Some(followed) = lock(&self.table.0).by_uri.get_mut(&self.uri) {
            followed.followers.insert(self.id, Some(notify));
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let mut table = lock(&self.table.0);
        let Some(followed) = table.by_uri.get_mut(&self.uri) else { return };
        followed.followers.remove(&self.id);
        if followed.followers.is_empty() {
            table.by_uri.remove(&self.uri);
        }
    }
}

async fn follow(
    table: Weak<Mutex<Table>>,
    uri: String,
    mut statuses: watch::Receiver<Status>,
    was_tried: CancellationToken,
) {
    let announce = || {
        let Some(table) = table.upgrade() else { return };
        let followers = lock(&table).by_uri.get(&uri).map(|followed| followed.followers.clone());
        followers.into_iter().flat_map(HashMap::into_values).flatten().for_each(|notify| notify());
    };
    loop {
        let up = statuses.wait_for(|status| status.client().is_some()).await.map(|up| up.clone());
        let Ok(Status::Up(client)) = up else { return };
        let subscribed = timeout(SUBSCRIBE_TIMEOUT, client.subscribe(&uri)).await;
        // It may have changed while nothing followed it. A new subscriber is not listening yet.
        if matches!(subscribed, Ok(Ok(_))) {
            announce();
        }
        was_tried.cancel();
        match subscribed {
            Ok(Ok(mut changes)) => {
                while changes
                    .next()
                    .await
                    .err()
                    .is_none_or(|error| error.kind() == ErrorKind::Limit)
                {
                    announce();
                }
            }
            // This server reports no changes of it.
            Ok(Err(error)) if !is_about_connection(&error) => drop(client.closed().await),
            _ => {}
        }
        tokio::select! {
            _ = client.closed() => {}
            () = sleep(RETRY) => {}
        }
    }
}
