//! Finds whether a subscriber can read a resource, so that they hear only of what they can.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::method::Method;
use serde_json::json;

use super::callback;
use crate::base::caller::Caller;
use crate::base::report::{Class, Report};
use crate::base::tool_error::Meaning;
use crate::model::item_info::ItemInfo;
use crate::model::link::Link;
use crate::model::middleware::Call;
use crate::model::request::{Request, own_envelope};
use crate::model::resolve;
use crate::model::server::Server;
use crate::session::subscribers::{Access, AccessCheck};

/// The reads take turns, so a slow one must not keep its turn for long.
const LONGEST_READ: Duration = Duration::from_secs(10);

/// The check that a stream makes before each update, as the caller of `link`.
pub(super) fn check_for(server: &Server, link: &Link) -> AccessCheck {
    let server = server.clone();
    let link = for_trial(link);
    Box::new(move |uri| {
        let (server, link) = (server.clone(), link.clone());
        Box::pin(async move { access(&server, &link, &uri).await.unwrap_or(Access::Refused) })
    })
}

pub(super) fn for_trial(link: &Link) -> Link {
    Link { is_trial: true, outbox: None, revision: None, charge: None, ..link.clone() }
}

/// A read that the server makes by itself, as the caller of `link`.
pub(super) fn trial_read(server: &Server, link: &Link, uri: &str) -> Option<Arc<Request>> {
    let envelope = own_envelope(server, Method::ReadResource, json!({"uri": uri}))?;
    Request::new(server, envelope, for_trial(link)).ok()
}

/// It fails only if the caller lacks a scope, which their client can ask for.
pub(super) async fn access(server: &Server, link: &Link, uri: &str) -> Result<Access, RpcError> {
    let Some(request) = trial_read(server, link, uri) else { return Ok(Access::Refused) };
    let found = match resolve::resource(&request, uri) {
        Ok(found) => found,
        Err(error) if error.is_forbidden() => return Err(error),
        Err(_) => return Ok(Access::Absent),
    };
    if is_only_client(link) || !depends_on_caller(server, &found.info) {
        return Ok(Access::Readable);
    }
    request.variables.get_or_init(|| found.variables);
    let _turn = server.admission().turn_for_trial_read().await;
    let read = try_to_read(&request, request.item.get_or_init(|| found.info));
    tokio::time::timeout(LONGEST_READ, read).await.unwrap_or(Ok(Access::Unknown))
}

/// Over stdio there is nobody else, whose changes could be overheard.
fn is_only_client(link: &Link) -> bool {
    let is_connection = link.session.as_ref().is_some_and(|session| session.is_connection());
    is_connection && link.data.is_none() && link.caller.as_ref().is_some_and(Caller::stands_for_all)
}

/// An upstream's updates come only from the connection that carries this caller's own requests.
fn depends_on_caller(server: &Server, info: &ItemInfo) -> bool {
    let has_middleware = info.mounts().chain([server]).any(|one| one.settings().has_own_middleware);
    info.foreign().is_none() && (info.item().signature.sees_caller || has_middleware)
}

async fn try_to_read(request: &Arc<Request>, info: &Arc<ItemInfo>) -> Result<Access, RpcError> {
    let read = callback::start(request, |ctx| Call::enter(ctx, &request.server, info));
    let Ok(outcome) = read.await else { return Ok(Access::Unknown) };
    match outcome.map_err(|error| Report::of(&error).class) {
        Ok(output) if output.is_error => Ok(Access::Refused),
        Ok(output) if output.has_no_contents() => Ok(Access::Absent),
        Ok(_) => Ok(Access::Readable),
        Err(Class::Text(Meaning::NotFound)) => Ok(Access::Absent),
        Err(Class::Rpc(error)) if error.is_forbidden() => Err(error),
        Err(_) => Ok(Access::Refused),
    }
}
