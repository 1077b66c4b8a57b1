//! What the builder has said about a server, and the server keeps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_schema::style::SchemaStyle;
use mcpfn_wire::kind::Kind;
use mcpfn_wire::response::RpcResponse;
use serde_json::{Map, Value};

use super::ctx::Ctx;
use super::events::Courier;
use super::item_info::ItemInfo;
use super::middleware::Middleware;
use super::observer::Observer;
use super::request::Request;
use super::signature::Function;
use super::source::Source;
use super::state::{StateSlot, StateType};
use super::transform::Transform;
use crate::base::BoxFuture;
use crate::base::caller::Caller;
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::rate_limit::RateLimit;

/// Says whether an item is served.
pub(crate) type Filter = Box<dyn Fn(&ItemInfo) -> bool + Send + Sync>;

/// Says whether a caller may know of an item.
pub(crate) type Visibility = Box<dyn Fn(&ItemInfo, Option<&Caller>) -> bool + Send + Sync>;

/// Sees the definitions in one page of a list, and returns those to send.
pub(crate) type ListHook =
    Box<dyn Fn(Ctx, Kind, Vec<Value>) -> BoxFuture<Result<Vec<Value>>> + Send + Sync>;

/// Cuts the result in a response down to its first page, and keeps the rest.
pub(crate) type Pager =
    Box<dyn Fn(Arc<Request>, RpcResponse) -> BoxFuture<RpcResponse> + Send + Sync>;

/// The part of a `Plan` that a running server keeps.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Settings {
    /// The specification's `Implementation`: name, version and so on.
    pub info: Value,
    pub instructions: Option<String>,
    /// What is declared under the capabilities `extensions` and `experimental`.
    pub extensions: Map<String, Value>,
    pub experimental: Map<String, Value>,
    /// The server's own JSON-RPC methods, by name.
    pub methods: Vec<(String, Function<Value>)>,
    pub(crate) states: Vec<StateSlot>,
    /// By the name that its tool would otherwise have.
    pub transforms: BTreeMap<String, Transform>,
    pub courier: Option<Arc<dyn Courier>>,
    pub observers: Vec<Arc<dyn Observer>>,
    pub filters: Vec<Filter>,
    pub visibility: Vec<Visibility>,
    pub list_hooks: Vec<ListHook>,
    pub middleware: Vec<Middleware>,
    /// Some of that is the user's own, and may refuse one caller what it gives another.
    pub has_own_middleware: bool,
    /// What serves the items of its own upstreams.
    pub own_source: Option<Arc<dyn Source>>,
    /// Once it is built, that and those of the servers that it mounts.
    pub(crate) sources: Vec<Arc<dyn Source>>,
    /// With tool search, the tools that are still listed.
    pub(crate) pinned_tools: Option<Vec<String>>,
    pub(crate) pins_checked: std::sync::OnceLock<()>,
    pub(crate) pager: Option<Pager>,
    pub completion_rates: Vec<RateLimit>,
    pub limits: Limits,
    pub schema_style: SchemaStyle,
    pub strict_arguments: bool,
    pub ignored_arguments: Vec<String>,
    pub list_ttl: Duration,
    pub dynamic: bool,
    pub show_errors: bool,
    pub hide_forbidden: bool,
    /// Callers may see different items, of this server or of one that it mounts.
    pub(crate) varies_by_caller: bool,
}

impl Settings {
    pub(crate) fn name(&self) -> &str {
        self.info["name"].as_str().unwrap_or_default()
    }

    pub(crate) fn method(&self, name: &str) -> Option<&Function<Value>> {
        self.methods.iter().find(|(own, _)| own == name).map(|(_, function)| function)
    }

    /// The key of an item once it has been transformed.
    pub(crate) fn served_name(&self, kind: Kind, key: String) -> String {
        let transform = self.transforms.get(&key).filter(|_| kind == Kind::Tool);
        transform.and_then(|transform| transform.name.clone()).unwrap_or(key)
    }

    /// Undoes `page_results`.
    pub fn give_whole_results(&mut self) {
        self.pager = None;
    }

    /// There is one state of each type: the last.
    pub fn set_state(&mut self, slot: StateSlot) {
        self.states.retain(|earlier| earlier.type_id != slot.type_id);
        self.states.push(slot);
    }

    /// That of the very type, or else of an `Arc` of it.
    pub(crate) fn state(&self, wanted: StateType) -> Option<&StateSlot> {
        let find = |type_id| self.states.iter().find(|slot| slot.type_id == type_id);
        find(wanted.id).or_else(|| find(wanted.id_in_arc))
    }
}
