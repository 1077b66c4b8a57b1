//! Mends what would make a client, or a model's API, refuse a schema and the whole list with it.

use std::collections::HashSet;

use mcpfn_schema::keywords::{list, remove, resolve};
use serde_json::{Map, Value, json};

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const OTHER_NAMES: [(&str, &str); 7] = [
    ("string", "str text"),
    ("integer", "int long int32 int64"),
    ("number", "float double decimal"),
    ("boolean", "bool"),
    ("array", "list tuple"),
    ("object", "dict map"),
    ("null", "none"),
];
const MAPS_OF_SCHEMAS: [&str; 5] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas"];
const LISTS_OF_SCHEMAS: [&str; 4] = ["allOf", "anyOf", "oneOf", "prefixItems"];
const SCHEMAS: &str = "additionalItems additionalProperties unevaluatedItems unevaluatedProperties \
    propertyNames contains if then else not";
const NUMBERS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength \
    maxLength minItems maxItems minProperties maxProperties minContains maxContains";
const LONGEST_PATTERN: usize = 16 << 10;

/// Makes `schema` that of an object, as an input schema must be. It fails for that of anything else.
pub(crate) fn mend_input(schema: &mut Value) -> bool {
    if !schema.is_object() {
        *schema = json!({});
    }
    mend(schema);
    let names = list(schema, "type").iter().chain(schema.get("type").filter(|one| one.is_string()));
    let names: Vec<_> = names.collect();
    if !names.is_empty() && !names.iter().any(|name| *name == "object") {
        return false;
    }
    schema["type"] = "object".into();
    // Version 1 of the TypeScript client takes only objects here.
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(Map::values_mut) {
        if let Some(takes_anything) = property.as_bool() {
            *property = if takes_anything { json!({}) } else { json!({"not": {}}) };
        }
    }
    true
}

/// The same for an output schema. Clients compile those, so one that they could not is of no use.
pub(crate) fn mend_output(schema: &mut Value) -> bool {
    if schema["type"] != "object" || !mend_input(schema) {
        return false;
    }
    let root = schema.clone();
    let mut is_sound = true;
    each_schema(schema, &mut |node| {
        let keys = node.get("patternProperties").and_then(Value::as_object);
        let keys = keys.into_iter().flat_map(Map::keys).map(String::as_str);
        is_sound &= keys.chain(node.get("pattern").and_then(Value::as_str)).all(is_pattern);
        let reference = node.get("$ref").and_then(Value::as_str);
        is_sound &= reference.is_none_or(|reference| leads_to_schema(&root, reference));
        // A client keeps all of its schemas by these, and those of two upstreams may be the same.
        node.shift_remove("$id");
        node.shift_remove("id");
    });
    is_sound
}

/// A chain of references that never reaches a schema makes a validator run out of stack.
fn leads_to_schema(root: &Value, reference: &str) -> bool {
    let next = |target: &&Value| resolve(root, target["$ref"].as_str()?);
    let mut chain = std::iter::successors(resolve(root, reference), next).take(32);
    chain.any(|target| target.is_boolean() || (target.is_object() && target.get("$ref").is_none()))
}

fn is_pattern(pattern: &str) -> bool {
    pattern.len() <= LONGEST_PATTERN && regress::Regex::with_flags(pattern, "u").is_ok()
}

fn mend(schema: &mut Value) {
    each_schema(schema, &mut |node| {
        move_required_flags(node);
        for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")]
        {
            // In draft 4 it is a flag on the bound.
            if node.get(exclusive) == Some(&Value::Bool(true))
                && let Some(limit) = node.shift_remove(bound)
            {
                node.insert(exclusive.to_owned(), limit);
            }
        }
        node.retain(|keyword, value| mend_keyword(keyword, value));
        if !node.contains_key("type") {
            node.shift_remove("nullable");
        }
    });
}

/// In draft 3, a property says that it is required.
fn move_required_flags(node: &mut Map<String, Value>) {
    let properties = node.get_mut("properties").and_then(Value::as_object_mut);
    let flagged = properties.into_iter().flatten().filter(|(_, one)| one["required"] == true);
    let names = flagged.map(|(name, property)| {
        remove(property, "required");
        Value::from(name.as_str())
    });
    let names: Vec<_> = names.collect();
    if !names.is_empty() {
        let earlier = node.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
        node.insert("required".to_owned(), [earlier, names].concat().into());
    }
}

