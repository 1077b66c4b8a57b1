//! The repairs themselves: what a value of the wrong type plainly means.

use mcpfn_wire::{json, scan};
use serde_json::Value;

use crate::compile::*;
use crate::number::integer_digits;

/// How deep JSON inside a string may nest.
const MAX_PACKED_DEPTH: usize = 64;

/// Rewrites `raw` as one of the `wanted` types, if there is only one way to read it.
/// Unless `freely`, only as JSON Schema itself allows: `5.0` is an integer.
pub(crate) fn retype(raw: &str, wanted: Types, freely: bool) -> Option<String> {
    match type_of(raw) {
        FRACTION if wanted & INTEGER != 0 => integer_digits(raw),
        _ if !freely => None,
        INTEGER | FRACTION | BOOLEAN if wanted & STRING != 0 => Some(json::quoted(raw)),
        ARRAY if wanted & OBJECT != 0 && json::is_empty_list(raw) => Some("{}".to_owned()),
        STRING => {
            let text = json::text(raw)?;
            let boolean =
                ["true", "false"].into_iter().find(|word| text.trim().eq_ignore_ascii_case(word));
            let inner = scan::whole(boolean.unwrap_or(&text), MAX_PACKED_DEPTH).ok()?;
            match type_of(inner) {
                found if found & wanted != 0 => Some(inner.to_owned()),
                FRACTION if wanted & INTEGER != 0 => integer_digits(inner),
                _ => None,
            }
        }
        _ => None,
    }
}

/// Whether `raw` is a host's way of leaving out an optional property.
pub(crate) fn means_absent(schema: &Compiled, property: &Property, raw: &str) -> bool {
    let Some(node) = property.node.map(|id| &schema[id]).filter(|_| !property.required) else {
        return false;
    };
    match raw {
        "null" => node.types & NULL == 0,
        r#""""# | r#""null""# => !is_text(schema, node, raw),
        _ => false,
    }
}

/// Whether `raw` could be meant as the string it is. An enum, a date or a UUID is not text.
fn is_text(schema: &Compiled, node: &Node, raw: &str) -> bool {
    let is_listed = |value: &Value| value.as_str() == json::text(raw).as_deref();
    match schema.choices(node) {
        Some(choices) => choices.into_iter().any(is_listed),
        None => schema.layers(node).iter().any(|layer| match &layer.values {
            Some(values) => values.iter().any(is_listed),
            None => {
                layer.types & STRING != 0
                    && layer.format.as_deref().is_none_or(|format| format == crate::path::FORMAT)
                    && layer.all_of.is_empty()
                    && layer.unions.is_empty()
            }
        }),
    }
}
