//! The two ways to subscribe: `resources/subscribe` on a session, and `subscriptions/listen`.

use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::kind::{ALL_KINDS, KINDS};
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{ResultType, RpcResponse};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::readable;
use super::tasks::updates::Followed;
use crate::base::BoxFuture;
use crate::base::caller::token_expiry;
use crate::base::pool::Holder;
use crate::model::ctx::Ctx;
use crate::model::link::Link;
use crate::model::request::Request;
use crate::model::resolve;
use crate::model::server::{Runtime, Server};
use crate::session::Session;
use crate::session::control::Controlled;
use crate::session::outbox::Outbox;
use crate::session::stream::{Opening, SUBSCRIPTION_ID, Stream};
use crate::session::subscribers::{Access, Follower, Following, Interests};

const MATCHED_IN_ONE_TURN: usize = 4 << 10;

fn open(server: &Server, holder: Holder, opening: Opening) -> Result<Stream, RpcError> {
    let admitted = server.admission().admit_stream(holder)?;
    Ok(Stream::open(&server.bus().subscribers, opening, admitted))
}

fn stopping<'a>(server: &'a Server, link: &'a Link) -> &'a CancellationToken {
    link.stopping.as_deref().unwrap_or(server.stopping())
}

async fn is_readable(request: &Request, uri: &str) -> Result<bool, RpcError> {
    Ok(readable::access(&request.server, &request.link, uri).await? == Access::Readable)
}

type StartedFollowing = BoxFuture<Result<Option<Box<dyn Following>>, RpcError>>;

/// Starts to follow `uri`, if it is an upstream's.
fn follow(request: &Arc<Request>, uri: &str) -> StartedFollowing {
    let found = resolve::resource(request, uri).ok();
    let following =
        found.and_then(|found| Some(found.info.foreign()?.follow(Ctx::new(request.clone()), uri)));
    Box::pin(async {
        match following {
            Some(following) => following.await.map(Some),
            None => Ok(None),
        }
    })
}

fn follower(server: &Server, link: &Link) -> Option<Follower> {
    if server.sources().is_empty() {
        return None;
    }
    let (server, link) = (server.clone(), readable::for_trial(link));
    Some(Box::new(move |uri| match readable::trial_read(&server, &link, &uri) {
        Some(request) => follow(&request, &uri),
        None => Box::pin(async { Ok(None) }),
    }))
}

/// Opens the stream of a session that lives on its connection. `link` says whose it is.
pub fn connection_stream(
    server: &Server,
    session: &Session,
    outbox: Outbox,
    link: &Link,
) -> Result<Stream, RpcError> {
    let lists = KINDS.into_iter().filter(|&kind| server.capabilities().offers(kind));
    let opening = Opening {
        owner: session.id(),
        subscription: None,
        interests: Interests::new(lists.collect(), server.admission().budget(session.holder())),
        check_access: readable::check_for(server, link),
        follow: follower(server, link),
        outbox,
        stopping: stopping(server, link),
    };
    open(server, session.holder(), opening)
}

/// Opens an HTTP session's stream, in place of any that it had.
pub async fn session_stream(
    server: &Server,
    session: &Session,
    outbox: Outbox,
    link: &Link,
) -> Result<Stream, RpcError> {
    let stream = connection_stream(server, session, outbox, link)?;
    server.sessions().attach(session, &stream).await?;
    if server.bus().subscribers.subscription_count(session.id()) > 0 {
        server.prepare_sources(link.caller.as_ref()).await;
        stream.follow_new().await?;
    }
    Ok(stream)
}

pub(super) async fn subscribe(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let uri = request.envelope.require(Field::Uri)?.into_owned();
    let active = request.method() == Method::Subscribe;
    if active {
        resolve::resource(request, &uri)?;
        // It is the stream that holds it, and a stream with no room for it would be closed.
        Interests::check_room(&request.budget(), &uri)?;
    }
    let session = request.session()?;
    let following = if active { follow(request, &uri).await? } else { None };
    let is_readable = active && is_readable(request, &uri).await?;
    request.server.sessions().set_subscription(session, uri.clone(), active, is_readable).await?;
    if let Some(following) = following {
        request.server.bus().subscribers.keep(session.id(), &uri, following);
    }
    Ok(request.acknowledge())
}

