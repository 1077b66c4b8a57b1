//! A session as it is sealed into its id, or stored. These forms are part of format 1.

use mcpfn_wire::client_info::{self, ClientInfo};
use mcpfn_wire::json::quoted;
use mcpfn_wire::revision::Revision;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::session::Facts;

/// Longer capabilities are cut down, so that the token fits in a header.
const MAX_CAPABILITIES_SIZE: usize = 1024;
/// The room that the extensions then have.
const MAX_EXTENSIONS_SIZE: usize = 2048;

#[derive(Serialize, Deserialize)]
pub(super) struct Token {
    pub id: String,
    /// In seconds since 1970.
    pub expires: u64,
    pub handshake: Handshake,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub anchored: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Handshake {
    revision: String,
    client: StoredClient,
}

#[derive(Serialize, Deserialize)]
struct StoredClient {
    name: String,
    version: String,
    capabilities: Value,
}

impl Handshake {
    pub(super) fn of(facts: &Facts) -> Handshake {
        let client = StoredClient {
            name: facts.client.name().to_owned(),
            version: facts.client.version().to_owned(),
            capabilities: compact_capabilities(&facts.client),
        };
        Handshake { revision: facts.revision.map_or("", Revision::as_str).to_owned(), client }
    }

    pub(super) fn restore(self, facts: &mut Facts) {
        let StoredClient { name, version, capabilities } = self.client;
        facts.revision = Revision::parse(&self.revision);
        facts.client = client_info::restore(name, version, capabilities);
    }
}

/// All of the capabilities if they are short, and otherwise the extensions and those that the runtime
/// reads.
fn compact_capabilities(client: &ClientInfo) -> Value {
    if client.capabilities().to_string().len() <= MAX_CAPABILITIES_SIZE {
        return client.capabilities().clone();
    }
    let mut kept = json!({});
    if client.can_sample() {
        kept["sampling"] = json!({});
    }
    if client.has_roots() {
        kept["roots"] = json!({});
    }
    if client.can_ask() {
        kept["elicitation"]["form"] = json!({});
    }
    if client.can_ask_url() {
        kept["elicitation"]["url"] = json!({});
    }
    if let Some(extensions) = client.capabilities()["extensions"].as_object() {
        kept["extensions"] = compact_extensions(extensions).into();
    }
    kept
}

/// Every name that fits, official ones first, and then as many of their settings as do.
fn compact_extensions(extensions: &Map<String, Value>) -> Map<String, Value> {
    let mut all: Vec<_> = extensions
        .iter()
        .map(|(name, settings)| (name, settings, settings.to_string().len()))
        .collect();
    all.sort_by_key(|(name, _, size)| (!name.starts_with("io.modelcontextprotocol/"), *size));
    let mut room = MAX_EXTENSIONS_SIZE;
    let mut fits = |size| {
        let has_room = size <= room;
        if has_room {
            room -= size;
        }
        has_room
    };
    all.retain(|(name, ..)| fits(quoted(name).len() + ":{},".len()));
    let kept = all.into_iter().map(|(name, settings, size)| {
        (name.clone(), if fits(size) { settings.clone() } else { json!({}) })
    });
    kept.collect()
}
