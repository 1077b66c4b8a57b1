//! Rewrites a derived input schema in the subset that the common hosts accept.

use serde_json::{Map, Value, json};

use crate::bounds::{EXAMPLE, describe_example};
use crate::compile::Compiled;
use crate::describe::notes;
use crate::error::SchemaError;
use crate::flatten::{FieldChoices, Flat, alternatives};
use crate::keywords::{append, copy, list, remove, resolve, say, type_names};
use crate::patch::CLEARABLE;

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
        let (flat, Flat { unions, has_null_branch: mut nullable, .. }) = self.flatten(schema);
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
        for union in &unions {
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
        describe_example(flat.get(EXAMPLE), &mut out);
        copy(&flat, &mut out, "x-mcp-header");
        if is_clearable {
            copy(&flat, &mut out, CLEARABLE);
        }
        self.open.truncate(depth);
        out
    }

    /// Also gives the parts as one schema, in which a reference that is not inlined is described.
    fn flatten<'s>(&mut self, schema: &'s Value) -> (Value, Flat<'s>)
    where
        'a: 's,
    {
        let resolver = |reference: &'s str| {
            let is_cut = self.inlines_left == 0 || self.open.iter().any(|open| open == reference);
            Ok::<_, SchemaError>(resolve(self.root, reference).filter(|_| !is_cut))
        };
        let mut flat = Flat::default();
        // With too many parts, those that were reached are shown. The checker sees to the rest.
        let _ = flat.add(schema, &resolver);
        self.inlines_left = self.inlines_left.saturating_sub(flat.followed.len());
        self.open.extend(flat.followed.iter().map(|reference| (*reference).to_owned()));
        let mut merged = flat.merged();
        for reference in &flat.unfollowed {
            cut(reference, self.root, &mut merged);
        }
        (merged, flat)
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

    fn add_union(&mut self, out: &mut Value, union: &[&Value], nullable: &mut bool) {
        let mut branches = Vec::new();
        let mut names = json!({"type": "string"});
        for branch in union {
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

/// Ends the inlining of a recursive type. The checker and serde see to the rest.
fn cut(reference: &str, root: &Value, flat: &mut Value) {
    let Some(target) = resolve(root, reference) else { return };
    let name = reference.rsplit('/').next().unwrap_or_default();
    say(flat, &format!("A nested {name}, of the same form as the {name} that holds it."));
    let alternatives = alternatives(root, target).unwrap_or_default();
    append(flat, "type", alternatives.iter().flat_map(Flat::types).map(Value::from));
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
    let mut choices = FieldChoices::default();
    for branch in &branches {
        choices.push(branch, list(branch, "required").iter().filter_map(Value::as_str));
    }
    say(out, &choices.sentence());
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