pub(super) async fn listen(request: &Request) -> Result<RpcResponse, RpcError> {
    let server = &request.server;
    // Long lists are matched one at a time, so only one is a tree, and they take only one core.
    let is_long = request.envelope.size() > MATCHED_IN_ONE_TURN;
    let turn = if is_long { Some(server.admission().turn_for_long_list().await) } else { None };
    let mut wanted = request.envelope.params()?["notifications"].take();
    if !wanted.is_object() {
        return Err(RpcError::invalid_params("`params.notifications` must be an object."));
    }
    let Some(outbox) = &request.link.outbox else {
        let why = "`subscriptions/listen` replies with a stream: accept `text/event-stream`.";
        return Err(RpcError::invalid_request(why));
    };
    if wanted.get("taskIds").is_some() {
        request.require_tasks()?;
    }
    let task_ids = wanted["taskIds"].take();
    let (mut granted, mut interests) = grant(request, wanted).await?;
    drop(turn);
    let uris = granted["resourceSubscriptions"].as_array().map_or(&[][..], Vec::as_slice);
    for uri in uris.iter().filter_map(Value::as_str) {
        interests.add_resource(uri.to_owned(), is_readable(request, uri).await?)?;
        tokio::task::coop::consume_budget().await;
    }
    let tasks = Followed::among(request, task_ids.as_array().map_or(&[], Vec::as_slice)).await?;
    if !tasks.ids.is_empty() {
        granted["taskIds"] = json!(tasks.ids);
    }
    drop(task_ids);

    let id: Value = request.envelope.id().and_then(|id| id.parse().ok()).unwrap_or_default();
    let opening = Opening {
        owner: request.link.session.as_ref().map_or("", |session| session.id()),
        subscription: Some(id.clone()),
        interests,
        outbox: outbox.clone(),
        check_access: readable::check_for(server, &request.link),
        follow: follower(server, &request.link),
        stopping: stopping(server, &request.link),
    };
    let stream = open(server, request.holder(), opening)?;
    stream.follow_new().await?;
    let params = Map::from_iter([("notifications".to_owned(), granted)]);
    let acknowledgement = stream.tagged("notifications/subscriptions/acknowledged", params.into());
    if outbox.send(acknowledgement.into()).await.is_ok() {
        tokio::select! {
            () = stream.run() => {}
            () = token_expiry(request.caller()) => {}
            () = tasks.send_updates(request, outbox, &id) => {}
        }
        // The specification asks for both this and a result, when the server ends the stream.
        request.notify(stream.tagged("notifications/cancelled", json!({"requestId": id})));
    }
    let meta = Map::from_iter([(SUBSCRIPTION_ID.to_owned(), id)]);
    Ok(request.writer().finish(
        request.revision,
        server.identity(),
        ResultType::Complete,
        Some(&meta),
    ))
}

/// The part of the `wanted` filter that is served: as the client is told it, and as it is kept.
async fn grant(request: &Request, wanted: Value) -> Result<(Value, Interests), RpcError> {
    let server = &request.server;
    let mut granted = json!({});
    let mut lists = Vec::new();
    for kind in ALL_KINDS {
        let key = format!("{kind}sListChanged");
        if wanted[&key] == true && server.capabilities().offers(kind) {
            granted[key] = true.into();
            lists.push(kind);
        }
    }
    let mut interests = Interests::new(lists, request.budget());
    let mut uris = Vec::new();
    if let Some(asked) = wanted["resourceSubscriptions"].as_array() {
        server.limits().allow_subscriptions(asked.len())?;
        let mut matched_bytes = 0;
        for uri in asked.iter().filter_map(Value::as_str) {
            match resolve::resource(request, uri) {
                Ok(_) => {
                    interests.add_resource(uri.to_owned(), false)?;
                    uris.push(uri);
                }
                Err(error) if error.is_forbidden() => return Err(error),
                Err(_) => {}
            }
            // Matching a thousand long URIs would hold up every other request on this thread.
            matched_bytes += uri.len();
            if matched_bytes > MATCHED_IN_ONE_TURN {
                matched_bytes = 0;
                tokio::task::yield_now().await;
            }
        }
        granted["resourceSubscriptions"] = uris.into();
    }
    Ok((granted, interests))
}
