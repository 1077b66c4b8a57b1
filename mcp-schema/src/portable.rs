//! Rewrites a derived input schema in the subset that the common hosts accept.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use crate::bounds::{EXAMPLE, describe_example};
use crate::compile::Compiled;
use crate::describe::notes;
use crate::error::SchemaError;
use crate::flatten::{FieldChoices, Flat, alternatives};
use crate::keywords::{append, copy, list, remove, required_names, resolve, say, type_names};
use crate::patch::CLEARABLE;

pub const ANY_VALUE: &str = "Any JSON value.";

/// Bounds that are kept for each type.
const KEPT: &[(&str, &[&str])] = &[
    ("string", &["minLength", "maxLength", "pattern"]),
    ("integer", &["minimum", "maximum"]),
    ("number", &["minimum", "maximum"]),
    ("array", &["minItems", "maxItems"]),
];

/// Types that refer to one another multiply as they are inlined, so only this many are.
const MOST_INLINED: usize = 1000;
/// JSON Schema has no more.
const MOST_TYPES: usize = 7;
/// Nothing is inlined below this depth.
const DEEPEST_INLINED: usize = 24;

/// The portable form of a tool's whole input schema.
pub fn input(schema: &Value) -> Value {
    finished(Rewriter::new(schema, MOST_INLINED, usize::MAX).node(schema, true))
}

/// The same for a schema that anyone may have written. The work, and the result, are at most a fixed
/// multiple of its size. To keep to that, fewer of its references may be inlined.
pub fn foreign_input(schema: &Value) -> Result<Value, SchemaError> {
    let size = size_of_json(schema);
    let fitting = [MOST_INLINED, 30, 0].into_iter().find_map(|inlined| {
        let mut rewriter = Rewriter::new(schema, inlined, 32 * size + (1 << 20));
        let root = rewriter.node(schema, true);
        (rewriter.work_left > 0 && size_of_json(&root) <= 2 * size + (32 << 10)).then_some(root)
    });
    fitting.map(finished).ok_or(SchemaError::TooLargeToRewrite)
}

/// Roughly the bytes of its text.
fn size_of_json(value: &Value) -> usize {
    4 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of_json).sum(),
        Value::Object(all) => all.iter().map(|(key, inner)| key.len() + size_of_json(inner)).sum(),
        _ => 0,
    }
}

fn finished(mut root: Value) -> Value {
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
    depth: usize,
    inlines_left: usize,
    /// In bytes of schema that are read. At zero, the result is of no use.
    work_left: usize,
    /// The types of each reference that has been cut.
    cut_types: HashMap<String, Vec<Value>>,
}

impl<'a> Rewriter<'a> {
    fn new(root: &'a Value, inlines_left: usize, work_left: usize) -> Self {
        let (open, cut_types) = (Vec::new(), HashMap::new());
        Rewriter { root, open, depth: 0, inlines_left, work_left, cut_types }
    }

    fn spend(&mut self, work: usize) {
        self.work_left = self.work_left.saturating_sub(work);
    }

    /// `optional` says that leaving the value out does the work of null.
    fn node(&mut self, schema: &Value, optional: bool) -> Value {
        if self.work_left == 0 {
            return json!({});
        }
        self.depth += 1;
        let depth = self.open.len();
        let (flat, Flat { unions, has_null_branch: mut nullable, .. }) = self.flatten(schema);
        // A header must be declared on a plain type, so such an argument cannot show its null.
        let is_clearable = flat.get(CLEARABLE).is_some() && flat.get("x-mcp-header").is_none();
        let mut types: Vec<String> = type_names(&flat).into_iter().map(str::to_owned).collect();
        let mut seen = HashSet::new();
        types.retain(|name| seen.len() < MOST_TYPES && seen.insert(name.clone()));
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
        self.depth -= 1;
        out
    }

