//! The flat schemas that a client can show to its user as a form.

use serde_json::{Value, json};

use super::portable::{self, copy};
use super::{Derive, input_generator, remove, standalone};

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
    pub fn derive(derive: Derive) -> Result<Form, String> {
        let mut generator = input_generator();
        let mut full = standalone(derive(&mut generator).to_value(), generator);
        let wrapped = full["type"] != "object";
        if wrapped {
            let definitions = remove(&mut full, "$defs").unwrap_or_else(|| json!({}));
            full = json!({"type": "object", "properties": {SOLE_FIELD: full}, "required": [SOLE_FIELD], "$defs": definitions});
        }
        let portable = portable::input(&full);
        let mut requested = json!({"type": "object", "properties": {}});
        copy(&portable, &mut requested, "required");
        for (name, field) in portable["properties"].as_object().into_iter().flatten() {
            let field = form_field(field, &full["properties"][name]).ok_or_else(|| {
                format!("a form cannot ask for `{name}`: use text, a number, a boolean, an enum or a list of an enum")
            })?;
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
