//! Refuses a raw schema that would be misread as JSON Schema 2020-12.

use serde_json::Value;

use crate::error::SchemaError;

const CURRENT: &str = "json-schema.org/draft/2020-12/schema";

/// Looks at the keywords of `schema` itself, and not at the schemas inside it.
pub(crate) fn check(schema: &Value, is_root: bool) -> Result<(), SchemaError> {
    let is_current = |uri: &str| uri.trim_end_matches('#').ends_with(CURRENT);
    if let Some(other) = schema.get("$schema").filter(|uri| !uri.as_str().is_some_and(is_current)) {
        return Err(SchemaError::OtherDraft { named: other.to_string() });
    }
    for keyword in ["exclusiveMinimum", "exclusiveMaximum"] {
        if schema[keyword].is_boolean() {
            return Err(SchemaError::BooleanBound { keyword });
        }
    }
    if schema.get("$recursiveRef").is_some() {
        return Err(SchemaError::RecursiveRef);
    }
    if !is_root && schema.get("$id").is_some() && schema.to_string().contains(r#""$ref":"#) {
        return Err(SchemaError::InnerId);
    }
    Ok(())
}
