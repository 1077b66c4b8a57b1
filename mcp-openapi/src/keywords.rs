//! Merges the keywords of several schemas that describe one value, in any of OpenAPI's dialects,
//! into JSON Schema 2020-12. What is malformed is left out: the API still checks it.

use std::collections::HashSet;
use std::ops::Deref;

use mcpfn_schema::flatten::Flat;
use mcpfn_schema::hosts::can_publish_pattern;
use mcpfn_schema::keywords::{list, say, type_names};
use serde_json::{Value, json};

use crate::syntax::{flag, is_set, scalar};

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];
const FORMATS: [&str; 6] = ["date-time", "date", "time", "uuid", "email", "uri"];
/// The format of a file's bytes.
pub(crate) const BINARY: &str = "binary";
/// Marks text that holds bytes, as in base64.
pub(crate) const ENCODED: &str = "contentEncoding";
/// More than this fill a tool's definition, so they are left for the API to check.
const MOST_VALUES: usize = 10_000;
const LONGEST_PATTERN: usize = 4000;

/// What is said of one value, read as OpenAPI's dialects mean it.
pub(crate) struct Parts<'a>(pub Flat<'a>);

impl<'a> Deref for Parts<'a> {
    type Target = Flat<'a>;

    fn deref(&self) -> &Flat<'a> {
        &self.0
    }
}

impl<'a> Parts<'a> {
    pub(crate) fn listed_values(&self) -> &'a [Value] {
        Some(self.0.listed_values()).filter(|all| all.len() <= MOST_VALUES).unwrap_or_default()
    }

    pub(crate) fn is_nullable(&self) -> bool {
        is_set(self.first("nullable"))
            || is_set(self.first("x-nullable"))
            || self.parts.iter().any(|part| type_names(part).contains(&"null"))
            || self.listed_values().contains(&Value::Null)
    }

    /// Without null. None at all means any.
    pub(crate) fn types(&self) -> Vec<&'static str> {
        let mut declared = self.parts.iter().map(|part| known_types(part));
        declared.find(|types| !types.is_empty()).unwrap_or_else(|| self.implied_types())
    }

    fn implied_types(&self) -> Vec<&'static str> {
        let has = |keyword| self.first(keyword).is_object();
        if has("properties") || has("additionalProperties") {
            return vec!["object"];
        } else if has("items") {
            return vec!["array"];
        } else if self.is_binary() || self.first("contentMediaType").is_string() {
            return vec!["string"];
        }
        let values = self.listed_values();
        let is_used = |name: &&str| values.iter().any(|value| type_of(value) == *name);
        TYPES.into_iter().filter(|name| *name != "null").filter(is_used).collect()
    }

    /// The values that are allowed, without null. A list that contradicts `types` says nothing.
    pub(crate) fn values(&self, types: &[&str]) -> Vec<Value> {
        let (mut values, mut seen) = (Vec::new(), HashSet::new());
        for value in self.listed_values().iter().filter(|value| !value.is_null()) {
            let found = type_of(value);
            let value = match scalar(value) {
                _ if types.contains(&found) => value.clone(),
                _ if found == "integer" && types.contains(&"number") => value.clone(),
                Some(text) if types.contains(&"string") => text.into(),
                _ => return Vec::new(),
            };
            if seen.insert(value.clone()) {
                values.push(value);
            }
        }
        values
    }

    fn is_binary(&self) -> bool {
        let encoding = self.first("contentEncoding");
        let is_text = |media: &str| media.starts_with("text/") || media.contains("json");
        self.first("type") == "file"
            || self.first("format") == BINARY
            || encoding == BINARY
            || (encoding.is_null()
                && self.first("contentMediaType").as_str().is_some_and(|media| !is_text(media)))
    }

    /// Copies the bounds and formats that apply to `types`.
    pub(crate) fn add_bounds(&self, schema: &mut Value, types: &[&str]) {
        if types.contains(&"string") {
            self.add_counts(schema, ["minLength", "maxLength"]);
            self.add_text_rules(schema);
        }
        if types.contains(&"array") {
            self.add_counts(schema, ["minItems", "maxItems"]);
            if is_set(self.first("uniqueItems")) {
                schema["uniqueItems"] = true.into();
            }
        }
        if types.contains(&"integer") || types.contains(&"number") {
            self.add_limit(schema, "minimum", "exclusiveMinimum");
            self.add_limit(schema, "maximum", "exclusiveMaximum");
        }
    }

    fn add_counts(&self, schema: &mut Value, keywords: [&str; 2]) {
        for keyword in keywords {
            let count = number(self.first(keyword)).and_then(|count| count.as_u64());
            // Generators write 0 and 2^31 - 1 for "no bound".
            if let Some(count) = count.filter(|count| (1..i32::MAX as u64).contains(count)) {
                schema[keyword] = count.into();
            }
        }
    }

    fn add_text_rules(&self, schema: &mut Value) {
        for keyword in ["contentMediaType", ENCODED] {
            if let Some(name) =
                self.first(keyword).as_str().filter(|name| name.len() < 200 && *name != BINARY)
            {
                schema[keyword] = name.into();
            }
        }
        if self.first("format") == "byte" || self.first("format") == "base64" {
            schema[ENCODED] = "base64".into();
        }
        if self.is_binary() {
            schema["format"] = BINARY.into();
        } else if FORMATS.iter().any(|format| self.first("format") == format) {
            schema["format"] = self.first("format").clone();
        }
        match self.first("pattern").as_str().filter(|pattern| pattern.len() <= LONGEST_PATTERN) {
            // Taken at its word, a pattern in JavaScript's slashes would refuse every value.
            Some(pattern) if !pattern.starts_with('/') && can_publish_pattern(pattern) => {
                schema["pattern"] = pattern.into();
            }
            Some(pattern) => say(schema, &format!("Matching `{pattern}`.")),
            None => {}
        }
    }

    /// Before OpenAPI 3.1, `exclusive` holds a flag and not a number.
    fn add_limit(&self, schema: &mut Value, inclusive: &str, exclusive: &str) {
        if let Some(limit) = number(self.first(exclusive)) {
            schema[exclusive] = limit;
        } else if let Some(limit) = number(self.first(inclusive)) {
            let is_exclusive = flag(self.first(exclusive)) == Some(true);
            schema[if is_exclusive { exclusive } else { inclusive }] = limit;
        }
    }
}

/// Lets `schema` be null as well.
pub(crate) fn allow_null(schema: &mut Value) {
    if allows_null(schema) {
        return;
    }
    for (keyword, null) in [("anyOf", json!({"type": "null"})), ("enum", Value::Null)] {
        if let Some(Value::Array(options)) = schema.get_mut(keyword) {
            options.push(null);
        }
    }
    let mut types = type_names(schema);
    if !types.is_empty() {
        types.push("null");
        schema["type"] = json!(types);
    }
}

pub(crate) fn allows_null(schema: &Value) -> bool {
    type_names(schema).contains(&"null") || list(schema, "anyOf").iter().any(allows_null)
}

fn known_types(part: &Value) -> Vec<&'static str> {
    let named = type_names(part);
    let is_named = |known: &&str| named.iter().any(|name| name.eq_ignore_ascii_case(known));
    TYPES.into_iter().filter(|known| *known != "null").filter(is_named).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// A number, which some documents put in quotes.
fn number(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => text.parse().ok().filter(Value::is_number),
        _ => Some(value).filter(|value| value.is_number()).cloned(),
    }
}
