//! An item's arguments: one schema, built from its parameters.

use schemars::transform::Transform;
use serde_json::{Map, Value, json};

use super::item::{Item, Kind};
use crate::SchemaStyle;
use crate::handler::signature::Signature;
use crate::schema::bounds::ALIASES;
use crate::schema::compile::{BOOLEAN, Compiled, INTEGER, NULL, OBJECT, STRING};
use crate::schema::conform::{Rules, UnknownKeys};
use crate::schema::{self, input_generator, list, portable, standalone, strict};
use crate::wire::json::Members;

pub struct Input {
    pub compiled: Compiled,
    pub rules: Rules,
    /// Deserializing alone enforces the schema.
    pub is_plain: bool,
    /// The parameters that are not flattened.
    pub named: Vec<&'static str>,
    /// A closure's arguments are `()`.
    pub is_unit: bool,
    pub headers: Vec<Mirrored>,
}

/// An argument that HTTP clients repeat in a header.
#[derive(Clone)]
pub struct Mirrored {
    /// What follows `Mcp-Param-`.
    pub header: String,
    /// The keys that lead to the argument.
    pub path: Vec<String>,
}

impl Input {
    pub fn new(item: &Item, repairs: bool) -> Result<Input, String> {
        let (derived, is_unit) = derive(&item.signature)?;
        let full = item.input_schema.as_ref().unwrap_or(&derived);
        if full["type"] != "object" {
            return Err("an input schema must have `\"type\": \"object\"`".to_owned());
        }
        let compiled = Compiled::new(full)?;
        if item.input_schema.is_none() {
            compiled.idle_bound().map_or(Ok(()), Err)?;
            if let Some((name, default)) = compiled.refused_default() {
                return Err(format!("the default of `{name}`, {default}, breaks its own bounds"));
            }
        }
        Ok(Input {
            is_plain: item.input_schema.is_none() && compiled.is_plain(),
            rules: Rules {
                derived: item.input_schema.is_none(),
                bounds: true,
                // Prompts and URIs carry only strings, so theirs are always converted.
                repair: repairs || item.kind != Kind::Tool,
                unknown_keys: if repairs {
                    UnknownKeys::RefuseMisspelled
                } else {
                    UnknownKeys::Refuse
                },
            },
            named: item
                .signature
                .arguments
                .iter()
                .map(|(argument, _)| argument.name)
                .filter(|name| !name.is_empty())
                .collect(),
            is_unit,
            headers: headers(&compiled)?,
            compiled,
        })
    }

    pub fn knows_each_once(&self, members: &Members) -> bool {
        let known = &self.compiled.root().properties;
        members.iter().enumerate().all(|(index, (key, _))| {
            known.iter().any(|property| property.name == *key)
                && members[..index].iter().all(|(earlier, _)| earlier != key)
        })
    }
}

/// An item's input schema, as clients are shown it.
pub fn published(item: &Item, style: SchemaStyle) -> Value {
    if let Some(raw) = &item.input_schema {
        return raw.clone();
    }
    // `Input::new` has reported any fault.
    let (mut full, _) = derive(&item.signature).unwrap_or_default();
    match style {
        SchemaStyle::Full => {
            schema::visit(&mut full, &mut |node| {
                schema::remove(node, ALIASES);
                // Before 2026-07-28, a property's schema must be an object.
                if *node == true {
                    *node = json!({});
                }
            });
            full
        }
        SchemaStyle::OpenAiStrict => strict::input(portable::input(&full)),
        SchemaStyle::Portable => portable::input(&full),
    }
}

