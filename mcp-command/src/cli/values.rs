//! Turns what a person types into JSON, guided by a schema.

use std::io::Read;

use mcpfn_core::{Error, Result};
use mcpfn_schema::flatten::{Flat, alternatives};
use serde_json::{Value, json};

// Another server's schema may refer to itself.
const DEEPEST: usize = 16;

/// A call's arguments, from `KEY=VALUE` words, one JSON object, or `-` for an object on stdin.
pub(super) fn arguments(words: &[String], schema: &Value, stdin: impl Read) -> Result<Value> {
    let object = |text: &str| match text.trim_start_matches('\u{feff}').parse() {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => bail!("the arguments must be a JSON object"),
        Err(error) => bail!("the arguments are not valid JSON: {error}"),
    };
    match words {
        [only] if only == "-" => return object(&std::io::read_to_string(stdin)?),
        [only] if only.trim_start().starts_with('{') => return object(only),
        _ => {}
    }
    let mut arguments = json!({});
    for word in words {
        let (key, text) =
            word.split_once('=').ok_or_else(|| Error::msg(format!("`{word}` is not KEY=VALUE")))?;
        let property = &schema["properties"][key];
        // Many servers ignore keys that they do not know; a person would rather be told.
        if let Some(known) = schema["properties"].as_object()
            && property.is_null()
            && !matches!(schema["additionalProperties"], Value::Object(_) | Value::Bool(true))
        {
            let known: Vec<_> = known.keys().map(|name| format!("`{name}`")).collect();
            bail!(
                "there is no argument `{key}`; {}",
                if known.is_empty() {
                    "it takes none".to_owned()
                } else {
                    format!("it takes {}", known.join(", "))
                }
            );
        }
        match (&mut arguments[key], typed(text, property, schema)) {
            (held @ Value::Null, value) => *held = value,
            (Value::Array(held), Value::Array(more)) => held.extend(more),
            _ => bail!("`{key}` is given twice"),
        }
    }
    Ok(arguments)
}

/// What `text` means as a value of `schema`. For a list, it is the list in JSON, or one item.
pub(super) fn typed(text: &str, schema: &Value, root: &Value) -> Value {
    typed_within(text, schema, root, DEEPEST)
}

fn typed_within(text: &str, schema: &Value, root: &Value, depth_left: usize) -> Value {
    let branches = alternatives(root, schema).unwrap_or_default();
    let takes = |name| branches.iter().find(|branch| branch.types().contains(&name));
    let lists_it = |branch: &Flat| branch.listed_values().iter().any(|one| one == text);
    match (text.parse::<Value>(), takes("array")) {
        (Ok(parsed @ Value::Object(_)), _) if takes("object").is_some() => parsed,
        _ if takes("string").is_some() || branches.iter().any(lists_it) || depth_left == 0 => {
            text.into()
        }
        _ if ["", "null"].contains(&text) => Value::Null,
        // An integer too large for JSON's own types would lose digits; the server reads it from text.
        (Ok(parsed), None)
            if parsed.is_f64() && takes("integer").is_some() && !text.contains(['.', 'e', 'E']) =>
        {
            text.into()
        }
        (Ok(parsed @ Value::Array(_)), _) | (Ok(parsed), None) => parsed,
        (_, Some(array)) => json!([typed_within(text, array.first("items"), root, depth_left - 1)]),
        (Err(_), None) => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_however_a_schema_says_so() {
        let root = json!({"$defs": {"text": {"type": "string"}, "loop": {"$ref": "#/$defs/loop"}}});
        let text = json!({"$ref": "#/$defs/text"});
        for schema in
            [json!({"allOf": [text]}), json!({"oneOf": [text]}), json!({"enum": ["1", "2"]})]
        {
            assert_eq!(typed("1", &schema, &root), "1", "{schema}");
        }
        assert_eq!(typed("1", &json!({"type": "array", "items": text}), &root), json!(["1"]));
        assert_eq!(typed("1", &json!({"$ref": "#/$defs/loop"}), &root), 1);
    }
}
