//! Derives schemas that stand alone.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use crate::bounds;
use crate::keywords::{resolve, visit};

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