fn derive(signature: &Signature) -> Result<(Value, bool), String> {
    let mut generator = input_generator();
    let mut root = json!({"type": "object"});
    let mut properties = Map::with_capacity(signature.arguments.len());
    let (mut required, mut flattened) = (Vec::new(), Vec::new());
    for (argument, derive) in &signature.arguments {
        let mut schema = derive(&mut generator);
        if argument.name.is_empty() {
            flattened.push(schema.to_value());
            continue;
        }
        argument.bounds.clone().transform(&mut schema);
        let notes = [
            ("description", argument.description.map(Value::from)),
            ("default", argument.default.clone()),
            ("x-mcp-header", argument.header.map(Value::from)),
        ];
        schema
            .ensure_object()
            .extend(notes.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        add_property(&mut properties, argument.name, schema.to_value())?;
        required.extend((!argument.optional).then(|| Value::from(argument.name)));
    }
    let definitions =
        if flattened.is_empty() { Value::Null } else { json!({"$defs": generator.definitions()}) };
    let is_unit = flattened.iter().any(|schema| schema["type"] == "null");
    let mut unions = Vec::new();
    for schema in flattened.iter().filter(|schema| schema["type"] != "null") {
        let schema = schema["$ref"]
            .as_str()
            .and_then(|path| schema::resolve(&definitions, path))
            .unwrap_or(schema);
        let mut alone = definitions.clone();
        alone["allOf"] = json!([schema]);
        if Compiled::new(&alone)?.root().types & OBJECT == 0 || schema["anyOf"][1]["type"] == "null"
        {
            return Err("arguments that are flattened, or that a closure takes, must be a struct, an enum with data or a map".to_owned());
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            add_property(&mut properties, name, property.clone())?;
        }
        required.extend_from_slice(list(schema, "required"));
        for keyword in ["additionalProperties", "patternProperties", "propertyNames"] {
            portable::copy(schema, &mut root, keyword);
        }
        if *schema == true || schema["additionalProperties"] == true {
            root["additionalProperties"] = json!({});
        }
        unions.extend(
            ["$ref", "allOf", "anyOf", "oneOf"]
                .iter()
                .filter_map(|&key| Some(json!({key: schema.get(key)?}))),
        );
    }
    // A variant that is closed to other keys would refuse the other arguments.
    for branch in
        unions.iter_mut().filter_map(|union| union.get_mut("oneOf")?.as_array_mut()).flatten()
    {
        schema::remove(branch, "additionalProperties");
    }
    root["properties"] = properties.into();
    for (keyword, entries) in [("required", required), ("allOf", unions)] {
        if !entries.is_empty() {
            root[keyword] = entries.into();
        }
    }
    Ok((standalone(root, generator), is_unit))
}

fn add_property(
    properties: &mut Map<String, Value>,
    name: &str,
    schema: Value,
) -> Result<(), String> {
    match properties.insert(name.to_owned(), schema) {
        None => Ok(()),
        Some(_) => Err(format!("two arguments are named `{name}`; rename one")),
    }
}

/// Clients drop a tool whose `x-mcp-header` breaks the specification's rules.
fn headers(compiled: &Compiled) -> Result<Vec<Mirrored>, String> {
    let (mut found, mut open) = (Vec::<Mirrored>::new(), vec![(Vec::new(), compiled.root())]);
    while let Some((path, node)) = open.pop() {
        for property in &node.properties {
            let inner = property
                .node
                .map(|id| &compiled[id])
                .filter(|inner| inner.header.is_some() || !inner.properties.is_empty());
            open.extend(
                inner.map(|inner| {
                    ([&path[..], std::slice::from_ref(&property.name)].concat(), inner)
                }),
            );
        }
        let Some(header) = &node.header else { continue };
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let types = node.types & !NULL;
        if header.is_empty() || !header.chars().all(is_token) {
            return Err(format!(
                "`{header}` cannot be part of a header's name; set another with `header = \"..\"`"
            ));
        } else if ![STRING, INTEGER, BOOLEAN].contains(&types) {
            return Err(format!(
                "`{}` cannot go in a header: it must be a string, an integer or a boolean",
                path.join(".")
            ));
        } else if found.iter().any(|other| other.header.eq_ignore_ascii_case(header)) {
            return Err(format!("two arguments use the header `{header}`"));
        }
        found.push(Mirrored { header: header.to_owned(), path });
    }
    let is_found = |header: &&str| found.iter().any(|known| known.header == **header);
    match compiled.headers().find(|header| !is_found(header)) {
        Some(stray) => Err(format!(
            "the header `{stray}` is on a value that `properties` alone do not lead to; put it on an argument"
        )),
        None => Ok(found),
    }
}
