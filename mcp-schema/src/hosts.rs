//! The last touches to a derived schema, for what real clients and model APIs trip on.

use serde_json::{Value, json};

use crate::ecma;
use crate::keywords::{list, remove, required_names, say, visit};
use crate::portable::ANY_VALUE;

/// The largest integer that a JavaScript host passes on unchanged.
const LARGEST_SAFE: f64 = 9_007_199_254_740_991.0;
const BOUNDS: [&str; 6] = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"];
/// What tells about a value, and refuses none.
const NOTES: [&str; 8] =
    ["title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$defs"];

/// Says in words the patterns that a client would misread.
pub fn describe_patterns(schema: &mut Value) {
    visit(schema, &mut |node| {
        if let Some(pattern) = take_pattern(node) {
            say(node, &format!("Matching `{pattern}`."));
        }
        // Without their patterns, these would refuse what they now let through.
        if node.get("not").is_some_and(loses_a_pattern) {
            remove(node, "not");
        }
        if list(node, "oneOf").iter().any(loses_a_pattern) && node.get("anyOf").is_none() {
            node["anyOf"] = remove(node, "oneOf").into();
        }
        if !has_foreign_keys(node) {
            return;
        }
        let Some(Value::Object(patterned)) = remove(node, "patternProperties") else { return };
        remove(node, "additionalProperties");
        remove(node, "unevaluatedProperties");
        for pattern in patterned.keys() {
            say(node, &format!("Keys match `{pattern}`."));
        }
    });
}

/// Whether we can enforce `pattern`, and clients would read it as we do.
pub fn can_publish_pattern(pattern: &str) -> bool {
    ecma::means_the_same(pattern) && regex_lite::Regex::new(pattern).is_ok()
}

fn has_foreign_keys(node: &Value) -> bool {
    let mut keys = node["patternProperties"].as_object().into_iter().flatten();
    keys.any(|(pattern, _)| !ecma::means_the_same(pattern))
}

fn loses_a_pattern(schema: &Value) -> bool {
    let mut loses = false;
    visit(&mut schema.clone(), &mut |node| {
        loses |= take_pattern(node).is_some() || has_foreign_keys(node)
    });
    loses
}

fn take_pattern(node: &mut Value) -> Option<String> {
    let pattern = node["pattern"].as_str().filter(|pattern| !ecma::means_the_same(pattern))?;
    let pattern = pattern.to_owned();
    remove(node, "pattern");
    Some(pattern)
}

/// Takes out of a portable schema what makes a model API refuse the whole request. Its
/// descriptions have the patterns and bounds already.
pub fn drop_refused_keywords(schema: &mut Value) {
    visit(schema, &mut |node| {
        take_pattern(node);
        for bound in BOUNDS {
            if node[bound].as_f64().is_some_and(|limit| limit.abs() > LARGEST_SAFE) {
                remove(node, bound);
            }
        }
        // Without its empty member, the list would forbid a value that is allowed.
        if list(node, "enum").contains(&json!("")) {
            let values: Vec<_> = list(node, "enum").iter().map(Value::to_string).collect();
            say(node, &format!("One of {}.", values.join(", ")));
            remove(node, "enum");
        }
    });
}

/// Says outright where a portable schema takes anything, since hosts read silence in other ways.
pub fn spell_out_open_values(schema: &mut Value) {
    let required = required_names(schema);
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    spell_out(property, required.contains(name));
                }
            }
            ("anyOf", Value::Array(branches)) => {
                branches.iter_mut().for_each(|branch| spell_out(branch, true));
            }
            ("items" | "additionalProperties", inner @ Value::Object(_)) => spell_out(inner, true),
            _ => {}
        }
    }
}

/// `needs_null` is false where leaving the value out does the work of null.
fn spell_out(node: &mut Value, needs_null: bool) {
    let says_nothing_of = |keyword| node.get(keyword).is_none();
    if node["type"] == "object"
        && ["properties", "additionalProperties"].iter().all(says_nothing_of)
    {
        node["additionalProperties"] = json!({"description": ANY_VALUE});
    }
    if !takes_anything(node) {
        return spell_out_open_values(node);
    }
    // The list of types has to end somewhere. There a bound that every value meets keeps the schema
    // from being taken for an empty one.
    let inside = json!({"minLength": 0});
    let mut types = vec![
        json!({"type": "string"}),
        json!({"type": "number"}),
        json!({"type": "boolean"}),
        json!({"type": "array", "items": inside}),
        json!({"type": "object", "additionalProperties": inside}),
    ];
    types.extend(needs_null.then(|| json!({"type": "null"})));
    node["anyOf"] = types.into();
}

fn takes_anything(node: &Value) -> bool {
    node.as_object().is_some_and(|node| node.keys().all(|keyword| NOTES.contains(&&**keyword)))
}

/// Rewrites an output schema so that each part has one type. It refuses no more than it did.
pub fn output(schema: &mut Value) {
    describe_patterns(schema);
    visit(schema, &mut |node| {
        if takes_anything(node) {
            node["type"] = json!(["string", "number", "boolean", "array", "object", "null"]);
        }
        if node["type"].is_array() {
            split_types(node);
        }
    });
}

/// Makes a branch of each type in the list.
fn split_types(node: &mut Value) {
    let Some(Value::Array(types)) = remove(node, "type") else { return };
    let Value::Object(keywords) = node.take() else { return };
    let (notes, rules): (Vec<_>, Vec<_>) =
        keywords.into_iter().partition(|(keyword, _)| NOTES.contains(&&**keyword));
    let branch = |name: Value| {
        let mut branch = json!({"type": name});
        for (keyword, value) in rules.iter().filter(|_| name != "null") {
            branch[keyword] = value.clone();
        }
        if let Some(Value::Array(values)) = branch.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        branch
    };
    *node = notes.into_iter().collect();
    node["anyOf"] = types.into_iter().map(branch).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losing_a_pattern_refuses_nothing_new() {
        let mut schema =
            json!({"oneOf": [{"pattern": "a."}, {"pattern": "b"}], "not": {"pattern": "c."}});
        describe_patterns(&mut schema);
        assert_eq!(schema, json!({"anyOf": [{"description": "Matching `a.`."}, {"pattern": "b"}]}));
    }
}
