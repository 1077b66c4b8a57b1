//! An item's arguments: the schema that they are held to, and the one that clients are shown.

use mcpfn_wire::json::Members;
use serde_json::{Value, json};

use crate::compile::Compiled;
use crate::conform::{Rules, UnknownKeys};
use crate::error::SchemaError;
use crate::headers::{self, Mirrored};
use crate::keywords::visit;
use crate::parameters::Parameters;
use crate::style::SchemaStyle;
use crate::{bounds, hosts, patch, portable, strict};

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

impl Input {
    /// `raw` is a schema of the user's own, which replaces the derived one.
    pub fn new(
        parameters: &Parameters,
        raw: Option<&Value>,
        rules: Rules,
    ) -> Result<Input, SchemaError> {
        let derived = parameters.derive()?;
        let full = raw.unwrap_or(&derived.schema);
        if full["type"] != "object" {
            return Err(SchemaError::NotAnObject { role: "input" });
        }
        let compiled = if raw.is_some() { Compiled::raw(full) } else { Compiled::new(full) }?;
        if raw.is_none() {
            if let Some(fault) = compiled.misplaced_bound() {
                return Err(SchemaError::MisplacedBound { advice: fault });
            }
            if let Some((name, default)) = compiled.refused_default() {
                return Err(SchemaError::RefusedDefault {
                    name: name.to_string(),
                    default: default.to_string(),
                });
            }
            if let Some((name, example)) = compiled.refused_example() {
                let (name, example) = (name.to_owned(), example.to_owned());
                return Err(SchemaError::RefusedExample { name, example });
            }
        }
        // A schema that names no key, for a function that takes any, leaves none unknown.
        let is_free_form =
            derived.schema.get("additionalProperties").is_some_and(|rest| *rest != false)
                && compiled.layers(compiled.root()).iter().all(|layer| layer.properties.is_empty());
        let unknown_keys =
            if is_free_form { UnknownKeys::RefuseMisspelled } else { rules.unknown_keys };
        Ok(Input {
            is_plain: raw.is_none()
                && compiled.is_plain()
                && !(rules.strict_mode && compiled.has_clearable()),
            rules: Rules { derived: raw.is_none(), unknown_keys, ..rules },
            named: parameters.names(),
            is_unit: derived.is_unit,
            headers: headers::find(&compiled)?,
            compiled,
        })
    }

    /// Whether every key is an argument's own name, and none is repeated.
    pub fn knows_each_once(&self, members: &Members) -> bool {
        let known = &self.compiled.root().properties;
        members.iter().enumerate().all(|(index, (key, _))| {
            known.iter().any(|property| property.name == *key)
                && members[..index].iter().all(|(earlier, _)| earlier != key)
        })
    }
}

/// A derived schema, with all that it enforces.
pub fn enforced(mut full: Value) -> Value {
    visit(&mut full, &mut |node| {
        bounds::remove_marks(node);
        // Before 2026-07-28, a property's schema must be an object.
        if *node == true {
            *node = json!({});
        }
    });
    patch::describe_marks(&mut full);
    full
}

/// A derived schema, as clients are shown it.
pub fn published(derived: Value, style: SchemaStyle) -> Value {
    if style == SchemaStyle::Full {
        let mut full = enforced(derived);
        hosts::describe_patterns(&mut full);
        return full;
    }
    let mut published = portable::input(&derived);
    hosts::drop_refused_keywords(&mut published);
    if style == SchemaStyle::OpenAiStrict {
        published = strict::input(published);
    }
    patch::describe_marks(&mut published);
    if style == SchemaStyle::Portable {
        hosts::spell_out_open_values(&mut published);
    }
    published
}

/// Another server's input schema, in the subset that hosts accept.
pub fn made_portable(schema: &Value) -> Result<Value, SchemaError> {
    let mut published = portable::foreign_input(schema)?;
    hosts::drop_refused_keywords(&mut published);
    hosts::spell_out_open_values(&mut published);
    Ok(published)
}

/// At least the bytes that `schema` is published in, whatever the style. Up to `enough` it may be a
/// generous guess, which is far quicker.
pub fn largest_published_size(schema: &Value, enough: usize) -> usize {
    /// What spelling out "any value", or saying bounds in words, adds to one schema.
    const GROWTH: usize = 500;
    let text = schema.to_string();
    let guess = 3 * text.len() + GROWTH * text.matches('{').count();
    if guess <= enough {
        return guess;
    }
    let styles = [SchemaStyle::Portable, SchemaStyle::OpenAiStrict, SchemaStyle::Full];
    let sizes = styles.map(|style| published(schema.clone(), style).to_string().len());
    sizes.into_iter().max().unwrap_or_default()
}

/// A derived schema in few keywords, for showing to people.
pub fn simplified(derived: &Value) -> Value {
    let mut simple = portable::input(derived);
    patch::describe_marks(&mut simple);
    simple
}
