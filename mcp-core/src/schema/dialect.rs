//! Refuses a raw schema that would be misread as JSON Schema 2020-12.

use serde_json::Value;

const CURRENT: &str = "json-schema.org/draft/2020-12/schema";

/// Looks at the keywords of `schema` itself, and not at the schemas inside it.
pub fn check(schema: &Value, is_root: bool) -> Result<(), String> {
    let is_current = |uri: &str| uri.trim_end_matches('#').ends_with(CURRENT);
    if let Some(other) = schema.get("$schema").filter(|uri| !uri.as_str().is_some_and(is_current)) {
        return Err(format!(
            "`$schema` is {other}, but only JSON Schema 2020-12 can be enforced; see that the schema means the same in it, and leave `$schema` out"
        ));
    }
    for keyword in ["exclusiveMinimum", "exclusiveMaximum"] {
        if schema[keyword].is_boolean() {
            return Err(format!("in JSON Schema 2020-12, `{keyword}` is the bound itself"));
        }
    }
    if schema.get("$recursiveRef").is_some() {
        return Err("`$recursiveRef` is of an older draft; use `$ref`".to_owned());
    }
    if !is_root && schema.get("$id").is_some() && schema.to_string().contains(r#""$ref":"#) {
        return Err("an inner `$id` changes what its `$ref`s mean; leave it out".to_owned());
    }
    Ok(())
}
