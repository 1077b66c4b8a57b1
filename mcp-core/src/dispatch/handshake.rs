//! How a client learns about the server, and sets up its session.

use mcpfn_wire::error::RpcError;
use mcpfn_wire::response::{Cache, ResultType, RpcResponse};
use mcpfn_wire::revision::{Revision, negotiate, supported_dates};
use mcpfn_wire::{client_info, log_level};
use serde_json::{Value, json};

use crate::model::request::Request;
use crate::model::server::Runtime;

/// Adds to `result` what both `initialize` and `server/discover` say.
fn introduce(request: &Request, revision: Revision, result: &mut Value) {
    let server = &request.server;
    result["capabilities"] = json!(server.capabilities().declare(server.settings(), revision));
    let settings = server.settings();
    let of_upstreams =
        settings.own_source.iter().flat_map(|one| one.instructions(request.caller()));
    let all: Vec<_> = settings.instructions.iter().cloned().chain(of_upstreams).collect();
    if !all.is_empty() {
        result["instructions"] = all.join("\n\n").into();
    }
}

pub(super) async fn initialize(request: &Request) -> Result<RpcResponse, RpcError> {
    let server = &request.server;
    let params = request.envelope.params()?;
    let revision = negotiate(params["protocolVersion"].as_str().unwrap_or_default());
    let client = client_info::from_parts(&params["clientInfo"], params["capabilities"].clone());
    server.sessions().initialize(request.session()?, revision, client).await?;
    let mut result =
        json!({"protocolVersion": revision.as_str(), "serverInfo": server.settings().info});
    introduce(request, revision, &mut result);
    Ok(request.result(&result, ResultType::Complete))
}

pub(super) fn discover(request: &Request) -> RpcResponse {
    let settings = request.server.settings();
    let mut result = json!({"supportedVersions": supported_dates()});
    introduce(request, Revision::LATEST, &mut result);
    let cache = Cache { ttl: settings.list_ttl, public: request.caller().is_none() };
    // Other results carry only the name and version: an icon can be large.
    let info = settings.info.to_string();
    request.writer().with(&result).finish(
        Revision::LATEST,
        &info,
        ResultType::Cacheable(cache),
        None,
    )
}

pub(super) async fn set_level(request: &Request) -> Result<RpcResponse, RpcError> {
    let level = log_level::parse(&request.envelope.params()?["level"].to_string())?;
    request.server.sessions().set_log_level(request.session()?, level).await?;
    Ok(request.acknowledge())
}
