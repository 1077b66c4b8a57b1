//! Streamable HTTP: stateless requests, and the sessions of the 2025 revisions.

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderName, HeaderValue, StatusCode};
use mcpfn_core::transport::replay::Log;
use mcpfn_core::transport::{self, Link, OUTBOX_CAPACITY, Outgoing, Runtime, SessionKind};
use mcpfn_core::{Caller, Revision};
use mcpfn_wire::envelope::Incoming;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::events;
use mcpfn_wire::field::Field;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{RpcResponse, Status};
use tokio::sync::mpsc;

use crate::accept::Accepts;
use crate::endpoint::Endpoint;
use crate::events::{Events, event};
use crate::request::Received;
use crate::response::{self, Response, without_id};
use crate::work::{Unspawned, Work};
use crate::{mirror, repeated, replay};

static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

type Channel = (mpsc::Sender<Outgoing>, mpsc::Receiver<Outgoing>);

thread_local! {
    /// Most calls send nothing before their reply, so their channel can serve the next.
    static SPARE_CHANNELS: RefCell<Vec<Channel>> = const { RefCell::new(Vec::new()) };
}
const MOST_SPARE_CHANNELS: usize = 64;

/// The count comes first: once no handler holds a sender, the channel stays as it is.
fn is_unused((outbox, messages): &Channel) -> bool {
    outbox.strong_count() == 1 && messages.is_empty()
}

fn keep_spare(channel: Channel) {
    SPARE_CHANNELS.with_borrow_mut(|spare| {
        if spare.len() < MOST_SPARE_CHANNELS {
            spare.push(channel);
        }
    });
}

/// Shell scripts that cut the header out of a response often keep a stray space, or find nothing.
fn session_token(parts: &Parts) -> Result<Option<&str>, RpcError> {
    Ok(repeated::token(&parts.headers, &SESSION)?.filter(|token| !token.is_empty()))
}

fn opens_session(incoming: &Incoming) -> bool {
    let Incoming::One(envelope) = incoming else { return false };
    envelope.method() == Some(Method::Initialize) && envelope.raw(Field::Version).is_none()
}

pub(crate) async fn post(
    endpoint: &Endpoint,
    parts: Arc<Parts>,
    body: Received,
    caller: Option<Caller>,
) -> Result<Response, RpcResponse> {
    let server = &endpoint.server;
    let accepts = Accepts::of(&parts.headers);
    if !accepts.json && !accepts.events {
        let why = "Accept `application/json`, `text/event-stream` or both.";
        return Ok(response::refusal(StatusCode::NOT_ACCEPTABLE, why));
    }
    let incoming = Incoming::parse(body.bytes, server.limits().into())?;
    let revision = mirror::check(server, &parts.headers, &incoming, caller.as_ref())
        .map_err(|error| error.response(incoming.id()))?;
    let is_stateless = revision.is_some_and(Revision::is_stateless);
    let sessions = server.sessions();
    let created =
        opens_session(&incoming).then(|| sessions.create(SessionKind::Sealed, caller.as_ref()));
    let token = if created.is_none() && !is_stateless { session_token(&parts) } else { Ok(None) };
    let session = match token.map_err(|error| error.response(incoming.id()))? {
        Some(token) => {
            let resumed = sessions.resume(SessionKind::Sealed, token, caller.as_ref()).await;
            Some(resumed.map_err(|error| error.response(incoming.id()))?)
        }
        None => created.clone(),
    };
    let expects_reply = incoming.has_request();
    let channel =
        SPARE_CHANNELS.with_borrow_mut(Vec::pop).unwrap_or_else(|| mpsc::channel(OUTBOX_CAPACITY));
    let is_replayed =
        endpoint.options.replay && accepts.events && expects_reply && created.is_none();
    let replayed = session
        .as_ref()
        .filter(|_| is_replayed)
        .map(|session| (session.clone(), incoming.id().map(String::from)));
    let link = Link {
        is_replayed: replayed.is_some(),
        session,
        revision,
        outbox: accepts.events.then(|| channel.0.clone()),
        charge: body.charge,
        ..endpoint.link(parts, caller)
    };
    // Only on a stateless revision does hanging up mean cancelling a request.
    let stops_with_client = is_stateless && expects_reply;
    let started = transport::start(server, incoming, link);
    let mut call = Unspawned::new(started, &endpoint.calls, stops_with_client);
    call.resume().await;
    let mut response = if accepts.json
        && is_unused(&channel)
        && let Some(reply) = call.take_reply()
    {
        keep_spare(channel);
        endpoint.json(reply)
    } else if let Some((session, id)) = replayed {
        let log = Log::new(server, &session, id.as_deref());
        Box::pin(replay::answer(endpoint, log, call.spawn(), channel.1, accepts)).await
    } else {
        Box::pin(follow(endpoint, &mut call, channel, accepts, expects_reply)).await
    };
    if let Some(session) = created.filter(|session| session.is_initialized())
        && let Ok(token) = HeaderValue::try_from(sessions.token(&session))
    {
        response.headers_mut().insert(&SESSION, token);
    }
    Ok(response)
}

