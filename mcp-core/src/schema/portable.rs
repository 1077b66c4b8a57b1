//! Rewrites a derived input schema in the subset that the common hosts accept.

use serde_json::{Map, Value, json};

use super::compile::Compiled;
use super::describe::notes;
use super::patch::CLEARABLE;
use super::{list, remove, resolve, type_names};

pub const ANY_VALUE: &str = "Any JSON value.";

/// Bounds that are kept for each type.
const KEPT: &[(&str, &[&str])] = &[
    ("string", &["minLength", "maxLength", "pattern"]),
    ("integer", &["minimum", "maximum"]),
    ("number", &["minimum", "maximum"]),
    ("array", &["minItems", "maxItems"]),
];

/// The portable form of a tool's whole input schema.
pub fn input(schema: &Value) -> Value {
    let mut root = Rewriter::new(schema).node(schema, true);
    if let Some(Value::Array(branches)) = remove(&mut root, "anyOf") {
        loosen(&mut root, branches);
    }
    root["type"] = "object".into();
    if root["properties"].is_null() {
        root["properties"] = json!({});
    }
    if root["description"] == ANY_VALUE {
        remove(&mut root, "description");
        root["additionalProperties"] = json!({"description": ANY_VALUE});
    }
    root
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The references being inlined.
    open: Vec<String>,
    /// Types that refer to one another multiply as they are inlined.
    inlines_left: usize,
}

impl<'a> Rewriter<'a> {
    fn new(root: &'a Value) -> Self {
        Rewriter { root, open: Vec::new(), inlines_left: 1000 }
    }

    /// `optional` says that leaving the value out does the work of null.
    fn node(&mut self, schema: &Value, optional: bool) -> Value {
        let depth = self.open.len();
        let mut flat = json!({});
        let mut nullable = false;
        self.flatten(schema, &mut flat, &mut nullable);
        // A header must be declared on a plain type, so such an argument cannot show its null.
        let is_clearable = flat.get(CLEARABLE).is_some() && flat.get("x-mcp-header").is_none();
        let mut types: Vec<String> = type_names(&flat).into_iter().map(str::to_owned).collect();
        if types.len() > 1 && types.iter().any(|name| name == "null") {
            types.retain(|name| name != "null");
            nullable = true;
        }
        let mut out = match &types[..] {
            [] => self.typed(&flat, None),
            [one] => self.typed(&flat, Some(one)),
            many => {
                json!({"anyOf": many.iter().map(|one| self.typed(&flat, Some(one))).collect::<Vec<_>>()})
            }
        };
        for union in list(&flat, UNIONS) {
            self.add_union(&mut out, union, &mut nullable);
        }
        if out.as_object().is_some_and(Map::is_empty) {
            say(&mut out, ANY_VALUE);
        } else if nullable && (is_clearable || !optional) {
            out = json!({"anyOf": [out, {"type": "null"}]});
        }
        let own = remove(&mut out, "description");
        for sentence in [flat["description"].as_str(), own.as_ref().and_then(Value::as_str)]
            .into_iter()
            .flatten()
        {
            say(&mut out, sentence);
        }
        if !flat["default"].is_null() {
            say(&mut out, &format!("Default: {}.", flat["default"]));
        }
        copy(&flat, &mut out, "x-mcp-header");
        if is_clearable {
            copy(&flat, &mut out, CLEARABLE);
        }
        self.open.truncate(depth);
        out
    }

