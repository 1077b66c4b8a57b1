//! The two ways to subscribe: `resources/subscribe` on a session, and `subscriptions/listen`.

use serde_json::{Map, Value, json};

use super::invoke::resource;
use super::request::Request;
use super::{capabilities, task_runner};
use crate::Kind;
use crate::state::stream::{SUBSCRIPTION_ID, Stream};
use crate::wire::envelope::{Field, Method};
use crate::wire::reply::{Reply, ResultType, RpcError};

pub async fn subscribe(request: &Request) -> Result<Reply, RpcError> {
    let (uri, active) =
        (request.message.require(Field::Uri)?, request.method() == Method::Subscribe);
    if active {
        resource(request, &uri)?;
    }
    request.session()?.set_subscription(&request.server, uri.into_owned(), active).await?;
    Ok(request.acknowledge())
}

pub async fn listen(request: &Request) -> Result<Reply, RpcError> {
    let (server, params) = (&request.server, request.message.params()?);
    let wanted = Some(&params["notifications"]).filter(|wanted| wanted.is_object());
    let wanted = wanted
        .ok_or_else(|| RpcError::invalid_params("`params.notifications` must be an object."))?;
    let no_stream = || {
        RpcError::invalid_request(
            "`subscriptions/listen` replies with a stream: accept `text/event-stream`.",
        )
    };
    let outbox = request.link.outbox.clone().ok_or_else(no_stream)?;
    if wanted.get("taskIds").is_some() {
        task_runner::require_support(request)?;
    }

    let (mut granted, mut lists, mut uris) = (json!({}), Vec::new(), Vec::new());
    for kind in [Kind::Tool, Kind::Resource, Kind::Prompt] {
        let key = format!("{kind}sListChanged");
        if wanted[&key] == true && capabilities::offers(server, kind) {
            granted[key] = true.into();
            lists.push(kind);
        }
    }
    if let Some(asked) = wanted["resourceSubscriptions"].as_array() {
        server.limits().allow_subscriptions(asked.len())?;
        for uri in asked.iter().filter_map(Value::as_str) {
            match resource(request, uri) {
                Ok(_) => uris.push(uri.to_owned()),
                Err(error) if error.is_forbidden() => return Err(error),
                Err(_) => {}
            }
        }
        granted["resourceSubscriptions"] = uris.clone().into();
    }

    let id: Value = request.message.id().and_then(|id| id.parse().ok()).unwrap_or_default();
    let owner = request.link.session.as_ref().map_or("", |session| &session.id);
    let stream = Stream::open(server, owner, Some(id.clone()), outbox.clone(), (lists, uris))?;
    let acknowledgement = stream
        .tagged("notifications/subscriptions/acknowledged", json!({"notifications": granted}));
    if outbox.send(acknowledgement).await.is_ok() {
        stream.run().await;
        // The specification asks for both this and a result, when the server ends the stream.
        request.notify(stream.tagged("notifications/cancelled", json!({"requestId": id})));
    }
    let meta = Map::from_iter([(SUBSCRIPTION_ID.to_owned(), id)]);
    Ok(request.writer().finish(
        request.revision,
        &server.0.identity,
        ResultType::Complete,
        Some(&meta),
    ))
}
