//! The messages that `mcpfn dev` writes itself, when no build can, or to say that builds change.

use mcpfn_wire::revision::{negotiate, supported_dates};
use serde_json::{Value, json};

use crate::message::Message;

/// It is the only tool while there is no build to list any.
pub(crate) const STATUS_TOOL: &str = "mcpfn_dev_status";
const STATUS_DESCRIPTION: &str = "This server is being built, or does not build. Call this to wait for it, and to get any errors.";
const KINDS: [&str; 3] = ["tools", "resources", "prompts"];
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
const INTERNAL_ERROR: i32 = -32603;

pub(crate) fn result(request: &Message, mut result: Value) -> Message {
    if !request.params.meta.version.is_null() {
        result["resultType"] = "complete".into();
        if request.method != "tools/call" {
            (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
        }
    }
    json!({"jsonrpc": "2.0", "id": request.id, "result": result}).into()
}

pub(crate) fn text(request: &Message, text: &str, is_error: bool) -> Message {
    result(request, json!({"content": [{"type": "text", "text": text}], "isError": is_error}))
}

/// For a call it is the tool's own error, since hosts show those to the model.
pub(crate) fn failure(request: &Message, why: &str) -> Message {
    if request.method == "tools/call" {
        return text(request, why, true);
    }
    json!({"jsonrpc": "2.0", "id": request.id, "error": {"code": INTERNAL_ERROR, "message": why}})
        .into()
}

/// The member of the result that has the items, if `method` asks for a list.
pub(crate) fn list_key(method: &str) -> Option<&str> {
    match method.strip_suffix("/list")? {
        "resources/templates" => Some("resourceTemplates"),
        key @ ("tools" | "resources" | "prompts" | "events" | "skills") => Some(key),
        _ => None,
    }
}

pub(crate) fn list(request: &Message, key: &str) -> Message {
    let tool = json!({"name": STATUS_TOOL, "description": STATUS_DESCRIPTION, "inputSchema": {"type": "object", "properties": {}}, "annotations": {"readOnlyHint": true}});
    result(request, json!({key: Vec::from_iter((key == "tools").then_some(tool))}))
}

pub(crate) fn handshake(request: &Message, name: &str) -> Message {
    let info = json!({"name": name, "version": "dev"});
    let own = match request.params.protocol_version.as_str() {
        Some(date) => {
            json!({"protocolVersion": negotiate(date).as_str(), "capabilities": {}, "serverInfo": info})
        }
        None => {
            let extensions = json!({mcpfn_wire::client_info::TASKS: {}, mcpfn_wire::extension::EVENTS: {"listChanged": true}});
            json!({"supportedVersions": supported_dates(), "capabilities": {"extensions": extensions}, "_meta": {"io.modelcontextprotocol/serverInfo": info}})
        }
    };
    open_to_change(result(request, own))
}

/// A later build may have what this one lacks, so nothing is ruled out and nothing is cached.
pub(crate) fn open_to_change(response: Message) -> Message {
    let uncached = response.edited(&["result", "ttlMs"], |ttl| *ttl = 0.into());
    uncached.edited(&["result", "capabilities"], |capabilities| {
        let Value::Object(capabilities) = capabilities else { return };
        capabilities.extend(KINDS.map(|kind| (kind.to_owned(), json!({"listChanged": true}))));
        capabilities["resources"]["subscribe"] = true.into();
        capabilities.extend(["logging", "completions"].map(|name| (name.to_owned(), json!({}))));
    })
}

fn lists_asked(listen: Option<&Message>) -> impl Iterator<Item = &'static str> {
    let is_asked = move |kind: &&str| match listen {
        Some(listen) => listen.params.notifications[format!("{kind}ListChanged")] == true,
        None => *kind != "events",
    };
    KINDS.into_iter().chain(["events"]).filter(is_asked)
}

/// `granted` is what a build has granted, or else what was asked for.
pub(crate) fn acknowledgement(listen: &Message, granted: &Value) -> Message {
    let mut granted = granted.as_object().cloned().unwrap_or_default();
    granted
        .extend(lists_asked(Some(listen)).map(|kind| (format!("{kind}ListChanged"), true.into())));
    let params = json!({"notifications": granted, "_meta": {SUBSCRIPTION: listen.id}});
    json!({"jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params}).into()
}

/// For the stream that `listen` opened, or else for a session's.
pub(crate) fn list_changes(listen: Option<&Message>) -> Vec<Message> {
    let params = listen.map_or(json!({}), |listen| json!({"_meta": {SUBSCRIPTION: listen.id}}));
    let change = |kind| {
        json!({"jsonrpc": "2.0", "method": format!("notifications/{kind}/list_changed"), "params": params}).into()
    };
    lists_asked(listen).map(change).collect()
}
