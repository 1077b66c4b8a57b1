//! Delivers webhooks. The replica that holds a lease does so for all, with a task for each subscription, so
//! that no receiver waits for another.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::error::{FORBIDDEN, RpcError};
use mcpfn_wire::json::{self, quoted};
use mcpfn_wire::kind::Kind;
use mcpfn_wire::method::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::feed::{Feed, is_final};
use super::recalled::{Batch, Wanted};
use super::webhook::{ALL, SIGNAL, Webhook, failure_of, living, millis};
use crate::base::caller::Caller;
use crate::model::events::{Courier, Parcel};
use crate::model::link::Link;
use crate::model::notifier::server_of;
use crate::model::request::{Request, own_envelope};
use crate::model::server::{Runtime, Server};

const HOLDER: &str = "holder";
/// How many of one subscription's events are on their way at once.
const AT_ONCE: usize = 8;
/// The seconds before each attempt after the first.
const RETRIES: [u64; 4] = [1, 5, 30, 180];
/// How long a receiver that takes nothing is left alone, unless its subscription is refreshed.
const SUSPENSION: Duration = Duration::from_secs(900);
/// How often a login is checked again, and a cursor is saved although nothing was delivered.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// It may be called again.
pub(crate) fn start(server: &Server) {
    let is_delivering = &server.events().is_delivering;
    let is_needed =
        || server.settings().courier.is_some() && server.capabilities().offers(Kind::Event);
    if is_delivering.load(Relaxed) || !is_needed() {
        return;
    }
    // An endpoint may be made before its runtime. Its first request calls this again.
    if tokio::runtime::Handle::try_current().is_err() || is_delivering.swap(true, Relaxed) {
        return;
    }
    let (notifier, stopping) = (server.notifier(), server.stopping().clone());
    let changes = server.bus().watchers.watch(vec![SIGNAL.to_owned()]);
    let heartbeat = server.limits().heartbeat();
    tokio::spawn(async move {
        let mut running = HashMap::new();
        while let Some(server) = server_of(&notifier) {
            if stopping.is_cancelled() {
                let is_ours = Condition::Equals {
                    field: HOLDER.to_owned(),
                    value: Some(server.bus().replica_id.clone()),
                };
                return drop(
                    server.store().write_if(Table::Leases, SIGNAL, is_ours, Write::Delete).await,
                );
            }
            // With the store down, another replica may have the lease by now.
            let all = ours(&server).await.unwrap_or_default();
            running = HashMap::from_iter(all.into_iter().map(|one| {
                let task = running.remove(&one).unwrap_or_else(|| spawn(&server, &one.0));
                (one, task)
            }));
            drop(server);
            stopping.run_until_cancelled(changes.changed(heartbeat)).await;
        }
    });
}

/// The subscriptions that this replica must serve, each with a text that changes when it is refreshed.
async fn ours(server: &Server) -> Result<Vec<(String, String)>, RpcError> {
    let (all, us) = (living(server, ALL).await?, &server.bus().replica_id);
    for holder in [Some(us.clone()), None].into_iter().filter(|_| !all.is_empty()) {
        let is_held_so = Condition::Equals { field: HOLDER.to_owned(), value: holder };
        let take =
            Write::Set { field: HOLDER.to_owned(), value: us.clone(), ttl: server.limits().lease };
        if server.store().write_if(Table::Leases, SIGNAL, is_held_so, take).await? {
            return Ok(all);
        }
    }
    Ok(Vec::new())
}

fn spawn(server: &Server, id: &str) -> DropGuard {
    let (server, id, stop) = (server.clone(), id.to_owned(), CancellationToken::new());
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        while let Err(error) = follow(&server, &id).await {
            tracing::debug!(target: "mcpfn", subscription = id, error = error.message, "a webhook's events cannot be read just now");
            sleep(PAUSE_AFTER_FAILURE).await;
        }
    }));
    stop.drop_guard()
}

/// It returns once the subscription has ended, and fails if it should be tried again.
async fn follow(server: &Server, id: &str) -> Result<(), RpcError> {
    let Some((webhook, courier)) =
        Webhook::read(server, id).await?.zip(server.settings().courier.clone())
    else {
        return Ok(());
    };
    let Some(caller) = Caller::from_stored(&webhook.terms.caller) else { return Ok(()) };
    let mut delivery = Delivery { server, courier, webhook };
    match delivery.run(&caller).await {
        Err(error) if is_final(&error) => {
            delivery.tell("terminated", json!({"error": error.to_value()})).await;
            delivery.webhook.remove(server, caller.subject()).await
        }
        outcome => outcome,
    }
}

struct Delivery<'a> {
    server: &'a Server,
    courier: Arc<dyn Courier>,
    webhook: Webhook,
}

