//! `completion/complete`.

use mcpfn_wire::error::RpcError;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::response::{ResultType, RpcResponse};
use mcpfn_wire::weight::Prices;
use serde_json::json;

use super::{callback, render_foreign};
use crate::base::report::Report;
use crate::handler::callback::matching;
use crate::model::hiding::rpc_error;
use crate::model::output::Output;
use crate::model::request::Request;
use crate::model::resolve;

/// The specification's limit.
const MAX_VALUES: usize = 100;

pub(super) async fn complete(request: &Request) -> Result<RpcResponse, RpcError> {
    let params = request.envelope.params()?;
    request.make_room_to_parse("`params`", Prices::TREE.of(&params.to_string()))?;
    let text = |parent: &str, key: &str| {
        params[parent][key].as_str().ok_or_else(|| {
            RpcError::invalid_params(format!("`params.{parent}.{key}` must be a string."))
        })
    };
    let info = match text("ref", "type")? {
        "ref/prompt" => resolve::named(request, Kind::Prompt, text("ref", "name")?)?,
        "ref/resource" => resolve::template(request, text("ref", "uri")?)?,
        _ => {
            let why = "`params.ref.type` must be `ref/prompt` or `ref/resource`.";
            return Err(RpcError::invalid_params(why));
        }
    };
    for server in std::iter::once(&request.server).chain(info.mounts()) {
        for rate in &server.settings().completion_rates {
            rate.spend(request.subject()).map_err(|over| RpcError::internal(over.to_string()))?;
        }
    }
    if let Some(item) = info.foreign() {
        let _within_share = request.admit_to_upstream(&info)?;
        let result = callback::run(request, Some(&info), |ctx| item.complete(ctx)).await?;
        return render_foreign::render(request, &result, &Output::default(), request.writer());
    }
    let argument = text("argument", "name")?;
    let typed = text("argument", "value")?;
    let completer = info.item().signature.completers.iter().find(|(name, _)| name == argument);
    let mut values = match completer {
        Some((_, completer)) => {
            let passed = callback::pass_guards(request, &info).await?;
            passed.map_err(|refusal| rpc_error(request, Report::of(&refusal)))?;
            callback::run(request, Some(&info), &**completer).await?
        }
        None => matching(typed, info.choices(argument).unwrap_or_default()),
    };
    let total = values.len();
    values.truncate(MAX_VALUES);
    let completion = json!({"values": values, "total": total, "hasMore": total > MAX_VALUES});
    Ok(request.result(&json!({"completion": completion}), ResultType::Complete))
}