    /// Gathers a schema, its reference and its `allOf` into one. Outer keywords win.
    fn flatten(&mut self, schema: &Value, flat: &mut Value, nullable: &mut bool) {
        let mut parts: Vec<&Value> = Vec::new();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("$ref" | "$defs", _) => {}
                ("allOf", Value::Array(all)) => parts.extend(all),
                ("anyOf" | "oneOf", Value::Array(branches)) => {
                    let (nulls, rest): (Vec<_>, Vec<_>) =
                        branches.iter().partition(|branch| branch["type"] == "null");
                    *nullable |= !nulls.is_empty();
                    match rest[..] {
                        [only] if only.get("const").is_none() => parts.push(only),
                        _ => append(flat, UNIONS, [json!(rest)]),
                    }
                }
                ("required", Value::Array(names)) => {
                    append(flat, "required", names.iter().cloned())
                }
                ("properties", Value::Object(properties)) => {
                    properties
                        .iter()
                        .for_each(|(name, property)| flat["properties"][name] = property.clone());
                }
                _ if flat.get(keyword).is_none() => flat[keyword] = value.clone(),
                _ => {}
            }
        }
        parts.into_iter().for_each(|part| self.flatten(part, flat, nullable));
        let Some(reference) = schema["$ref"].as_str() else { return };
        let Some(target) = resolve(self.root, reference) else { return };
        if self.inlines_left == 0 || self.open.iter().any(|open| open == reference) {
            return cut(reference, self.root, flat);
        }
        self.inlines_left -= 1;
        self.open.push(reference.to_owned());
        self.flatten(target, flat, nullable);
    }

    fn typed(&mut self, flat: &Value, name: Option<&str>) -> Value {
        let mut out = name.map_or_else(|| json!({}), |name| json!({"type": name}));
        let values =
            list(flat, "enum").iter().chain(flat.get("const")).filter(|value| !value.is_null());
        append(&mut out, "enum", values.cloned());
        for keyword in KEPT.iter().filter(|kept| Some(kept.0) == name).flat_map(|kept| kept.1) {
            copy(flat, &mut out, keyword);
        }
        for (exclusive, inclusive, step) in
            [("exclusiveMinimum", "minimum", 1), ("exclusiveMaximum", "maximum", -1)]
        {
            if let Some(limit) = flat.get(exclusive) {
                let next = limit
                    .as_i64()
                    .filter(|_| name == Some("integer"))
                    .and_then(|n| n.checked_add(step));
                out[inclusive] = next.map_or_else(|| limit.clone(), Value::from);
            }
        }
        match name {
            Some("string") if flat["format"] == "date-time" => copy(flat, &mut out, "format"),
            Some("array") => self.array(flat, &mut out),
            Some("object") | None => self.object(flat, &mut out),
            _ => {}
        }
        if let Some(name) = name {
            say(&mut out, &bounds_in_words(flat, name));
        }
        out
    }

    fn array(&mut self, flat: &Value, out: &mut Value) {
        let places = list(flat, "prefixItems");
        let each: Vec<_> =
            places.iter().chain(flat.get("items")).map(|item| self.node(item, false)).collect();
        let mut distinct = json!({});
        append(&mut distinct, "anyOf", each.iter().cloned());
        out["items"] = match list(&distinct, "anyOf") {
            [] => json!({"description": ANY_VALUE}),
            [only] => only.clone(),
            _ => {
                let order: Vec<_> =
                    each.iter().map(|item| item["type"].as_str().unwrap_or("value")).collect();
                say(out, &format!("In order: {}.", order.join(", ")));
                distinct
            }
        };
    }

    fn object(&mut self, flat: &Value, out: &mut Value) {
        let required = list(flat, "required");
        for (name, property) in flat["properties"].as_object().into_iter().flatten() {
            out["properties"][name] =
                self.node(property, !required.iter().any(|entry| entry == name));
        }
        append(out, "required", required.iter().cloned());
        let patterned =
            flat["patternProperties"].as_object().and_then(|patterns| patterns.iter().next());
        if let Some((pattern, _)) = patterned {
            say(out, &format!("Keys match `{pattern}`."));
        }
        let values = patterned.map_or(&flat["additionalProperties"], |(_, values)| values);
        if values.is_object() || *values == true {
            out["additionalProperties"] = self.node(values, false);
        }
        if let Some(names) = flat.get("propertyNames").map(|names| self.node(names, false)) {
            say(out, &names.get("enum").map(|keys| format!("Keys: {keys}.")).unwrap_or_default());
        }
    }

    fn add_union(&mut self, out: &mut Value, union: &Value, nullable: &mut bool) {
        let mut branches = Vec::new();
        let mut names = json!({"type": "string"});
        for branch in union.as_array().into_iter().flatten() {
            *nullable |= type_names(branch).contains(&"null");
            let branch = self.node(branch, true);
            let values = list(&branch, "enum");
            if values.is_empty() || !values.iter().all(Value::is_string) {
                branches.push(branch);
                continue;
            }
            append(&mut names, "enum", values.iter().cloned());
            if let (Some(doc), [value]) = (branch["description"].as_str(), values) {
                say(&mut names, &format!("{value}: {doc}"));
            }
        }
        if names.get("enum").is_some() {
            branches.insert(0, names);
        }
        match &branches[..] {
            _ if out.get("properties").or(out.get("anyOf")).is_some() => loosen(out, branches),
            [Value::Object(only)] => {
                only.iter().for_each(|(keyword, value)| out[keyword] = value.clone())
            }
            _ => {
                remove(out, "type");
                out["anyOf"] = branches.into();
            }
        }
    }
}

