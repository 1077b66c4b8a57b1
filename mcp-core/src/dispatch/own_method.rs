//! The methods that a server adds to those of the specification.

use std::sync::Arc;

use mcpfn_schema::keywords::remove;
use mcpfn_wire::envelope::Envelope;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::response::{ResultType, RpcResponse};
use serde_json::Value;

use super::callback;
use crate::model::request::Request;
use crate::model::server::Server;
use crate::model::signature::Function;

pub(super) fn find<'a>(server: &'a Server, envelope: &Envelope) -> Option<&'a Function<Value>> {
    server.settings().method(&envelope.text(Field::Method)?)
}

pub(super) async fn serve(
    request: &Arc<Request>,
    method: &Function<Value>,
) -> Result<RpcResponse, RpcError> {
    let mut result = callback::run_as(request, &**method).await?;
    if !result.is_object() && !result.is_null() {
        return Err(RpcError::internal("The result of a method must be a JSON object."));
    }
    // These two are written as the client's revision needs them.
    remove(&mut result, "resultType");
    let meta = remove(&mut result, "_meta").unwrap_or_default();
    let writer = request.writer().with(&result);
    Ok(writer.finish(
        request.revision,
        request.server.identity(),
        ResultType::Complete,
        meta.as_object(),
    ))
}
