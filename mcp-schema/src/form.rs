//! The flat schemas that a client can show to its user as a form.

use serde_json::{Value, json};

use crate::derive::{Derive, input_generator, standalone};
use crate::error::SchemaError;
use crate::keywords::{copy, list, remove, resolve, visit};
use crate::patch::CLEARABLE;
use crate::portable;

/// The one field of a form that asks for something other than a struct.
pub const SOLE_FIELD: &str = "value";

pub struct Form {
    /// What the client is sent.
    pub requested: Value,
    /// What the answer is held to.
    pub full: Value,
    pub wrapped: bool,
}

impl Form {
    /// Without `titled_options`, an enum's titles take the older form, `enumNames`.
    pub fn derive(derive: Derive, titled_options: bool) -> Result<Form, SchemaError> {
        let mut generator = input_generator();
        let mut full = standalone(derive(&mut generator).to_value(), generator);
        // A form has no null.
        visit(&mut full, &mut |node| {
            remove(node, CLEARABLE);
        });
        let wrapped = full["type"] != "object";
        if wrapped {
            let definitions = remove(&mut full, "$defs").unwrap_or_else(|| json!({}));
            full = json!({"type": "object", "properties": {SOLE_FIELD: full}, "required": [SOLE_FIELD], "$defs": definitions});
        }
        let portable = portable::input(&full);
        let mut requested = json!({"type": "object", "properties": {}});
        copy(&portable, &mut requested, "required");
        for (name, field) in portable["properties"].as_object().into_iter().flatten() {
            let mut field = form_field(field, &full["properties"][name])
                .ok_or_else(|| SchemaError::NotForForm { name: name.clone() })?;
            let mut titles = Vec::new();
            collect_titles(&full, &full["properties"][name], &mut titles, 0);
            if !titles.is_empty() {
                add_titles(&mut field, &titles, titled_options);
            }
            requested["properties"][name] = field;
        }
        Ok(Form { requested, full, wrapped })
    }
}

fn form_field(portable: &Value, full: &Value) -> Option<Value> {
    let mut field = portable.clone();
    match field["type"].as_str()? {
        "string" | "integer" | "number" | "boolean" => {}
        "array" => field["items"] = json!({"type": "string", "enum": field["items"].get("enum")?}),
        _ => return None,
    }
    remove(&mut field, "pattern");
    copy(full, &mut field, "title");
    if !full["default"].is_null() {
        copy(full, &mut field, "default");
    }
    if matches!(full["format"].as_str(), Some("email" | "uri" | "date")) {
        copy(full, &mut field, "format");
    }
    Some(field)
}

/// Finds the variants that have a title, behind any references, options and lists.
fn collect_titles<'a>(
    root: &'a Value,
    schema: &'a Value,
    found: &mut Vec<&'a Value>,
    depth: usize,
) {
    // A form's fields are flat, so only a type that refers to itself goes deeper.
    const MAX_DEPTH: usize = 8;
    if schema.get("const").is_some() && schema.get("title").is_some() {
        found.push(schema);
    } else if depth < MAX_DEPTH {
        let target = schema["$ref"].as_str().and_then(|path| resolve(root, path));
        let branches = list(schema, "oneOf").iter().chain(list(schema, "anyOf"));
        for inner in branches.chain(target).chain(schema.get("items")) {
            collect_titles(root, inner, found, depth + 1);
        }
    }
}

/// Gives each option of an enum its title. One that has none is shown by its value.
fn add_titles(field: &mut Value, titled: &[&Value], titled_options: bool) {
    let title = |value: &Value| {
        let variant = titled.iter().find(|variant| variant["const"] == *value);
        variant.map_or(value, |variant| &variant["title"]).clone()
    };
    let options = |values: &[Value]| -> Value {
        values.iter().map(|value| json!({"const": value, "title": title(value)})).collect()
    };
    if field["type"] == "array" {
        field["items"] = json!({"anyOf": options(list(&field["items"], "enum"))});
    } else if titled_options {
        field["oneOf"] = options(list(field, "enum"));
        remove(field, "enum");
    } else {
        field["enumNames"] = list(field, "enum").iter().map(title).collect();
    }
}