    /// Also gives the parts as one schema, in which a reference that is not inlined is described.
    fn flatten<'s>(&mut self, schema: &'s Value) -> (Value, Flat<'s>)
    where
        'a: 's,
    {
        let resolver = |reference: &'s str| {
            let is_cut = self.inlines_left == 0
                || self.depth > DEEPEST_INLINED
                || self.open.iter().any(|open| open == reference);
            Ok::<_, SchemaError>(resolve(self.root, reference).filter(|_| !is_cut))
        };
        let mut flat = Flat::default();
        // With too many parts, those that were reached are shown. The checker sees to the rest.
        let _ = flat.add(schema, &resolver);
        self.inlines_left = self.inlines_left.saturating_sub(flat.followed.len());
        self.open.extend(flat.followed.iter().map(|reference| (*reference).to_owned()));
        let mut merged = flat.merged();
        for reference in &flat.unfollowed {
            self.cut(reference, &mut merged);
        }
        self.spend(size_of_json(&merged) + flat.parts.len().pow(2));
        (merged, flat)
    }

    /// Ends the inlining of a type. The checker and serde see to the rest.
    fn cut(&mut self, reference: &str, flat: &mut Value) {
        let Some(target) = resolve(self.root, reference) else { return };
        let name = reference.rsplit('/').next().unwrap_or_default();
        if self.open.iter().any(|open| open == reference) {
            say(flat, &format!("A nested {name}, of the same form as the {name} that holds it."));
        } else {
            say(flat, &format!("A nested {name}."));
        }
        if !self.cut_types.contains_key(reference) && self.work_left > 0 {
            let alternatives = alternatives(self.root, target);
            let parts = |found: &Vec<Flat>| found.iter().map(|one| one.parts.len().pow(2)).sum();
            self.spend(alternatives.as_ref().map_or(1 << 20, parts));
            let mut seen = HashSet::new();
            let types = alternatives.iter().flatten().flat_map(Flat::types);
            let types = types.filter(|name| seen.insert(*name));
            self.cut_types
                .insert(reference.to_owned(), types.take(MOST_TYPES).map(Value::from).collect());
        }
        append(flat, "type", self.cut_types.get(reference).into_iter().flatten().cloned());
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
        let required = required_names(flat);
        for (name, property) in flat["properties"].as_object().into_iter().flatten() {
            out["properties"][name] = self.node(property, !required.contains(name));
        }
        append(out, "required", list(flat, "required").iter().cloned());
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
        let mut values_of_all = Vec::new();
        for branch in union {
            *nullable |= type_names(branch).contains(&"null");
            let branch = self.node(branch, true);
            let values = list(&branch, "enum");
            if values.is_empty() || !values.iter().all(Value::is_string) {
                branches.push(branch);
                continue;
            }
            if values_of_all.is_empty() {
                // This keeps its place before the description.
                names["enum"] = Value::Null;
            }
            values_of_all.extend_from_slice(values);
            if let (Some(doc), [value]) = (branch["description"].as_str(), values) {
                say(&mut names, &format!("{value}: {doc}"));
            }
        }
        if !values_of_all.is_empty() {
            append(&mut names, "enum", values_of_all);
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

/// Folds a union of objects into `out`, requiring only what every branch requires.
fn loosen(out: &mut Value, branches: Vec<Value>) {
    // What is added to a property's list waits here, so that repeats are looked for only once.
    let mut added: HashMap<(&str, &str), Vec<Value>> = HashMap::new();
    for branch in &branches {
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            let held = &mut out["properties"][name];
            if held.is_null() {
                *held = property.clone();
            } else if held.get("enum").and(property.get("enum")).is_some() {
                added.entry((name, "enum")).or_default().extend_from_slice(list(property, "enum"));
            } else if held.get("anyOf").is_some() {
                added.entry((name, "anyOf")).or_default().push(property.clone());
            } else if held != property {
                append(held, "enum", added.remove(&(name.as_str(), "enum")).unwrap_or_default());
                *held = json!({"anyOf": [held.take(), property]});
            }
        }
    }
    for ((name, keyword), entries) in added {
        append(&mut out["properties"][name], keyword, entries);
    }
    let everywhere = branches.iter().map(required_names).reduce(|all, own| &own & &all);
    let is_everywhere = |name: &&Value| {
        everywhere.as_ref().zip(name.as_str()).is_some_and(|(all, name)| all.contains(name))
    };
    let of_first = branches.iter().take(1).flat_map(|branch| list(branch, "required"));
    append(out, "required", of_first.filter(is_everywhere).cloned());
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
