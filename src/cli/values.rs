//! Turns what a person types into JSON, guided by a schema.

use std::fs::File;

use mcpfn_core::support::{list, type_names};
use mcpfn_core::{Error, Result};
use serde_json::{Value, json};

use crate::bail;

/// A call's arguments, from `KEY=VALUE` words, one JSON object, or `-` for an object on stdin.
pub fn arguments(words: &[&str], schema: &Value, stdin: &File) -> Result<Value> {
    let object = |text: &str| match text.trim_start_matches('\u{feff}').parse() {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => bail!("the arguments must be a JSON object"),
        Err(error) => bail!("the arguments are not valid JSON: {error}"),
    };
    match words {
        ["-"] => return object(&std::io::read_to_string(stdin)?),
        [only] if only.trim_start().starts_with('{') => return object(only),
        _ => {}
    }
    let mut arguments = json!({});
    for word in words {
        let (key, text) =
            word.split_once('=').ok_or_else(|| Error::msg(format!("`{word}` is not KEY=VALUE")))?;
        let property = &schema["properties"][key];
        // A server ignores keys that it does not know; a person would rather be told.
        if let Some(known) = schema["properties"].as_object()
            && property.is_null()
            && !schema["additionalProperties"].is_object()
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
        match (&mut arguments[key], typed(text, property)) {
            (held @ Value::Null, value) => *held = value,
            (Value::Array(held), Value::Array(more)) => held.extend(more),
            _ => bail!("`{key}` is given twice"),
        }
    }
    Ok(arguments)
}

/// What `text` means as a value of `schema`. For a list, it is the list in JSON, or one item.
pub fn typed(text: &str, schema: &Value) -> Value {
    let branches: Vec<_> = list(schema, "anyOf").iter().chain([schema]).collect();
    let takes = |name| branches.iter().find(|branch| type_names(branch).contains(&name));
    match (text.parse::<Value>(), takes("array")) {
        (Ok(parsed @ Value::Object(_)), _) if takes("object").is_some() => parsed,
        _ if takes("string").is_some() => text.into(),
        _ if ["", "null"].contains(&text) => Value::Null,
        // An integer too large for JSON's own types would lose digits; the server reads it from text.
        (Ok(parsed), None)
            if parsed.is_f64() && takes("integer").is_some() && !text.contains(['.', 'e', 'E']) =>
        {
            text.into()
        }
        (Ok(parsed @ Value::Array(_)), _) | (Ok(parsed), None) => parsed,
        (_, Some(array)) => json!([typed(text, &array["items"])]),
        (Err(_), None) => text.into(),
    }
}
