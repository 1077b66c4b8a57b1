//! Runs the user's functions that are not items: those for `complete` and `list`, and methods.

use std::sync::Arc;

use mcpfn_wire::error::RpcError;

use crate::base::BoxFuture;
use crate::base::error::Result;
use crate::handler::run::{Handler, TimeLimit};
use crate::model::ctx::Ctx;
use crate::model::item_info::ItemInfo;
use crate::model::link::Link;
use crate::model::masking::rpc_error;
use crate::model::request::Request;

/// Runs a function that has a part in answering `request`, on behalf of `info`.
///
/// Each gets a request of its own, since one `resources/list` may run several, from different
/// mounted servers.
pub async fn run<T>(
    request: &Request,
    info: Option<&Arc<ItemInfo>>,
    function: impl FnOnce(Ctx) -> BoxFuture<Result<T>>,
) -> Result<T, RpcError> {
    let link = Link { outbox: None, ..request.link.clone() };
    let own = Request::new(&request.server, request.envelope.clone(), link)
        .map_err(|_| RpcError::internal("The request changed."))?;
    if let Some(info) = info {
        own.item.get_or_init(|| info.clone());
    }
    run_as(&own, function).await
}

/// Runs a function that has `request` to itself.
pub async fn run_as<T>(
    request: &Arc<Request>,
    function: impl FnOnce(Ctx) -> BoxFuture<Result<T>>,
) -> Result<T, RpcError> {
    let server = &request.server;
    let _admitted = server.admission().admit_call(request.holder())?;
    // Only calls, reads and gets may ask questions.
    request.conversation().end();
    let mut handler = Handler::new(request, function);
    let outcome = handler.run(TimeLimit::of_call(server.limits().call_timeout)).await;
    outcome.map_err(|error| rpc_error(request, &error))
}
