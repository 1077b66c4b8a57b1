//! Reads and edits the keywords of one schema.

use std::collections::HashSet;

use serde_json::{Value, json};

/// The target of a reference within the same schema.
pub fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?);
    root.pointer(&pointer.decode_utf8().ok()?)
}

/// Calls `each` on a schema and every schema inside it. Names of properties, and values such as
/// defaults, are not schemas, whatever they look like.
pub fn visit(schema: &mut Value, each: &mut dyn FnMut(&mut Value)) {
    each(schema);
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs", Value::Object(map)) => {
                map.values_mut().for_each(|inner| visit(inner, each));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(list)) => {
                list.iter_mut().for_each(|inner| visit(inner, each));
            }
            ("additionalProperties" | "unevaluatedProperties", Value::Bool(_)) => {}
            (
                "items"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                | "contains"
                | "if"
                | "then"
                | "else"
                | "not",
                inner,
            ) => {
                visit(inner, each);
            }
            _ => {}
        }
    }
}

/// The entries of a keyword that holds a list, such as `anyOf` or `required`.
pub fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}

/// The names under `type`, whether it holds one or several.
pub fn type_names(schema: &Value) -> Vec<&str> {
    list(schema, "type").iter().chain([&schema["type"]]).filter_map(Value::as_str).collect()
}

/// Removes a keyword, keeping the order of the rest.
pub fn remove(schema: &mut Value, keyword: &str) -> Option<Value> {
    schema.as_object_mut()?.shift_remove(keyword)
}

/// Adds a sentence to a schema's description.
pub fn say(schema: &mut Value, sentence: &str) {
    if sentence.is_empty() {
        return;
    }
    match &mut schema["description"] {
        Value::String(held) => {
            held.push_str(if held.ends_with(['.', '!', '?', ':']) { " " } else { ". " });
            held.push_str(sentence);
        }
        other => *other = sentence.into(),
    }
}

/// Adds to a keyword's list the entries that it lacks, making no empty list.
pub fn append(schema: &mut Value, keyword: &str, entries: impl IntoIterator<Item = Value>) {
    let mut entries = entries.into_iter().peekable();
    if entries.peek().is_none() {
        return;
    } else if schema[keyword].is_null() {
        schema[keyword] = json!([]);
    }
    let Some(held) = schema[keyword].as_array_mut() else { return };
    held.extend(entries);
    let mut seen = HashSet::new();
    let is_first: Vec<_> = held.iter().map(|entry| seen.insert(entry)).collect();
    let mut is_first = is_first.into_iter();
    held.retain(|_| is_first.next() == Some(true));
}

/// The names that a schema requires.
pub fn required_names(schema: &Value) -> HashSet<String> {
    list(schema, "required").iter().filter_map(Value::as_str).map(String::from).collect()
}

pub fn copy(from: &Value, to: &mut Value, keyword: &str) {
    if let Some(value) = from.get(keyword) {
        to[keyword] = value.clone();
    }
}
