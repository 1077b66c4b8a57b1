//! Takes a request to the code that answers it.

pub mod capabilities;
mod complete;
mod handshake;
mod invoke;
pub mod lists;
mod render;
pub mod request;
mod run;
pub mod start;
mod subscribe;
mod task_methods;
mod task_runner;
mod telemetry;

use std::sync::Arc;

use crate::wire::envelope::{Field, Method};
use crate::wire::json::excerpt;
use crate::wire::reply::{METHOD_NOT_FOUND, Reply, RpcError};
use request::Request;

async fn dispatch(request: &Arc<Request>) -> Result<Reply, RpcError> {
    let method = request.method();
    match method {
        _ if !request.revision.has_method(method) => Err(unknown_method(request)),
        Method::CallTool | Method::ReadResource | Method::GetPrompt => {
            invoke::invoke(request).await
        }
        Method::ListTools | Method::ListTemplates | Method::ListPrompts => lists::list(request),
        // The rest are boxed apart, so that the common requests have a small future.
        _ => Box::pin(dispatch_rare(request)).await,
    }
}

async fn dispatch_rare(request: &Arc<Request>) -> Result<Reply, RpcError> {
    match request.method() {
        Method::ListResources => lists::resources(request).await,
        Method::Complete => complete::complete(request).await,
        Method::Initialize => handshake::initialize(request).await,
        Method::Discover => Ok(handshake::discover(request)),
        Method::Ping => Ok(request.acknowledge()),
        Method::SetLevel => handshake::set_level(request).await,
        Method::Subscribe | Method::Unsubscribe => subscribe::subscribe(request).await,
        Method::Listen => subscribe::listen(request).await,
        Method::GetTask | Method::UpdateTask | Method::CancelTask => {
            task_methods::serve(request).await
        }
        _ => Err(unknown_method(request)),
    }
}

fn unknown_method(request: &Request) -> RpcError {
    let name = excerpt(&request.message.text(Field::Method).unwrap_or_default());
    let why = match request.revision.has_method(request.method()) {
        true => format!("Method not found: `{name}`."),
        false => format!("Method not found: revision {} has no `{name}`.", request.revision),
    };
    RpcError::new(METHOD_NOT_FOUND, why).status(request.revision.unknown_method_status())
}
