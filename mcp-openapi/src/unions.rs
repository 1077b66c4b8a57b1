//! Tidies the unions of schemas that have been written out.
//!
//! Every union becomes an `anyOf`, since the branches of real `oneOf`s overlap.

use mcpfn_schema::flatten::{FieldChoices, tag_of};
use mcpfn_schema::keywords::{list, say, type_names};
use serde_json::{Value, json};

use crate::keywords::{allow_null, allows_null};
use crate::syntax::{entries, strings};

/// Makes `schema` stand for any of `branches`.
pub(crate) fn add_union(schema: &mut Value, branches: Vec<Value>) {
    let is_nullable = branches.iter().any(allows_null);
    let mut distinct: Vec<Value> = Vec::new();
    for mut branch in branches.into_iter().flat_map(flattened) {
        refuse_null(&mut branch);
        let joins = |held: &Value| {
            held["type"] == branch["type"] && held.get("enum").and(branch.get("enum")).is_some()
        };
        match distinct.iter().position(joins) {
            Some(index) => add_values(&mut distinct[index], named_in_words(branch)),
            None if distinct.contains(&branch) => {}
            None => distinct.push(named_in_words(branch)),
        }
    }
    if let [only] = &distinct[..] {
        for (keyword, value) in entries(only) {
            match value.as_str() {
                Some(words) if keyword == "description" => say(schema, words),
                _ => schema[keyword] = value.clone(),
            }
        }
    } else {
        schema["anyOf"] = distinct.into();
    }
    if is_nullable {
        allow_null(schema);
    }
}

/// Adds the properties of every branch to those of the object `schema`, and requires the ones that
/// all of the branches do.
pub(crate) fn fold(schema: &mut Value, branches: &[Value]) -> Option<FieldChoices> {
    let branches: Vec<_> = branches.iter().cloned().flat_map(flattened).collect();
    let mut forms: Vec<(&String, Vec<Value>)> = Vec::new();
    for (name, property) in branches.iter().flat_map(|branch| entries(&branch["properties"])) {
        match forms.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) if known.contains(property) => {}
            Some((_, known)) => known.push(property.clone()),
            None => forms.push((name, vec![property.clone()])),
        }
    }
    for (name, mut forms) in forms {
        let property = &mut schema["properties"][name];
        // Beside a union, a property with a type covers whatever its branches say of it.
        if property.get("type").or(property.get("anyOf")).is_some() {
            continue;
        } else if forms.len() == 1 {
            *property = forms.remove(0);
        } else {
            *property = json!({});
            add_union(property, forms);
        }
    }
    if branches.iter().any(|branch| branch.get("additionalProperties").is_some()) {
        schema["additionalProperties"] = json!({});
    }
    require(schema, &branches)
}

fn require(schema: &mut Value, branches: &[Value]) -> Option<FieldChoices> {
    let is_declared = |name: &&str| schema["properties"].get(name).is_some();
    let needs: Vec<Vec<_>> = branches
        .iter()
        .map(|branch| strings(&branch["required"]).filter(is_declared).collect())
        .collect();
    let mut required: Vec<String> = strings(&schema["required"]).map(String::from).collect();
    for name in needs.iter().flatten() {
        if needs.iter().all(|need| need.contains(name)) && !required.iter().any(|held| held == name)
        {
            required.push((*name).to_owned());
        }
    }
    let mut choices = FieldChoices::default();
    for (branch, need) in branches.iter().zip(&needs) {
        let tells_apart = |name: &&str| {
            tag_of(branch, name).is_some() || required.iter().all(|held| held != name)
        };
        choices.push(branch, need.iter().copied().filter(tells_apart));
    }
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    choices.is_real_choice().then_some(choices).inspect(|choices| say(schema, &choices.sentence()))
}

/// The branches of a branch that is itself a union.
fn flattened(mut branch: Value) -> Vec<Value> {
    match branch.get_mut("anyOf").map(Value::take) {
        Some(Value::Array(inner)) => {
            inner.into_iter().filter(|one| one["type"] != "null").collect()
        }
        _ => vec![branch],
    }
}

fn refuse_null(branch: &mut Value) {
    if let Some(Value::Array(values)) = branch.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    let types: Vec<_> = type_names(branch).into_iter().filter(|name| *name != "null").collect();
    match types[..] {
        [] => {}
        [one] => branch["type"] = json!(one),
        _ => branch["type"] = json!(types),
    }
}

/// A constant's description must say which value it is of, once it shares a list with others.
fn named_in_words(mut branch: Value) -> Value {
    if let ([value], Some(words)) = (list(&branch, "enum"), branch["description"].as_str()) {
        branch["description"] = format!("{value}: {words}").into();
    }
    branch
}

fn add_values(held: &mut Value, branch: Value) {
    if let Some(Value::Array(values)) = held.get_mut("enum") {
        for value in list(&branch, "enum") {
            if !values.contains(value) {
                values.push(value.clone());
            }
        }
    }
    let words = branch["description"].as_str().unwrap_or_default();
    if !held["description"].as_str().is_some_and(|said| said.contains(words)) {
        say(held, words);
    }
}
