//! Items that belong to another server, and what puts them in a catalog.
//!
//! Once there, they are found, shown, guarded, mounted and observed as any others are. Their
//! definitions and results stay JSON text, which nothing checks or repairs.

use mcpfn_wire::json::{self, find_member};
use serde_json::Value;

use super::ctx::Ctx;
use super::notifier::Notifier;
use super::output::Output;
use crate::base::BoxFuture;
use crate::base::caller::Caller;
use crate::base::error::Result;

/// Keeps some of a server's items up to date, with `Server::replace`.
pub trait Source: Send + Sync {
    /// Tells it which server it belongs to.
    fn attach(&self, server: Notifier);

    /// Whether callers may see different items of it.
    fn varies_by_caller(&self) -> bool;

    /// Comes before a list, and before a request for an item that is not known. It waits a few
    /// seconds at most for this caller's items.
    fn prepare(&self, caller: Option<&Caller>) -> BoxFuture<()>;

    /// Waits for all of this caller's items, and fails if some cannot be had.
    fn load(&self, caller: Option<&Caller>) -> BoxFuture<Result<()>>;

    /// Lets go of all that it holds.
    fn close(&self) -> BoxFuture<()>;
}

/// One item of a source's.
pub trait UpstreamItem: Send + Sync {
    /// Its entry in its list, as one line of JSON.
    fn definition(&self) -> &str;

    /// The same as this caller is shown it; `None` if they may not know of it.
    fn definition_for(&self, caller: Option<&Caller>) -> Option<&str>;

    /// The name of the server that it comes from.
    fn origin(&self) -> &str;

    /// What stands before the names of that server's tools here.
    fn tool_prefix(&self) -> String;

    /// Whether that server has a tool of this name, served here or not.
    fn origin_has_tool(&self, name: &str) -> bool;

    /// Its entry in `skills/list` as this caller is shown it, if it is the SKILL.md of a skill.
    fn skill_for(&self, caller: Option<&Caller>) -> Option<&Value>;

    /// Calls, reads or gets it.
    fn invoke(&self, ctx: Ctx) -> BoxFuture<Result<Output>>;

    /// The JSON text of the result of `completion/complete`.
    fn complete(&self, ctx: Ctx) -> BoxFuture<Result<String>>;

    /// Somebody wants to hear of changes to `uri`, which it serves.
    fn subscribe(&self, uri: &str) -> BoxFuture<()>;
}

/// The same definition under another name, and perhaps with no output schema.
pub(super) fn edited(definition: &str, name: &str, keeps_output_schema: bool) -> String {
    let name = json::quoted(name);
    let mut members = json::members(definition).unwrap_or_default();
    members.retain(|(key, _)| keeps_output_schema || key != "outputSchema");
    json::object(members.iter().map(|(key, raw)| (key, if key == "name" { &name } else { *raw })))
}

/// All the text of a foreign result.
pub(super) fn texts(result: &str) -> Vec<String> {
    let mut texts = Vec::new();
    for key in ["content", "contents", "messages"] {
        json::each_item(find_member(result, key)[0].unwrap_or_default(), &mut |item| {
            let inside = |raw, key| find_member(raw, key)[0].unwrap_or(raw);
            let block = inside(inside(item, "content"), "resource");
            texts.extend(find_member(block, "text")[0].and_then(json::text).map(String::from));
        });
    }
    texts
}
