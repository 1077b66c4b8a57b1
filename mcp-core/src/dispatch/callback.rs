//! Runs the user's functions that are not items: those for `complete` and `list`, and methods.

use std::sync::Arc;

use mcpfn_wire::error::RpcError;

use crate::base::BoxFuture;
use crate::base::error::Result;
use crate::base::report::Report;
use crate::handler::run::{Handler, TimeLimit};
use crate::model::ctx::Ctx;
use crate::model::hiding::rpc_error;
use crate::model::item_info::ItemInfo;
use crate::model::link::Link;
use crate::model::request::Request;
use crate::session::ask_error::AskError;

/// Runs a function that has a part in answering `request`, on behalf of `info`.
///
/// Each gets a request of its own, since one `resources/list` may run several, from different
/// mounted servers.
pub(super) async fn run<T>(
    request: &Request,
    info: Option<&Arc<ItemInfo>>,
    function: impl FnOnce(Ctx) -> BoxFuture<Result<T>>,
) -> Result<T, RpcError> {
    run_as(&request_for(request, info)?, function).await
}

fn request_for(request: &Request, info: Option<&Arc<ItemInfo>>) -> Result<Arc<Request>, RpcError> {
    let link = Link { outbox: None, ..request.link.clone() };
    let own = Request::new(&request.server, request.envelope.clone(), link)
        .map_err(|_| RpcError::internal("The request changed."))?;
    if let Some(info) = info {
        own.item.get_or_init(|| info.clone());
    }
    Ok(own)
}

/// Runs a function that has `request` to itself.
pub(super) async fn run_as<T>(
    request: &Arc<Request>,
    function: impl FnOnce(Ctx) -> BoxFuture<Result<T>>,
) -> Result<T, RpcError> {
    start(request, function).await?.map_err(|error| rpc_error(request, Report::of(&error)))
}

/// The outer error says that there was no room to run it.
pub(super) async fn start<T>(
    request: &Arc<Request>,
    function: impl FnOnce(Ctx) -> BoxFuture<Result<T>>,
) -> Result<Result<T>, RpcError> {
    let server = &request.server;
    let _admitted = server.admission().admit_call(request.holder())?;
    // Only calls, reads and gets may ask questions.
    request.conversation().end();
    let mut handler = Handler::new(request, function);
    Ok(handler.run(TimeLimit::of_call(server.limits().call_timeout)).await)
}

/// Fails if a parameter of the item's own function, such as `_: Admin`, would refuse the caller.
pub(super) async fn pass_guards(
    request: &Request,
    info: &Arc<ItemInfo>,
) -> Result<Result<()>, RpcError> {
    for guard in &info.item().signature.guards {
        match start(&request_for(request, Some(info))?, &**guard).await? {
            // It asks a question, which only a call can.
            Err(error) if error.downcast_ref::<AskError>().is_some() => {}
            Err(refusal) => return Ok(Err(refusal)),
            Ok(()) => {}
        }
    }
    Ok(Ok(()))
}
