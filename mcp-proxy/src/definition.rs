//! Reads the JSON text of an upstream's definitions.

use mcpfn_wire::extension::page_in;
use mcpfn_wire::json::{self, find_member};
use serde_json::Value;

pub(crate) fn text_of(definition: &str, field: &str) -> Option<String> {
    json::text(find_member(definition, field)?).map(String::from)
}

/// The URI of the page that a tool names.
pub(crate) fn page_of(tool: &str) -> Option<String> {
    let meta: Value = find_member(tool, "_meta")?.parse().ok()?;
    page_in(&meta).map(String::from)
}
