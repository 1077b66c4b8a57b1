//! Narrows a portable schema to OpenAI's strict mode.

use serde_json::{Value, json};

use crate::keywords::{copy, list, remove, say};
use crate::patch;

pub(crate) fn input(mut portable: Value) -> Value {
    close(&mut portable);
    portable
}

fn rewrite(schema: &mut Value) {
    if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
        return branches.iter_mut().for_each(rewrite);
    }
    match schema["type"].as_str() {
        Some("object") if schema.get("properties").is_some() => close(schema),
        Some("array") => rewrite(&mut schema["items"]),
        // The mode has no open objects. JSON in a string is unpacked as any such argument is.
        Some("object") => {
            let mut packed = json!({"type": "string"});
            copy(schema, &mut packed, "description");
            say(&mut packed, "A JSON object, written as a string.");
            *schema = packed;
        }
        Some(_) => {}
        None => {
            schema["anyOf"] = json!([{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "null"}])
        }
    }
}

/// Requires every property, letting the optional ones be null, and allows no other.
fn close(object: &mut Value) {
    let required = list(object, "required").to_vec();
    let mut names = Vec::new();
    for (name, property) in object["properties"].as_object_mut().into_iter().flatten() {
        rewrite(property);
        names.push(Value::from(name.as_str()));
        if patch::rewrite_for_strict_mode(property) {
            continue;
        }
        // A header must be declared on a plain type.
        if !required.iter().any(|entry| entry == name) && property.get("x-mcp-header").is_some() {
            property["type"] = json!([property["type"], "null"]);
        } else if !required.iter().any(|entry| entry == name) {
            let description = remove(property, "description");
            *property = json!({"anyOf": [property.take(), {"type": "null"}]});
            say(property, description.as_ref().and_then(Value::as_str).unwrap_or_default());
        }
    }
    object["required"] = names.into();
    object["additionalProperties"] = false.into();
}