/// Answers a message that could not be answered at once with plain JSON.
async fn follow(
    endpoint: &Endpoint,
    call: &mut Unspawned<'_>,
    (outbox, messages): Channel,
    accepts: Accepts,
    expects_reply: bool,
) -> Response {
    if !accepts.events || !expects_reply {
        poll_fn(|cx| call.poll(cx)).await;
        return match call.take_reply() {
            Some(reply) => endpoint.json(reply),
            None => response::empty(StatusCode::ACCEPTED),
        };
    }
    let mut stream = Events::new(messages, Work::Done(None), endpoint.options.keep_alive);
    match stream.sole_reply(call).await {
        Some(reply) if accepts.json || reply.status != Status::Ok => {
            let channel = (outbox, stream.into_messages());
            if is_unused(&channel) {
                keep_spare(channel);
            }
            return endpoint.json(reply);
        }
        Some(reply) => stream.opening = Some(event(reply.into())),
        None => {}
    }
    response::stream(stream)
}

/// GET opens a session's stream, and DELETE ends the session.
pub(crate) async fn manage_session(
    endpoint: &Endpoint,
    parts: &Arc<Parts>,
    caller: Option<Caller>,
) -> Result<Response, RpcResponse> {
    let server = &endpoint.server;
    let stated = mirror::stated_revision(&parts.headers).map_err(without_id)?;
    let is_stateless = stated.is_some_and(Revision::is_stateless);
    let Some(token) = session_token(parts).map_err(without_id)?.filter(|_| !is_stateless) else {
        let why = "This is an MCP endpoint: send messages with POST. GET and DELETE need an `Mcp-Session-Id`.";
        return Ok(response::wrong_method("POST", why));
    };
    let resumed = server.sessions().resume(SessionKind::Sealed, token, caller.as_ref()).await;
    let session = resumed.map_err(without_id)?;
    if parts.method == http::Method::DELETE {
        server.sessions().end(&session).await.map_err(without_id)?;
        return Ok(response::empty(StatusCode::OK));
    }
    if !Accepts::of(&parts.headers).events {
        return Ok(response::refusal(StatusCode::NOT_ACCEPTABLE, "Accept `text/event-stream`."));
    }
    let last_event =
        parts.headers.get("last-event-id").filter(|id| endpoint.options.replay && !id.is_empty());
    if let Some((log, position)) =
        last_event.and_then(|id| Log::named(server, &session, id.to_str().ok()?))
    {
        return replay::resume(endpoint, log, position, caller.as_ref()).await.map_err(without_id);
    }
    let (outbox, messages) = mpsc::channel(OUTBOX_CAPACITY);
    let link =
        Link { session: Some(session.clone()), ..endpoint.link(parts.clone(), caller.clone()) };
    let stream =
        transport::session_stream(server, &session, outbox, &link).await.map_err(without_id)?;
    if last_event.is_some() {
        stream.assume_all_changed();
    }
    let run = async move {
        tokio::select! {
            () = stream.run() => {}
            () = transport::token_expiry(caller.as_ref()) => {}
        }
    };
    let mut events = endpoint.events(events::KEEP_ALIVE.to_owned(), messages, run);
    if endpoint.options.replay {
        replay::number(&mut events, &session);
    }
    Ok(response::stream(events))
}
