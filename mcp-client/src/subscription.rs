//! Follows the changes of a resource, or of the lists.

use std::sync::{Arc, Mutex};

use mcpfn_wire::definition::has_list;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::method::Method;
use mcpfn_wire::shared::lock;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};
use tokio_util::sync::DropGuard;

use crate::error::{Error, ErrorKind, Result};
use crate::handshake::Connection;
use crate::link::Link;
use crate::notice::Change;
use crate::request::Request;
use crate::router::Observer;
use crate::session;
use crate::util::{back_off, failures_after, items, member, spawn_until};
use crate::watchers::Watcher;

/// Reports the changes of a resource, or of the lists, from when it was made until it is dropped.
///
/// If its stream breaks, it is opened again. A change is then reported for all that it follows,
/// since one may have been missed.
///
/// ```no_run
/// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
/// let mut changes = client.subscribe("notes://7").await?;
/// loop {
///     changes.next().await?;
///     println!("{}", client.read("notes://7").await?.text());
/// }
/// # }
/// ```
pub struct Subscription {
    connection: Arc<Connection>,
    watcher: Arc<Watcher>,
    /// Ends the request that listens, at a stateless revision.
    _listening: DropGuard,
}

impl Subscription {
    pub(crate) async fn open(
        connection: Arc<Connection>,
        uri: Option<&str>,
    ) -> Result<Subscription> {
        let link = connection.link.clone();
        let watcher =
            Watcher::new(uri.map(String::from), link.router.limits.max_queued_notifications);
        let stop = link.router.closed.child_token();
        let subscription = Subscription {
            connection,
            watcher: watcher.clone(),
            _listening: stop.clone().drop_guard(),
        };
        if link.is_stateless() {
            let (acknowledged, acknowledgement) = oneshot::channel();
            spawn_until(stop, listen(link.clone(), watcher, acknowledged));
            let router = &link.router;
            tokio::select! {
                outcome = acknowledgement => outcome.unwrap_or_else(|_| Err(subscription.why_closed()))?,
                timeout = router.clock.request_timeout(Method::Listen.as_str(), &router.limits) => return Err(timeout),
            }
        } else {
            let _alone = link.subscribing.lock().await;
            if uri.is_none() {
                // The session may have ended unnoticed, and its stream with it. This renews it.
                let _ = session::exchange(&link, &Request::new(Method::Ping.as_str()), None).await;
            }
            link.router.watchers.add(&watcher);
            if let Some(uri) = uri {
                session::exchange(&link, &session::subscription(Method::Subscribe, uri), None)
                    .await?;
            }
        }
        Ok(subscription)
    }

    /// Waits for the next change. Equal changes that have not been read yet come as one.
    ///
    /// After an error of the kind [`Limit`](ErrorKind::Limit), some changes were lost and more may
    /// follow. After any other error, none will follow.
    pub async fn next(&mut self) -> Result<Change> {
        tokio::select! {
            biased;
            next = self.watcher.next() => next,
            () = self.connection.link.router.closed.cancelled() => Err(self.why_closed()),
        }
    }

    fn why_closed(&self) -> Error {
        self.connection.link.router.why_closed().unwrap_or_else(Error::closed)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let link = self.connection.link.clone();
        link.router.watchers.remove(&self.watcher);
        let Some(uri) = self.watcher.uri.clone().filter(|_| !link.is_stateless()) else { return };
        self.connection.link.background.run(async move {
            let _alone = link.subscribing.lock().await;
            // The server has one subscription for all of ours to a URI.
            if link.router.watchers.all().iter().all(|other| other.uri.as_ref() != Some(&uri)) {
                link.exchange(&session::subscription(Method::Unsubscribe, &uri), None).await?;
            }
            Ok(())
        });
    }
}

/// Whoever waits to hear whether the first attempt to listen was accepted.
type First = Arc<Mutex<Option<oneshot::Sender<Result<()>>>>>;

async fn listen(link: Arc<Link>, watcher: Arc<Watcher>, acknowledged: oneshot::Sender<Result<()>>) {
    let mut filter = match &watcher.uri {
        Some(uri) => json!({"resourceSubscriptions": [uri]}),
        None => {
            json!({"toolsListChanged": true, "resourcesListChanged": true, "promptsListChanged": true})
        }
    };
    if watcher.uri.is_none() && link.offers(|offered| has_list(offered, Method::ListEvents)) {
        filter["eventsListChanged"] = true.into();
    }
    let request = Request::new(Method::Listen.as_str()).with("notifications", &filter.to_string());
    let first = Arc::new(Mutex::new(Some(acknowledged)));
    let observer = observer(link.clone(), watcher.clone(), first.clone());
    let mut failures = 0;
    loop {
        let start = Instant::now();
        let outcome = link.exchange_untimed(&request, Some(observer.clone())).await;
        if let Some(first) = lock(&first).take() {
            let unacknowledged = || Error::protocol("The server ended the subscription at once.");
            return drop(first.send(Err(outcome.err().unwrap_or_else(unacknowledged))));
        }
        if let Some(error) = outcome.err().filter(|error| !error.is_passing()) {
            return watcher.fail(error);
        }
        failures = failures_after(failures, start.elapsed());
        sleep(back_off(failures)).await;
    }
}

fn observer(link: Arc<Link>, watcher: Arc<Watcher>, first: First) -> Observer {
    Arc::new(move |method, params| {
        if let Some(change) = Change::read(method, params) {
            return watcher.push(change);
        } else if method != "notifications/subscriptions/acknowledged" {
            return;
        }
        let granted =
            member(params, "notifications").and_then(|all| member(all, "resourceSubscriptions"));
        let refused = watcher.uri.as_ref().filter(|_| items(granted).is_empty()).map(|uri| {
            Error::new(
                ErrorKind::Server,
                format!("The server did not grant a subscription to `{}`.", excerpt(uri)),
            )
        });
        // Whatever was kept may have changed while nobody listened.
        link.router.cache.clear();
        match (lock(&first).take(), refused) {
            (Some(first), refused) => drop(first.send(refused.map_or(Ok(()), Err))),
            (None, Some(refused)) => watcher.fail(refused),
            (None, None) => watcher.push_everything(),
        }
    })
}
