//! How a client learns about the server, and sets up its session.

use serde_json::{Value, json};

use super::capabilities;
use super::request::{Request, log_level};
use crate::wire::reply::{Cache, Reply, ResultType, RpcError};
use crate::{ClientInfo, Revision};

fn introduction(request: &Request, revision: Revision, mut result: Value) -> Value {
    result["capabilities"] = capabilities::declare(&request.server, revision);
    if let Some(instructions) = &request.server.0.settings.instructions {
        result["instructions"] = instructions.as_str().into();
    }
    result
}

pub async fn initialize(request: &Request) -> Result<Reply, RpcError> {
    let (server, params) = (&request.server.0, request.message.params()?);
    let revision = Revision::negotiate(params["protocolVersion"].as_str().unwrap_or_default());
    let client = ClientInfo::new(&params["clientInfo"], params["capabilities"].clone());
    request.session()?.initialize(&server.shared, revision, client).await?;
    let result = json!({"protocolVersion": revision.as_str(), "serverInfo": server.settings.info});
    Ok(request.result(&introduction(request, revision, result), ResultType::Complete))
}

pub fn discover(request: &Request) -> Reply {
    let settings = &request.server.0.settings;
    let result = introduction(
        request,
        Revision::LATEST,
        json!({"supportedVersions": Revision::supported()}),
    );
    let cache = Cache { ttl: settings.list_ttl, public: request.link.caller.is_none() };
    // Other results carry only the name and version: an icon can be large.
    request.writer().with(&result).finish(
        Revision::LATEST,
        &settings.info.to_string(),
        ResultType::Cacheable(cache),
        None,
    )
}

pub async fn set_level(request: &Request) -> Result<Reply, RpcError> {
    let level = log_level(&request.message.params()?["level"].to_string())?;
    request.session()?.set_log_level(&request.server.0.shared, level).await?;
    Ok(request.acknowledge())
}
