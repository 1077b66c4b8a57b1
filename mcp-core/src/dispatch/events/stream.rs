//! `events/stream`. A client that reads slowly only falls behind in the log.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::response::{ResultType, RpcResponse};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::feed::{Feed, is_final, number};
use super::recalled::{Batch, Wanted};
use crate::base::caller::token_expiry;
use crate::model::request::Request;
use crate::model::server::Runtime;
use crate::session::outbox::{Outbox, Outgoing};
use crate::session::stream::SUBSCRIPTION_ID;

const HEARTBEAT_MILLIS: u64 = 30_000;
const RETRY: Duration = Duration::from_secs(1);
const WAIT_FOR_ROOM: Duration = Duration::from_millis(50);

struct Stream<'a> {
    request: &'a Request,
    outbox: &'a Outbox,
    /// The member that names the stream.
    tag: String,
    heartbeat: Duration,
    last_sent: Instant,
}

pub(super) async fn serve(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let server = &request.server;
    let Some(outbox) = &request.link.outbox else {
        return Err(RpcError::invalid_request(
            "`events/stream` replies with a stream: accept `text/event-stream`.",
        ));
    };
    let heartbeat = Duration::from_millis(
        number(request, "heartbeatMs")?
            .unwrap_or(HEARTBEAT_MILLIS)
            .clamp(1000, 2 * HEARTBEAT_MILLIS),
    );
    let wanted = Wanted::of(request)?;
    let _admitted = server.admission().admit_stream(request.holder())?;
    let (feed, first) = Box::pin(Feed::open(request, &wanted)).await?;
    let id = request.envelope.id().unwrap_or("null");
    let tag = format!(r#""{SUBSCRIPTION_ID}":{id}"#);
    let mut stream = Stream { request, outbox, tag, heartbeat, last_sent: Instant::now() };
    let stopping = request.link.stopping.as_deref().unwrap_or(server.stopping()).child_token();
    tokio::select! {
        biased;
        () = stopping.cancelled() => {}
        () = token_expiry(request.caller()) => {}
        _ = stream.run(feed, first, wanted) => {}
    }
    let meta = Map::from_iter([(SUBSCRIPTION_ID.to_owned(), id.parse().unwrap_or_default())]);
    Ok(request.writer().finish(
        request.revision,
        server.identity(),
        ResultType::Complete,
        Some(&meta),
    ))
}

impl Stream<'_> {
    /// It ends if the client has gone, or may no longer have the event.
    async fn run(&mut self, mut feed: Feed, mut batch: Batch, mut wanted: Wanted) -> Option<()> {
        let (mut is_first, mut silence) = (true, pin!(sleep(self.heartbeat)));
        loop {
            if std::mem::take(&mut is_first) || batch.is_truncated {
                // It must not be past the events that follow it.
                let cursor = if batch.events.is_empty() { &batch.cursor } else { &wanted.cursor };
                let millis = self.heartbeat.as_millis() as u64;
                self.say("active", json!({"cursor": cursor, "truncated": batch.is_truncated, "heartbeatMs": millis})).await?;
            }
            for event in &batch.events {
                let mut text = String::with_capacity(event.members.len() + 256);
                text.push_str(
                    r#"{"jsonrpc":"2.0","method":"notifications/events/event","params":{"#,
                );
                event.write(&feed.quoted_name, event.cursor.as_deref(), &mut text);
                self.send(text).await?;
            }
            wanted.cursor = batch.cursor;
            if !batch.has_more {
                wanted.oldest = None;
                let mut changed = pin!(feed.changed());
                // The timer is set again only when it fires, which spares each event that work.
                while tokio::select! { biased; () = &mut changed => false, () = &mut silence => true }
                {
                    if self.last_sent.elapsed() >= self.heartbeat {
                        self.say("heartbeat", json!({"cursor": wanted.cursor})).await?;
                    }
                    silence.set(sleep_until(self.last_sent + self.heartbeat));
                }
            }
            if self.last_sent.elapsed() >= self.heartbeat {
                self.say("heartbeat", json!({"cursor": wanted.cursor})).await?;
            }
            tokio::task::coop::consume_budget().await;
            batch = loop {
                let error = match feed.read(&wanted).await {
                    Ok(batch) => break batch,
                    Err(error) => error,
                };
                self.say(
                    if is_final(&error) { "terminated" } else { "error" },
                    json!({"error": error.to_value()}),
                )
                .await?;
                if is_final(&error) {
                    return None;
                }
                Box::pin(sleep(RETRY.max(feed.pause).min(self.heartbeat))).await;
            };
        }
    }

    async fn say(&mut self, what: &str, params: Value) -> Option<()> {
        let mut text = format!(
            r#"{{"jsonrpc":"2.0","method":"notifications/events/{what}","params":{params}"#
        );
        text.pop();
        Box::pin(self.send(text)).await
    }

    /// `text` lacks the tag, and the braces that close its `params` and itself.
    async fn send(&mut self, mut text: String) -> Option<()> {
        text.extend([r#","_meta":{"#, &self.tag, "}}}"]);
        let charge = loop {
            match self.request.budget().charge(text.len()) {
                Ok(charge) => break charge,
                Err(_) => Box::pin(sleep(WAIT_FOR_ROOM)).await,
            }
        };
        self.outbox.send(Outgoing { text, charge }).await.ok()?;
        self.last_sent = Instant::now();
        Some(())
    }
}
