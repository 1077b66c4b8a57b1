//! `tools/call`, `resources/read` and `prompts/get`: one path for all three.

use std::sync::Arc;

use serde_json::json;

use super::lists::is_visible;
use super::request::Request;
use super::run::{Handler, Slot};
use super::{render, task_runner};
use crate::catalog::item::TaskMode;
use crate::conversation::rounds;
use crate::schema::fault::suggestion;
use crate::wire::envelope::{Field, Method};
use crate::wire::json::excerpt;
use crate::wire::reply::{Reply, ResultType, RpcError, Status};
use crate::{Call, Caller, ItemInfo, Kind};

enum Interruption {
    Pause,
    Detach,
}

pub async fn invoke(request: &Arc<Request>) -> Result<Reply, RpcError> {
    let entry = match request.method() {
        Method::CallTool => named(request, Kind::Tool, &request.message.require(Field::Name)?)?,
        Method::GetPrompt => named(request, Kind::Prompt, &request.message.require(Field::Name)?)?,
        _ => {
            let (entry, variables) = resource(request, &request.message.require(Field::Uri)?)?;
            request.variables.get_or_init(|| variables);
            entry
        }
    };
    let entry = request.entry.get_or_init(|| entry);
    if !request.arguments().starts_with('{') {
        return Err(RpcError::invalid_params("`params.arguments` must be an object."));
    }
    if entry.prepared.item.task == TaskMode::Required {
        task_runner::require_support(request)?;
    }
    if request.revision.is_stateless() {
        rounds::resume(request)?;
    }
    let _slot = Slot::take(request)?;
    let mut handler = Handler::new(request, |ctx| Call::enter(ctx, &request.server, entry, 0));
    let (limit, setting) = match entry.prepared.item.timeout {
        Some(own) => (own, "the tool's `timeout`"),
        None => (
            entry.home().unwrap_or(&request.server).limits().call_timeout,
            "`Limits::call_timeout`",
        ),
    };
    let interruption = tokio::select! {
        biased;
        outcome = handler.run(limit, setting) => return render::outcome(request, entry, outcome, request.writer()),
        interruption = interruption(request) => interruption,
    };
    match interruption {
        Interruption::Pause => {
            Ok(request.result(&rounds::pause(request)?, ResultType::InputRequired))
        }
        Interruption::Detach => Box::pin(task_runner::create(request, entry, handler)).await,
    }
}

async fn interruption(request: &Request) -> Interruption {
    loop {
        request.attention.notified().await;
        let conversation = request.conversation();
        if conversation.detaching.is_some() {
            return Interruption::Detach;
        } else if request.revision.is_stateless() && conversation.can_pause() {
            return Interruption::Pause;
        }
    }
}

/// The tool or prompt with this name, if the caller may use it.
pub fn named(request: &Request, kind: Kind, name: &str) -> Result<Arc<ItemInfo>, RpcError> {
    let catalog = request.server.catalog();
    let shelf = if kind == Kind::Tool { &catalog.tools } else { &catalog.prompts };
    let Some(entry) = shelf.get(name).filter(|entry| is_visible(request, entry)) else {
        let names =
            shelf.iter().filter(|entry| is_visible(request, entry)).map(|entry| entry.name());
        return Err(RpcError::invalid_params(format!(
            "Unknown {kind}: `{}`.{}",
            excerpt(name),
            suggestion(name, names)
        )));
    };
    authorize(request, entry)?;
    Ok(entry.clone())
}

/// The resource at this URI and its variables, if the caller may read it.
pub fn resource(request: &Request, uri: &str) -> Result<(Arc<ItemInfo>, String), RpcError> {
    let most = request.server.limits().max_uri_size;
    if uri.len() > most {
        return Err(RpcError::invalid_params(format!(
            "The URI is over {most} bytes (`Limits::max_uri_size`)."
        )));
    }
    let found =
        request.server.catalog().resolve(uri).filter(|(entry, _)| is_visible(request, entry));
    let found = found.ok_or_else(|| not_found(request, uri))?;
    authorize(request, &found.0)?;
    Ok(found)
}

pub fn not_found(request: &Request, uri: &str) -> RpcError {
    let why = format!("Resource not found: `{}`.", excerpt(uri));
    RpcError::new(request.revision.resource_not_found_code(), why).data(json!({"uri": uri}))
}

pub fn authorize(request: &Request, entry: &ItemInfo) -> Result<(), RpcError> {
    require_scopes(request, entry.scopes(), || format!("The {} `{}`", entry.kind(), entry.key()))
}

pub fn require_scopes(
    request: &Request,
    scopes: &[String],
    what: impl FnOnce() -> String,
) -> Result<(), RpcError> {
    let caller = request.link.caller.as_ref();
    if Caller::holds(caller, scopes) {
        return Ok(());
    }
    let scopes = scopes.join(" ");
    let hint = if caller.is_none() {
        ", but the server authenticates nobody (`http::Options::auth`)"
    } else {
        ""
    };
    let why = format!("{} needs the scopes `{scopes}`{hint}.", what());
    Err(RpcError::invalid_request(why).status(Status::Forbidden(scopes.into())))
}
