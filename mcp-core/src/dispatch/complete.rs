//! `completion/complete`.

use serde_json::json;

use super::invoke::{authorize, named};
use super::lists::is_visible;
use super::request::Request;
use super::run;
use crate::Kind;
use crate::wire::json::excerpt;
use crate::wire::reply::{Reply, ResultType, RpcError};

/// The specification's limit.
const MOST_VALUES: usize = 100;

pub async fn complete(request: &Request) -> Result<Reply, RpcError> {
    let params = request.message.params()?;
    let text = |parent: &str, key: &str| {
        params[parent][key].as_str().ok_or_else(|| {
            RpcError::invalid_params(format!("`params.{parent}.{key}` must be a string."))
        })
    };
    let entry = match text("ref", "type")? {
        "ref/prompt" => named(request, Kind::Prompt, text("ref", "name")?)?,
        "ref/resource" => {
            let (uri, catalog) = (text("ref", "uri")?, request.server.catalog());
            let entry = catalog
                .templates
                .get(uri)
                .or(catalog.resources.get(uri))
                .filter(|entry| is_visible(request, entry));
            entry.cloned().ok_or_else(|| {
                RpcError::invalid_params(format!("Unknown resource template: `{}`.", excerpt(uri)))
            })?
        }
        _ => {
            return Err(RpcError::invalid_params(
                "`params.ref.type` must be `ref/prompt` or `ref/resource`.",
            ));
        }
    };
    authorize(request, &entry)?;
    let (argument, typed) = (text("argument", "name")?, text("argument", "value")?);
    let mut values =
        match entry.prepared.item.signature.completers.iter().find(|(name, _)| name == argument) {
            Some((_, completer)) => run::callback(request, &entry, completer).await?,
            None => crate::handler::callback::matching(
                typed,
                entry.choices(argument).unwrap_or_default(),
            ),
        };
    let total = values.len();
    values.truncate(MOST_VALUES);
    let completion = json!({"values": values, "total": total, "hasMore": total > MOST_VALUES});
    Ok(request.result(&json!({"completion": completion}), ResultType::Complete))
}