/// Holds a schema's unions while it is being rewritten.
const UNIONS: &str = "unions";

/// Ends the inlining of a recursive type. The checker and serde see to the rest.
fn cut(reference: &str, root: &Value, flat: &mut Value) {
    let name = reference.rsplit('/').next().unwrap_or_default();
    say(flat, &format!("A nested {name}, of the same form as the {name} that holds it."));
    let mut open = Vec::from_iter(resolve(root, reference));
    let mut seen = vec![reference];
    while let Some(schema) = open.pop() {
        append(flat, "type", type_names(schema).into_iter().map(Value::from));
        open.extend(list(schema, "oneOf").iter().chain(list(schema, "anyOf")).rev());
        if let Some(next) = schema["$ref"].as_str().filter(|next| !seen.contains(next)) {
            seen.push(next);
            open.extend(resolve(root, next));
        }
    }
}

/// Folds a union of objects into `out`, requiring only what every branch requires.
fn loosen(out: &mut Value, branches: Vec<Value>) {
    for branch in &branches {
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            let held = &mut out["properties"][name];
            if held.is_null() {
                *held = property.clone();
            } else if held.get("enum").and(property.get("enum")).is_some() {
                append(held, "enum", list(property, "enum").iter().cloned());
            } else if held.get("anyOf").is_some() {
                append(held, "anyOf", [property.clone()]);
            } else if held != property {
                *held = json!({"anyOf": [held.take(), property]});
            }
        }
    }
    let everywhere =
        |name: &&Value| branches.iter().all(|branch| list(branch, "required").contains(name));
    append(
        out,
        "required",
        branches.iter().flat_map(|branch| list(branch, "required")).filter(everywhere).cloned(),
    );
    let forms = branches.iter().map(|branch| {
        let names = list(branch, "required").iter().filter_map(Value::as_str);
        let keys = names.map(|name| match list(&branch["properties"][name], "enum") {
            [tag] => format!("{name} = {tag}"),
            _ => name.to_owned(),
        });
        format!("({})", keys.collect::<Vec<_>>().join(", "))
    });
    say(out, &format!("Give one of: {}.", forms.collect::<Vec<_>>().join(", ")));
}

/// Some hosts strip bounds, so they are said in words too.
fn bounds_in_words(flat: &Value, type_name: &str) -> String {
    let is_bound = |keyword: &str| {
        ["min", "max", "exclusive"].iter().any(|start| keyword.starts_with(start))
            || ["pattern", "multipleOf", "uniqueItems", "format"].contains(&keyword)
    };
    let mut bounds: Map<_, _> = (flat.as_object().into_iter().flatten())
        .filter(|(keyword, _)| is_bound(keyword))
        .map(|(keyword, value)| (keyword.clone(), value.clone()))
        .collect();
    bounds.insert("type".into(), type_name.into());
    let words = Compiled::new(&bounds.into())
        .map(|bounds| notes(bounds.root(), false).join(", "))
        .unwrap_or_default();
    let mut letters = words.chars();
    letters
        .next()
        .map(|first| format!("{}{}.", first.to_ascii_uppercase(), letters.as_str()))
        .unwrap_or_default()
}

/// Adds a sentence to a schema's description.
pub fn say(schema: &mut Value, sentence: &str) {
    if sentence.is_empty() {
        return;
    }
    schema["description"] = match schema["description"].as_str() {
        Some(held) if held.ends_with(['.', '!', '?', ':']) => format!("{held} {sentence}"),
        Some(held) => format!("{held}. {sentence}"),
        None => sentence.to_owned(),
    }
    .into();
}

/// Adds to a keyword's list the entries that it lacks, making no empty list.
fn append(schema: &mut Value, keyword: &str, entries: impl IntoIterator<Item = Value>) {
    for entry in entries {
        match &mut schema[keyword] {
            Value::Array(held) if held.contains(&entry) => {}
            Value::Array(held) => held.push(entry),
            absent @ Value::Null => *absent = json!([entry]),
            _ => {}
        }
    }
}

pub fn copy(from: &Value, to: &mut Value, keyword: &str) {
    if let Some(value) = from.get(keyword) {
        to[keyword] = value.clone();
    }
}
