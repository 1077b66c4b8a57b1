//! Items that belong to another server, and what puts them in a catalog.
//!
//! Once there, they are found, shown, guarded, mounted and observed as any others are. Their
//! definitions and results stay JSON text, which nothing checks or repairs.

use std::sync::Arc;
use std::time::SystemTime;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::{self, find_member};
use mcpfn_wire::kind::Kind;
use serde_json::Value;

use super::ctx::Ctx;
use super::item::Item;
use super::login::Linkable;
use super::notifier::Notifier;
use super::output::Output;
use crate::base::BoxFuture;
use crate::base::caller::Caller;
use crate::base::error::Result;
use crate::base::share::Share;
use crate::session::subscribers::Following;

/// Keeps some of a server's items up to date, through [`Host`](super::host::Host).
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

    /// What it knows of a name or a URI that is not in the catalog.
    fn unlisted(&self, kind: Kind, key: &str, caller: Option<&Caller>) -> Option<Unlisted>;

    /// What its servers tell a model about using them.
    fn instructions(&self, caller: Option<&Caller>) -> Vec<String>;

    /// The server of this name, if each user links their own account there.
    fn linkable(&self, name: &str) -> Option<Arc<dyn Linkable>>;

    /// How each of its servers is.
    fn health(&self) -> Vec<Health>;

    /// Lets go of what it holds for the session with this id.
    fn session_ended(&self, id: &str);

    /// Lets go of all that it holds.
    fn close(&self) -> BoxFuture<()>;
}

/// How one of a source's servers is. Its texts hold no known secret.
#[allow(missing_docs)]
pub struct Health {
    pub name: String,
    pub state: UpstreamState,
    pub tools: usize,
    pub connections: usize,
    /// It stays once the server is back.
    pub last_error: Option<(SystemTime, String)>,
    /// What is wrong with its items, or with the rules for them.
    pub faults: Vec<String>,
}

/// Whether an upstream can be used.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum UpstreamState {
    Starting,
    Up,
    Down,
    /// Each caller has a connection of their own, and nobody has one now.
    Idle,
}

/// What a name or a URI means, although no list has it.
#[allow(missing_docs)]
pub enum Unlisted {
    /// It is another name for the item of the server `origin` that is found by `key`.
    Alias { key: String, origin: String },
    /// It is this caller's to use, if the server's rules allow.
    Item(Box<Item>),
    /// It cannot be served, for this reason.
    Unavailable(String),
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

    /// Whether `name` is one that it has beside the one in its list.
    fn has_alias(&self, name: &str) -> bool;

    /// What its calls count against, unless that server has the whole of this one to itself.
    fn share(&self) -> Option<&Share>;

    /// Whether that server has a tool of this name, served here or not.
    fn origin_has_tool(&self, name: &str) -> bool;

    /// Its entry in `skills/list` as this caller is shown it, if it is the SKILL.md of a skill.
    fn skill_for(&self, caller: Option<&Caller>) -> Option<&Value>;

    /// Calls, reads or gets it.
    fn invoke(&self, ctx: Ctx) -> BoxFuture<Result<Output>>;

    /// The JSON text of the result of `completion/complete`.
    fn complete(&self, ctx: Ctx) -> BoxFuture<Result<String>>;

    /// Follows the changes of `uri`, which it serves, for the client of `ctx`.
    fn follow(&self, ctx: Ctx, uri: &str) -> BoxFuture<Result<Box<dyn Following>, RpcError>>;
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
        json::each_item(find_member(result, key).unwrap_or_default(), &mut |item| {
            let inside = |raw, key| find_member(raw, key).unwrap_or(raw);
            let block = inside(inside(item, "content"), "resource");
            texts.extend(find_member(block, "text").and_then(json::text).map(String::from));
        });
    }
    texts
}
