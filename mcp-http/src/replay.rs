//! The event streams of `Options::replay`, which a client can resume.

use std::time::Duration;

use http::StatusCode;
use mcpfn_core::Caller;
use mcpfn_core::catalog::random_id;
use mcpfn_core::transport::replay::Log;
use mcpfn_core::transport::{OUTBOX_CAPACITY, Outgoing, Session, token_expiry};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::events;
use mcpfn_wire::response::Status;
use mcpfn_wire::shared::boxed;
use tokio::sync::mpsc;

use crate::accept::Accepts;
use crate::endpoint::Endpoint;
use crate::events::Events;
use crate::response::{self, Response};
use crate::work::Work;

/// A reply that is ready this soon needs no stream, is not stored, and can have its own status code.
const QUICK: Duration = Duration::from_millis(50);

/// Answers a request on a stream that is recorded.
pub(crate) async fn answer(
    endpoint: &Endpoint,
    log: Log,
    mut work: Work,
    messages: mpsc::Receiver<Outgoing>,
    accepts: Accepts,
) -> Response {
    if let Ok(reply) = tokio::time::timeout(QUICK, work.finish()).await {
        match reply {
            Some(reply) if messages.is_empty() && (accepts.json || reply.status != Status::Ok) => {
                return endpoint.json(reply);
            }
            reply => work = Work::Done(reply),
        }
    }
    let (client, events) = mpsc::channel(OUTBOX_CAPACITY);
    let tracked = endpoint.calls.track();
    tokio::spawn(boxed(async move {
        let _tracked = tracked;
        log.record(messages, work.finish(), client).await;
    }));
    response::stream(Events::framed(events, endpoint.options.keep_alive))
}

/// Goes on with a call's stream, from just after `position`.
pub(crate) async fn resume(
    endpoint: &Endpoint,
    log: Log,
    position: u64,
    caller: Option<&Caller>,
) -> Result<Response, RpcError> {
    let (client, events) = mpsc::channel(OUTBOX_CAPACITY);
    let Some(sending) = log.follow(position, client).await? else {
        // This status tells a reader of events to stop coming back.
        return Ok(response::empty(StatusCode::NO_CONTENT));
    };
    let stopping = endpoint.stopping.clone();
    let expiry = token_expiry(caller);
    tokio::spawn(boxed(async move {
        tokio::select! {
            () = sending => {}
            () = stopping.cancelled() => {}
            () = expiry => {}
        }
    }));
    Ok(response::stream(Events::framed(events, endpoint.options.keep_alive)))
}

/// Gives ids to the events of a session's own stream. They only say that something has changed, so
/// none is stored: a client that resumes it is told that everything may have.
pub(crate) fn number(stream: &mut Events, session: &Session) {
    let name = random_id();
    if session.has_primed_streams() {
        stream.opening = Some(events::priming(&format!("{name}.0")).into());
    }
    let mut count = 0_u64;
    stream.frame = Box::new(move |message| {
        count += 1;
        Outgoing { text: events::numbered(&format!("{name}.{count}"), &message.text), ..message }
    });
}
