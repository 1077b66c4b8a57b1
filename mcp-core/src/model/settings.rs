//! What the builder has said about a server, and the server keeps.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::item_info::ItemInfo;
use super::middleware::Middleware;
use super::signature::Function;
use crate::base::limits::Limits;
use crate::schema::SchemaStyle;

/// Says whether an item is served.
pub type Filter = Box<dyn Fn(&ItemInfo) -> bool + Send + Sync>;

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
    pub states: Vec<(TypeId, Arc<dyn Any + Send + Sync>)>,
    pub filters: Vec<Filter>,
    pub middleware: Vec<Middleware>,
    pub limits: Limits,
    pub schema_style: SchemaStyle,
    pub strict_arguments: bool,
    pub list_ttl: Duration,
    pub dynamic: bool,
    pub mask_errors: bool,
    pub hide_forbidden: bool,
}

impl Settings {
    pub(crate) fn name(&self) -> &str {
        self.info["name"].as_str().unwrap_or_default()
    }

    pub(crate) fn method(&self, name: &str) -> Option<&Function<Value>> {
        self.methods.iter().find(|(own, _)| own == name).map(|(_, function)| function)
    }

    /// The last value of this type that was given.
    pub(crate) fn state(&self, type_id: TypeId) -> Option<&Arc<dyn Any + Send + Sync>> {
        self.states.iter().rfind(|(id, _)| *id == type_id).map(|(_, value)| value)
    }
}
