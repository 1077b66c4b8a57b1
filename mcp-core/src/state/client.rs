//! What a client says of itself.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::wire::json;

pub(crate) const TASKS: &str = "io.modelcontextprotocol/tasks";

/// The program at the other end, by its own account. Do not base security on it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClientInfo {
    name: String,
    version: String,
    capabilities: Value,
}

impl ClientInfo {
    pub(crate) fn new(info: &Value, capabilities: Value) -> ClientInfo {
        let field = |key: &str| json::excerpt(info[key].as_str().unwrap_or_default());
        ClientInfo { name: field("name"), version: field("version"), capabilities }
    }

    /// Cuts long capabilities down to those that the runtime reads, so that a session's token
    /// fits in a header.
    pub(crate) fn compact(mut self) -> ClientInfo {
        if self.capabilities.to_string().len() > 1024 {
            let mut kept = json!({});
            for (has, key) in [(self.can_sample(), "sampling"), (self.has_roots(), "roots")] {
                if has {
                    kept[key] = json!({});
                }
            }
            for (has, mode) in [(self.can_ask(), "form"), (self.can_ask_url(), "url")] {
                if has {
                    kept["elicitation"][mode] = json!({});
                }
            }
            self.capabilities = kept;
        }
        self
    }

    /// Its name; empty if it gave none.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its version; empty if it gave none.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Its capabilities, as the specification spells them.
    pub fn capabilities(&self) -> &Value {
        &self.capabilities
    }

    /// Whether `confirm`, `ask` and `ask_schema` work.
    pub fn can_ask(&self) -> bool {
        let modes = &self.capabilities["elicitation"];
        modes.is_object() && (modes["form"].is_object() || !self.can_ask_url())
    }

    /// Whether `ask_url` works.
    pub fn can_ask_url(&self) -> bool {
        self.capabilities["elicitation"]["url"].is_object()
    }

    /// Whether `sample` works.
    pub fn can_sample(&self) -> bool {
        self.capabilities["sampling"].is_object()
    }

    /// Whether `roots` works.
    pub fn has_roots(&self) -> bool {
        self.capabilities["roots"].is_object()
    }

    pub(crate) fn has_tasks(&self) -> bool {
        self.capabilities["extensions"][TASKS].is_object()
    }
}
