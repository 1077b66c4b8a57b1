//! HTTP+SSE, the transport of 2024-11-05. A POST is served wherever it lands, and what it
//! produces is passed to the replica that holds the session's stream.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::request::Parts;
use mcpfn_core::transport::{
    self, Link, OUTBOX_CAPACITY, Outgoing, Runtime, Session, SessionKind, Started, Stream,
};
use mcpfn_core::{Caller, Revision, Server};
use mcpfn_wire::envelope::Incoming;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::events;
use mcpfn_wire::json::find_member;
use mcpfn_wire::response::RpcResponse;
use mcpfn_wire::shared::boxed;
use mcpfn_wire::throttle::Throttle;
use tokio::sync::mpsc;

use crate::endpoint::Endpoint;
use crate::mirror;
use crate::request::Received;
use crate::response::{self, Response, without_id};

/// A reply that is ready this soon is also the POST's body, so that curl shows it.
const ECHO_WINDOW: Duration = Duration::from_millis(100);

/// One a second, for about as long as the session outlasts a store that is down.
const APOLOGY_ATTEMPTS: usize = 60;

pub(crate) async fn open(
    endpoint: &Arc<Endpoint>,
    parts: &Arc<Parts>,
    caller: Option<Caller>,
) -> Result<Response, RpcResponse> {
    let server = &endpoint.server;
    let session = server.sessions().create(SessionKind::Streamed, caller.as_ref());
    let (outbox, messages) = mpsc::channel(OUTBOX_CAPACITY);
    let link =
        Link { session: Some(session.clone()), ..endpoint.link(parts.clone(), caller.clone()) };
    let stream =
        transport::session_stream(server, &session, outbox, &link).await.map_err(without_id)?;
    // A mounted service does not know its prefix, so its link is relative.
    let parent = if endpoint.is_standalone {
        format!("{}/", endpoint.public_url.as_ref().map_or("", |url| url.parent()))
    } else {
        String::new()
    };
    // The client brings its own query back with each message, where handlers can read it.
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("sessionId", &server.sessions().token(&session))
        .extend_pairs(query_of(parts).filter(|(name, _)| name != "sessionId"))
        .finish();
    let url = format!("{parent}messages?{query}");
    let run = run_session(endpoint.clone(), session, stream, caller);
    Ok(response::stream(endpoint.events(events::endpoint(&url), messages, run)))
}

/// Runs the session's stream, and ends the session with it.
async fn run_session(
    endpoint: Arc<Endpoint>,
    session: Arc<Session>,
    stream: Stream,
    caller: Option<Caller>,
) {
    let sessions = endpoint.server.sessions();
    tokio::select! {
        () = stream.run() => {}
        () = transport::token_expiry(caller.as_ref()) => {}
        () = sessions.keep_alive(&session) => {}
        () = sessions.read_mail(&session) => {}
    }
    // At shutdown, the calls that are still running need the stream for their replies.
    if endpoint.stopping.is_cancelled() {
        endpoint.calls.emptied().await;
    }
    let _ = sessions.end(&session).await;
}

pub(crate) async fn post(
    endpoint: &Endpoint,
    parts: Arc<Parts>,
    body: Received,
    caller: Option<Caller>,
) -> Result<Response, RpcResponse> {
    let server = &endpoint.server;
    let session = named_session(server, &parts, caller.as_ref()).await.map_err(without_id)?;
    let incoming = Incoming::parse(body.bytes, server.limits().into());
    // A gateway may have let it pass on the word of such headers.
    let stated = mirror::stated_revision(&parts.headers).ok().flatten();
    if let Ok(incoming) = &incoming
        && stated.is_some_and(Revision::is_stateless)
    {
        mirror::check(server, &parts.headers, incoming, caller.as_ref())
            .map_err(|error| error.response(incoming.id()))?;
    }
    let expects_reply = incoming.as_ref().map_or(true, Incoming::has_request);
    let budget = server.budget(caller.as_ref());
    let (outbox, messages) = mpsc::channel(OUTBOX_CAPACITY);
    let link = Link {
        session: Some(session.clone()),
        outbox: Some(outbox),
        charge: body.charge,
        ..endpoint.link(parts, caller)
    };
    let tracked = endpoint.calls.track();
    let started = match incoming {
        Ok(incoming) => transport::start(server, incoming, link),
        Err(refusal) => Started::Done(Some(refusal)),
    };
    let relaying = relay(server.clone(), session, started, messages);
    let relayed = tokio::spawn(boxed(async move {
        let _tracked = tracked;
        relaying.await
    }));
    let reply = async { relayed.await.ok().flatten() };
    // A notification or an answer takes no time, and its sender should hear if it was lost.
    let reply = if expects_reply {
        tokio::time::timeout(ECHO_WINDOW, reply).await.ok().flatten()
    } else {
        reply.await
    };
    // The stream has it in any case, so with no room for a second copy there is none.
    let reply = reply.and_then(|reply| {
        Some(RpcResponse { charge: budget.charge(reply.text.len()).ok()?, ..reply })
    });
    Ok(reply.map_or_else(|| response::empty(StatusCode::ACCEPTED), |reply| endpoint.json(reply)))
}

fn query_of(parts: &Parts) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
}

async fn named_session(
    server: &Server,
    parts: &Parts,
    caller: Option<&Caller>,
) -> Result<Arc<Session>, RpcError> {
    let Some((_, token)) = query_of(parts).find(|(name, _)| name == "sessionId") else {
        let why =
            "POST to the URL that the `endpoint` event of GET /sse gave, with its `sessionId`.";
        return Err(RpcError::invalid_request(why));
    };
    server.sessions().resume(SessionKind::Streamed, token.trim(), caller).await
}

/// Passes a call's messages and then its reply to the session's stream.
async fn relay(
    server: Server,
    session: Arc<Session>,
    started: Started,
    mut messages: mpsc::Receiver<Outgoing>,
) -> Option<RpcResponse> {
    static LOSSES: Throttle = Throttle::new();
    let deliver = async |text| {
        let outcome = server.sessions().deliver(&session, text).await;
        if let Err(error) = &outcome
            && let Some(count) = LOSSES.pass()
        {
            tracing::warn!(target: "mcpfn", ?error, count, "a message for an HTTP+SSE client was lost");
        }
        outcome
    };
    let reply = match started {
        Started::Done(reply) => reply,
        Started::Running(mut work) => loop {
            tokio::select! {
                Some(message) = messages.recv() => drop(deliver(message.text).await),
                reply = &mut work => break reply,
            }
        },
    };
    messages.close();
    while let Ok(message) = messages.try_recv() {
        let _ = deliver(message.text).await;
    }
    // The stream counts its own copy.
    let reply = RpcResponse { charge: None, ..reply? };
    if let Err(error) = deliver(reply.text.clone()).await {
        // The client would otherwise wait for ever.
        let why = format!("This ran, but its reply could not be passed on. {}", error.message);
        let apology = RpcError::unavailable(why).response(find_member(&reply.text, "id"));
        for _ in 0..APOLOGY_ATTEMPTS {
            if deliver(apology.text.clone()).await.is_ok() {
                break;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
    Some(reply)
}
