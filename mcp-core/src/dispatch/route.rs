//! Which function answers which method.

use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::RpcResponse;
use mcpfn_wire::revision::RevisionFeatures;

use super::{
    complete, events, handshake, invoke, lists, own_method, skills, sources, subscribe, tasks,
};
use crate::model::request::Request;
use crate::model::server::Runtime;

pub(super) async fn route(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    let method = request.method();
    if !request.server.sources().is_empty() {
        Box::pin(sources::prepare(request)).await;
    }
    match method {
        _ if !request.revision.has_method(method) => Err(unknown_method(request)),
        Method::CallTool | Method::ReadResource | Method::GetPrompt => {
            invoke::invoke(request).await
        }
        Method::ListTools | Method::ListTemplates | Method::ListPrompts
            if request.server.settings().list_hooks.is_empty() =>
        {
            lists::list(request)
        }
        // The rest are boxed apart, so that the common requests have a small future.
        _ => Box::pin(route_rare(request)).await,
    }
}

async fn route_rare(request: &Arc<Request>) -> Result<RpcResponse, RpcError> {
    match request.method() {
        Method::ListTools | Method::ListTemplates | Method::ListPrompts => {
            lists::list_with_hooks(request).await
        }
        Method::ListResources => lists::resources(request).await,
        Method::Complete => complete::complete(request).await,
        Method::Initialize => handshake::initialize(request).await,
        Method::Discover => Ok(handshake::discover(request)),
        Method::Ping => Ok(request.acknowledge()),
        Method::SetLevel => handshake::set_level(request).await,
        Method::Subscribe | Method::Unsubscribe => subscribe::subscribe(request).await,
        Method::Listen => subscribe::listen(request).await,
        Method::GetTask | Method::UpdateTask | Method::CancelTask => {
            tasks::methods::serve(request).await
        }
        method
            if (method == Method::ListEvents || method.names_event())
                && request.server.capabilities().offers(Kind::Event) =>
        {
            events::methods::serve(request).await
        }
        _ => match own_method::find(&request.server, &request.envelope) {
            Some(method) => own_method::serve(request, method).await,
            None => skills::find(request).ok_or_else(|| unknown_method(request))?(request),
        },
    }
}

fn unknown_method(request: &Request) -> RpcError {
    let name = request.envelope.text(Field::Method).unwrap_or_default();
    RpcError::unknown_method(request.method(), &name, request.revision)
}
