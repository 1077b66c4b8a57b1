//! JSON Schema: deriving it, rewriting it for hosts, and holding values to it.

pub mod bounds;
pub mod bytes;
pub mod compile;
pub mod conform;
mod defaults;
pub mod describe;
mod dialect;
mod ecma;
#[allow(missing_docs)]
pub mod facts;
pub mod fault;
pub mod form;
mod formats;
pub mod headers;
pub mod hosts;
pub mod input;
mod layers;
pub mod number;
mod one_pass;
pub mod output;
#[allow(missing_docs)]
pub mod parameters;
pub mod patch;
pub mod path;
pub mod portable;
mod repair;
#[allow(missing_docs)]
pub mod shown;
pub mod strict;
mod unevaluated;
mod union;
mod unknown_keys;
mod weight;

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

/// How the input schemas of tools are written for clients.
///
/// Set it for a server with `Builder::schema_style`, or for one tool with its `schema_style`
/// option.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::{SchemaStyle, definition};
///
/// /// List the newest notes.
/// #[tool(schema_style = SchemaStyle::Full)]
/// fn newest(#[arg(default = 10)] limit: usize) -> String {
///     format!("The newest {limit} notes.")
/// }
///
/// assert_eq!(definition!(newest)["inputSchema"]["properties"]["limit"]["default"], 10);
///
/// // The portable style gives the default only in the description.
/// let portable = definition!(newest, SchemaStyle::Portable);
/// assert!(portable["inputSchema"]["properties"]["limit"]["default"].is_null());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaStyle {
    /// Only the keywords that the common hosts accept.
    #[default]
    Portable,
    /// JSON Schema 2020-12 as it is derived, with `$ref`, `default` and the rest.
    Full,
    /// OpenAI's strict mode: closed objects in which every property is required.
    OpenAiStrict,
}

pub type Derive = fn(&mut SchemaGenerator) -> Schema;

pub fn input_generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().for_deserialize().into_generator()
}

/// Makes `schema` stand alone: a reference at its root is opened, and the definitions that it
/// uses are attached.
pub fn standalone(mut schema: Value, mut generator: SchemaGenerator) -> Value {
    let definitions = generator.take_definitions(false);
    if !schema.is_object() {
        schema = Schema::try_from(schema)
            .map(|mut any| any.ensure_object().clone().into())
            .unwrap_or_default();
    }
    visit(&mut schema, &mut narrow_default);
    if definitions.is_empty() {
        return schema;
    }
    let mut root = serde_json::json!({"$defs": definitions});
    visit(&mut root, &mut narrow_default);
    if let Some(target) = schema["$ref"]
        .as_str()
        .and_then(|path| resolve(&root, path))
        .filter(|target| target.is_object())
    {
        schema = target.clone();
    }
    let mut used = Vec::new();
    let mut open = vec![schema.clone()];
    while let Some(mut next) = open.pop() {
        visit(&mut next, &mut |node| {
            if let Some(target) = node["$ref"].as_str().and_then(|path| resolve(&root, path))
                && !used.contains(target)
            {
                used.push(target.clone());
                open.push(target.clone());
            }
        });
    }
    if let Value::Object(mut definitions) = root["$defs"].take() {
        definitions.retain(|_, definition| used.contains(definition));
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
    }
    schema
}

/// schemars widens an `f32` default, so that 0.1 becomes 0.10000000149011612.
fn narrow_default(schema: &mut Value) {
    if let Some(default) = schema["default"].as_f64().filter(|_| schema["format"] == "float") {
        schema["default"] = bounds::limit(default as f32);
    }
}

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