/// Returns whether the keyword can stay.
fn mend_keyword(keyword: &str, value: &mut Value) -> bool {
    let is_among = |names: &str| names.split_whitespace().any(|name| name == keyword);
    match (keyword, value) {
        ("type", Value::Array(names)) => {
            let are_known = names.iter_mut().all(mend_type);
            without_repeats(names);
            are_known && !names.is_empty()
        }
        ("type", name) => mend_type(name),
        ("required", Value::Array(names)) => {
            names.retain(Value::is_string);
            without_repeats(names);
            true
        }
        ("enum", Value::Array(values)) => !values.is_empty(),
        ("required" | "enum", _) => false,
        ("title" | "description" | "pattern" | "format" | "$ref" | "$schema" | "$id", value) => {
            value.is_string()
        }
        ("uniqueItems" | "nullable", value) => value.is_boolean(),
        (_, Value::Object(all)) if MAPS_OF_SCHEMAS.contains(&keyword) => {
            all.values_mut().for_each(make_schema);
            true
        }
        (_, Value::Array(all)) if LISTS_OF_SCHEMAS.contains(&keyword) || keyword == "items" => {
            all.iter_mut().for_each(make_schema);
            !all.is_empty()
        }
        _ if MAPS_OF_SCHEMAS.contains(&keyword) || LISTS_OF_SCHEMAS.contains(&keyword) => false,
        ("items", value) => {
            make_schema(value);
            true
        }
        (_, value) if is_among(SCHEMAS) => value.is_object() || value.is_boolean(),
        (_, value) if is_among(NUMBERS) => value.is_number(),
        _ => true,
    }
}

fn mend_type(name: &mut Value) -> bool {
    let written = name.as_str().unwrap_or_default().to_lowercase();
    let meant = OTHER_NAMES.iter().find(|(_, others)| others.split(' ').any(|one| one == written));
    let meant = meant.map_or(written.as_str(), |(meant, _)| meant);
    *name = meant.into();
    TYPES.contains(&meant)
}

/// A type's name may stand where its schema should.
fn make_schema(value: &mut Value) {
    if value.is_string() {
        *value = json!({"type": value.take()});
    } else if !value.is_object() && !value.is_boolean() {
        *value = json!({});
    }
}

fn without_repeats(names: &mut Vec<Value>) {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
}

/// Visits a schema, and then those inside it, in any draft.
fn each_schema(schema: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    let Value::Object(node) = schema else { return };
    visit(node);
    for (keyword, value) in node {
        let keyword = keyword.as_str();
        match value {
            Value::Object(all) if MAPS_OF_SCHEMAS.contains(&keyword) => {
                all.values_mut().for_each(|inner| each_schema(inner, visit));
            }
            Value::Array(all) if LISTS_OF_SCHEMAS.contains(&keyword) || keyword == "items" => {
                all.iter_mut().for_each(|inner| each_schema(inner, visit));
            }
            _ if keyword == "items" || SCHEMAS.split_whitespace().any(|name| name == keyword) => {
                each_schema(value, visit);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn any_json(random: &mut Rng, depth: u32) -> Value {
        let keywords = [
            "type",
            "properties",
            "required",
            "items",
            "anyOf",
            "enum",
            "$ref",
            "minimum",
            "exclusiveMinimum",
            "pattern",
            "not",
            "nullable",
            "a",
        ];
        match random.u32(..if depth == 0 { 2 } else { 6 }) {
            0 => random.choice([json!(null), json!(true), json!(false), json!(1)]).unwrap(),
            1 => random.choice(["object", "int", "#", "#/not", "(", "a"]).unwrap().into(),
            2 => (0..random.u32(..3)).map(|_| any_json(random, depth - 1)).collect(),
            _ => (0..random.u32(..5))
                .map(|_| (random.choice(keywords).unwrap(), any_json(random, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn any_json_is_mended_once_and_for_all() {
        let mut random = Rng::with_seed(9);
        for _ in 0..10_000 {
            let mut schema = any_json(&mut random, 4);
            mend_output(&mut schema.clone());
            if mend_input(&mut schema) {
                let mut again = schema.clone();
                assert!(
                    mend_input(&mut again) && again == schema && schema["type"] == "object",
                    "{schema}"
                );
            }
        }
    }
}
