//! Runs the function that an item names with `complete = f` or `list = f`.

use std::sync::Arc;

use mcpfn_wire::error::RpcError;

use super::render;
use crate::handler::run::{Handler, TimeLimit};
use crate::model::item_info::ItemInfo;
use crate::model::link::Link;
use crate::model::request::Request;
use crate::model::signature::Function;

/// Each gets a request of its own, since one `resources/list` may run several, from different
/// mounted servers.
pub async fn run<T>(
    request: &Request,
    info: &Arc<ItemInfo>,
    callback: &Function<T>,
) -> Result<T, RpcError> {
    let server = &request.server;
    let _admitted = server.admission().admit_call()?;
    let link = Link { outbox: None, ..request.link.clone() };
    let own = Request::new(server, request.envelope.clone(), link)
        .map_err(|_| RpcError::internal("The request changed."))?;
    own.item.get_or_init(|| info.clone());
    // Only calls, reads and gets may ask questions.
    own.conversation().end();
    let mut handler = Handler::new(&own, &**callback);
    let outcome = handler.run(TimeLimit::of_call(server.limits().call_timeout)).await;
    outcome.map_err(|error| RpcError::internal(render::message(&own, info, &error)))
}
