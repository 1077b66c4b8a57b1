//! Turns a call of `call_tool` into a call of the tool that it names.
//!
//! It happens before anything runs, so that tool gets the scopes, middleware, questions, progress
//! and tasks that a direct call would.

use std::collections::HashSet;
use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::json;
use mcpfn_wire::kind::Kind;

use super::intake::{as_object, weigh_members};
use crate::model::item::Role;
use crate::model::item_info::ItemInfo;
use crate::model::request::Request;
use crate::model::resolve;

pub(crate) struct Target {
    info: Arc<ItemInfo>,
    /// A JSON object.
    pub arguments: String,
}

/// The tool that is to run when `named` is called.
pub(crate) fn through(request: &Request, named: Arc<ItemInfo>) -> Result<Arc<ItemInfo>, RpcError> {
    let Role::Forwarder { is_read_only } = named.item().role else { return Ok(named) };
    weigh_members(request)?;
    let outcome = target(request, is_read_only);
    if outcome.is_err() && !request.server.settings().observers.is_empty() {
        let name = json::find_member(request.arguments(), "name").and_then(json::text);
        request.attempted.get_or_init(|| name.unwrap_or_default().trim().into());
    }
    match outcome {
        Ok(Target { info, arguments }) => {
            request.variables.get_or_init(|| arguments);
            Ok(info)
        }
        // The client can step up from this one. Any other is the model's to read, as a tool's error.
        Err(error) if error.is_forbidden() => Err(error),
        Err(_) => Ok(named),
    }
}

pub(crate) fn target(request: &Request, must_be_read_only: bool) -> Result<Target, RpcError> {
    let outer = as_object(request, request.arguments()).unwrap_or_default();
    let mut members = json::members(&outer).unwrap_or_default();
    let mut take = |wanted: &str| {
        let index = members.iter().position(|(key, _)| key == wanted)?;
        Some(members.remove(index).1)
    };
    let name = take("name").and_then(json::text).unwrap_or_default();
    let arguments = match take("arguments") {
        Some(raw) if raw != "null" => as_object(request, raw),
        _ => Some("{}".to_owned()),
    };
    // Models also put arguments beside the name.
    let arguments = arguments.and_then(|inner| {
        if members.is_empty() {
            return Some(inner);
        }
        let mut all = json::members(&inner)?;
        let given: HashSet<_> = all.iter().map(|(key, _)| key).collect();
        members.retain(|(key, _)| !given.contains(key));
        all.extend(members);
        Some(json::object(all))
    });
    let arguments =
        arguments.ok_or_else(|| RpcError::invalid_params("`arguments` must be an object."))?;
    let info = resolve::named(request, Kind::Tool, name.trim())?;
    if matches!(info.item().role, Role::Forwarder { .. }) {
        return Err(RpcError::invalid_params(format!("Call `{}` directly.", info.name())));
    } else if info.is_app_only() {
        return Err(RpcError::invalid_params(format!("`{}` is only for pages.", info.name())));
    } else if must_be_read_only && !info.is_read_only() {
        let why = format!("`{}` is not read-only. Use `call_tool` for it.", info.name());
        return Err(RpcError::invalid_params(why));
    }
    Ok(Target { info, arguments })
}
