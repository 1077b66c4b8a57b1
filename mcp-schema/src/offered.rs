//! Another server's input schema, in the style that a model's API asks for.

use serde_json::Value;

use crate::compile::Compiled;
use crate::conform::{Rules, UnknownKeys};
use crate::error::SchemaError;
use crate::flatten::alternatives;
use crate::keywords::{remove, required_names, visit};
use crate::patch::{CLEARABLE, MEANING};
use crate::style::SchemaStyle;
use crate::{hosts, portable, strict};

/// A tool's input schema as a model is shown it, and the way back to the arguments of the tool.
///
/// ```
/// use mcpfn::client::ModelSchema;
/// use mcpfn::{SchemaStyle, json};
///
/// let listed = json!({"type": "object", "properties": {"limit": {"type": "integer"}}});
/// let shown = ModelSchema::new(&listed, SchemaStyle::OpenAiStrict)?;
/// assert_eq!(shown.schema()["required"], json!(["limit"]));
/// // In that style, null stands for an argument that is left out.
/// assert_eq!(shown.arguments(json!({"limit": null})), json!({}));
/// # Ok::<(), mcpfn::Error>(())
/// ```
pub struct ModelSchema {
    shown: Value,
    original: Compiled,
    style: SchemaStyle,
}

/// Why a schema cannot be written in another style.
#[derive(Debug)]
pub struct UnusableSchema(SchemaError);

impl std::fmt::Display for UnusableSchema {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for UnusableSchema {}

impl ModelSchema {
    /// Writes `input_schema` in `style`. It fails if that is not a JSON Schema for an object.
    pub fn new(input_schema: &Value, style: SchemaStyle) -> Result<ModelSchema, UnusableSchema> {
        if input_schema["type"] != "object" {
            return Err(UnusableSchema(SchemaError::NotAnObject { role: "input" }));
        }
        let mut marked = input_schema.clone();
        visit(&mut marked, &mut |node| mark_meaningful_nulls(input_schema, node));
        let original = Compiled::new(&marked).map_err(UnusableSchema)?;
        let shown = match style {
            SchemaStyle::Full => input_schema.clone(),
            _ => rewritten(&marked, style).map_err(UnusableSchema)?,
        };
        Ok(ModelSchema { shown, original, style })
    }

    /// The schema to give to the model's API.
    pub fn schema(&self) -> &Value {
        &self.shown
    }

    /// The arguments to send, for those that the model wrote. Slips such as `"7"` for an integer
    /// are repaired. Any other fault is left for the server to report.
    pub fn arguments(&self, written: Value) -> Value {
        let rules = Rules {
            repair: true,
            unknown_keys: UnknownKeys::Allow,
            strict_mode: self.style == SchemaStyle::OpenAiStrict,
            ..Rules::EXACT
        };
        self.original.conform(&written.to_string(), rules).0.parse().unwrap_or(written)
    }
}

fn rewritten(marked: &Value, style: SchemaStyle) -> Result<Value, SchemaError> {
    let mut shown = portable::foreign_input(marked)?;
    hosts::drop_refused_keywords(&mut shown);
    if style == SchemaStyle::OpenAiStrict {
        // An mcpfn server says this of a patch, and in this style null does not clear.
        visit(&mut shown, &mut |node| {
            if let Some(description) = node["description"].as_str() {
                node["description"] = description.replace(MEANING, "").trim().into();
            }
        });
        shown = strict::input(shown);
    } else {
        hosts::spell_out_open_values(&mut shown);
    }
    visit(&mut shown, &mut |node| drop(remove(node, CLEARABLE)));
    Ok(shown)
}

/// Marks each optional property for which null may differ from absence, so that both can be sent.
fn mark_meaningful_nulls(root: &Value, object: &mut Value) {
    let required = required_names(object);
    let Some(Value::Object(properties)) = object.get_mut("properties") else { return };
    for (name, property) in properties.iter_mut().filter(|(_, property)| property.is_object()) {
        let branches = alternatives(root, property).unwrap_or_default();
        let takes_null = branches.iter().any(|branch| branch.types().contains(&"null"));
        let is_null_by_default = property.get("default").is_some_and(Value::is_null);
        if takes_null && !is_null_by_default && !required.contains(name) {
            property[CLEARABLE] = true.into();
        }
    }
}
