//! Makes a transform's changes to a tool's definition.

use mcpfn_schema::compile::Compiled;
use mcpfn_schema::conform::Rules;
use mcpfn_schema::fault::suggestion;
use mcpfn_wire::json::{self, excerpt};
use serde_json::{Value, json};

use super::transform::Transform;

/// They never quote a value, which may be a secret.
pub(super) fn faults(transform: &Transform, schema: &Value) -> Vec<String> {
    let values = || transform.fixed.iter().chain(&transform.defaults);
    let mut faults = Vec::new();
    for name in values().map(|(name, _)| name).chain(transform.descriptions.keys()) {
        if schema["properties"].get(name).is_none() {
            let known = schema["properties"].as_object().into_iter().flatten();
            let advice = suggestion(name, known.map(|(name, _)| name.as_str()));
            faults.push(format!("it has no argument `{}`.{advice}", excerpt(name)));
        }
    }
    let mut alone = schema.clone();
    alone.as_object_mut().map(|alone| alone.remove("required"));
    // Where the checker cannot read a schema, the tool itself still checks.
    if let Some(compiled) = values().next().and_then(|_| Compiled::new(&alone).ok()) {
        for (name, value) in values() {
            if compiled.conform(&json!({name: value}).to_string(), Rules::EXACT).1.covers(name) {
                faults.push(format!("the value for `{}` does not fit its schema.", excerpt(name)));
            }
        }
    }
    faults
}

pub(super) fn schema(transform: &Transform, mut schema: Value) -> Value {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !transform.fixed.contains_key(name));
        for (keyword, values) in
            [("description", &transform.descriptions), ("default", &transform.defaults)]
        {
            for (name, value) in values {
                match properties.get_mut(name) {
                    Some(Value::Object(property)) => {
                        drop(property.insert(keyword.to_owned(), value.clone()))
                    }
                    Some(anything) => *anything = json!({keyword: value}),
                    None => {}
                }
            }
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        let is_given = |name: &str| {
            transform.fixed.contains_key(name) || transform.defaults.contains_key(name)
        };
        required.retain(|name| !name.as_str().is_some_and(is_given));
    }
    schema
}

/// All but the name and the schema. `definition` is an object.
pub(super) fn wording(transform: &Transform, definition: &mut Value) {
    for (key, text) in &transform.texts {
        definition[key] = text.clone();
    }
    for (key, hint) in &transform.hints {
        if !definition["annotations"].is_object() {
            definition["annotations"] = json!({});
        }
        definition["annotations"][key] = hint.clone();
    }
}

/// The JSON text of another server's definition. What is not changed stays as it was written.
pub(super) fn foreign(transform: &Transform, definition: &str) -> String {
    let mut members = json::members(definition).unwrap_or_default();
    let tree =
        |key| json::find_member(definition, key).and_then(|raw| json::decode::<Value>(raw).ok());
    let mut changed = json!({});
    if !transform.hints.is_empty() {
        changed["annotations"] = tree("annotations").unwrap_or_default();
    }
    if transform.changes_arguments() || !transform.descriptions.is_empty() {
        changed["inputSchema"] =
            schema(transform, tree("inputSchema").unwrap_or_else(|| json!({"type": "object"})));
    }
    wording(transform, &mut changed);
    members.retain(|(key, _)| changed.get(&**key).is_none());
    let kept = members.iter().map(|(key, raw)| (&**key, (*raw).to_owned()));
    let changed = changed.as_object().into_iter().flatten();
    json::object(kept.chain(changed.map(|(key, value)| (key.as_str(), value.to_string()))))
}
