//! `Option<Option<T>>`, for a change to a value: absent leaves it, and null clears it.
//!
//! OpenAI's strict mode has no absent values, and sends null for them. There null leaves the value,
//! and an object of our own clears it.

use mcpfn_wire::json;
use schemars::Schema;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::keywords::{remove, say, visit};

/// Marks such a value in a derived schema. It is never published.
pub const CLEARABLE: &str = "x-mcpfn-clearable";
const CLEAR_KEY: &str = "set_to_null";
pub(crate) const MEANING: &str = "Null clears it. Leave it out to keep it as it is.";
pub(crate) const EMPTY_TEXT: &str =
    "empty text could mean to keep it or to clear it; its description says how to do each";

/// Marks a field's or a parameter's schema.
pub fn mark_clearable(schema: &mut Schema) {
    schema.insert(CLEARABLE.to_owned(), true.into());
}

/// Reads a field that is present. serde alone would take its null for the outer `None`.
pub fn deserialize_present<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    T::deserialize(deserializer).map(Some)
}

/// Turns each mark into words.
pub fn describe_marks(schema: &mut Value) {
    visit(schema, &mut |node| {
        if remove(node, CLEARABLE).is_some() {
            say(node, MEANING);
        }
    });
}

/// Turns the mark of a portable `property`, if it has one, into what strict mode can say.
pub fn rewrite_for_strict_mode(property: &mut Value) -> bool {
    if remove(property, CLEARABLE).is_none() {
        return false;
    }
    if let Some(Value::Array(branches)) = property.get_mut("anyOf") {
        branches.push(json!({
            "type": "object",
            "properties": {CLEAR_KEY: {"type": "boolean"}},
            "required": [CLEAR_KEY],
            "additionalProperties": false,
        }));
        say(
            property,
            &format!("Null keeps it as it is. To clear it, send {}.", json!({CLEAR_KEY: true})),
        );
    }
    true
}

/// What a value that was sent in strict mode stands for; `None` is an absent one.
pub fn from_strict_mode(raw: &str) -> Option<&str> {
    match json::members(raw).as_deref() {
        Some([(key, clears)]) if key == CLEAR_KEY => (*clears == "true").then_some("null"),
        _ => (raw != "null").then_some(raw),
    }
}