impl Delivery<'_> {
    async fn run(&mut self, caller: &Caller) -> Result<(), RpcError> {
        let (mut feed, mut checked) = (self.feed_for(caller).await?, Instant::now());
        let mut saved = self.webhook.progress.clone();
        loop {
            let is_due = checked.elapsed() > CHECK_INTERVAL;
            if is_due {
                (feed, checked) = (self.feed_for(caller).await?, Instant::now());
            }
            let progress = &self.webhook.progress;
            let oldest = progress
                .oldest
                .map(|millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis));
            let batch = feed
                .read(&Wanted { limit: AT_ONCE, oldest, cursor: progress.cursor.clone() })
                .await?;
            let has_news = !batch.events.is_empty() || batch.is_truncated;
            let is_taken = self.deliver(&feed, &batch).await;
            let progress = &mut self.webhook.progress;
            progress.is_suspended = !is_taken;
            if is_taken {
                progress.cursor = batch.cursor;
                progress.oldest.take_if(|_| !batch.has_more);
            }
            if (has_news || is_due) && *progress != saved {
                saved = progress.clone();
                if !self.webhook.save_progress(self.server).await? {
                    return Ok(());
                }
            }
            if !is_taken {
                sleep(SUSPENSION).await;
            } else if !batch.has_more {
                let _ = timeout(feed.pause.max(6 * CHECK_INTERVAL), feed.changed()).await;
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn feed_for(&self, caller: &Caller) -> Result<Feed, RpcError> {
        let (server, terms) = (self.server, &self.webhook.terms);
        let caller = match server.login().get() {
            Some(login) => {
                login.clone().current(server, caller).await.map_err(RpcError::unavailable)?
            }
            None => Some(caller.clone()),
        };
        let caller =
            caller.ok_or_else(|| RpcError::new(FORBIDDEN, "The user's login has ended."))?;
        server.prepare_sources(Some(&caller)).await;
        let params =
            json::object([("name", quoted(&terms.name)), ("arguments", terms.arguments.clone())]);
        let request = own_envelope(server, Method::PollEvents, params).and_then(|envelope| {
            Request::new(server, envelope, Link { caller: Some(caller), ..Link::default() }).ok()
        });
        Feed::of(&request.ok_or_else(|| {
            RpcError::invalid_params("The subscription's arguments can no longer be read.")
        })?)
    }

    /// Returns false if the receiver seems to be down, so that the batch must come again.
    async fn deliver(&mut self, feed: &Feed, batch: &Batch) -> bool {
        let start = self.webhook.progress.cursor.clone();
        if batch.is_truncated
            && !self.tell_of_gap(if batch.events.is_empty() { &batch.cursor } else { &start }).await
        {
            return false;
        }
        let mut sending = JoinSet::new();
        for (index, event) in batch.events.iter().enumerate() {
            // A cursor must not be past an event that may yet fail.
            let cursor = if index == 0 { &event.cursor } else { &start };
            let mut body = String::from("{");
            event.write(&feed.quoted_name, cursor.as_deref(), &mut body);
            sending.spawn(send(self.courier.clone(), self.webhook.parcel("event", body + "}")));
        }
        let outcomes = sending.join_all().await;
        let progress = &mut self.webhook.progress;
        if outcomes.iter().any(Result::is_ok) {
            (progress.delivered_at, progress.last_error) = (Some(millis()), None);
        }
        let Some(failure) = outcomes.into_iter().find_map(Result::err) else { return true };
        progress.last_error = Some(failure.to_owned());
        // They are given up only if the receiver is there to hear of that.
        self.tell_of_gap(&batch.cursor).await
    }

    /// Returns whether the receiver is up. One that does not know such a message is told at its next refresh.
    async fn tell_of_gap(&mut self, cursor: &Option<String>) -> bool {
        match self.tell("gap", json!({"cursor": cursor})).await {
            Some(200..300) => true,
            Some(400 | 410 | 413 | 422) => {
                self.webhook.progress.untold_gap = Some(millis());
                true
            }
            _ => false,
        }
    }

    /// Gives the status of the reply.
    async fn tell(&self, kind: &str, mut body: Value) -> Option<u16> {
        body["type"] = kind.into();
        let parcel = self.webhook.parcel(kind, body.to_string());
        let mut status = None;
        for wait in [0, RETRIES[0], RETRIES[1]] {
            sleep(Duration::from_secs(wait)).await;
            status = self.courier.post(parcel.clone()).await.ok().map(|(status, _)| status);
            if status.is_some_and(|status| status < 500 && ![425, 429].contains(&status)) {
                break;
            }
        }
        status
    }
}

/// A receiver that says 410 does not want the event, which is no failure.
async fn send(courier: Arc<dyn Courier>, parcel: Parcel) -> Result<(), &'static str> {
    let mut waits = RETRIES.into_iter();
    loop {
        let failure = match courier.post(parcel.clone()).await {
            Ok((200..300 | 410, _)) => return Ok(()),
            Ok((413, _)) => return Err(failure_of(413)),
            Ok((status, _)) => failure_of(status),
            Err(failure) => failure,
        };
        sleep(Duration::from_secs(waits.next().ok_or(failure)?)).await;
    }
}
