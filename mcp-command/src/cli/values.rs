//! Turns what a person types into JSON, guided by a schema.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_core::{Error, Result};
use mcpfn_schema::flatten::{Flat, alternatives};
use serde_json::{Map, Value, json};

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
    let mut arguments = Map::new();
    for word in words {
        let (left, text) =
            word.split_once('=').ok_or_else(|| Error::msg(format!("`{word}` is not KEY=VALUE")))?;
        let (key, form) = Form::split(left, schema);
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
        let value = form.read(text, property, schema);
        let value = value.map_err(|why| Error::msg(format!("`{key}`: {}", why.words(key))))?;
        match (arguments.get_mut(key), value) {
            (None, value) => drop(arguments.insert(key.to_owned(), value)),
            (Some(Value::Array(held)), Value::Array(more)) => held.extend(more),
            _ => bail!("`{key}` is given twice"),
        }
    }
    Ok(arguments.into())
}

/// What follows the `=` of a word.
#[derive(Clone, Copy)]
enum Form {
    Typed,
    Json,
    File,
    FileAsBase64,
}

enum Unreadable<'a> {
    AmbiguousNull,
    Json(serde_json::Error),
    File(&'a str, std::io::Error),
    NotText(&'a str),
}

impl Unreadable<'_> {
    fn words(&self, key: &str) -> String {
        match self {
            Unreadable::AmbiguousNull => format!(
                "it takes both null and text. Write `{key}:=null` for null, or `{key}:='\"null\"'` for the word"
            ),
            Unreadable::Json(error) => format!("what follows `:=` is not valid JSON: {error}"),
            Unreadable::File(path, error) => format!("cannot read {path}: {error}"),
            Unreadable::NotText(path) => format!(
                "{path} is not UTF-8 text. To send its bytes as base64, write `{key}@base64=FILE`"
            ),
        }
    }
}

impl Form {
    /// The key, without the mark that ends it. An argument's own name may end as a mark does.
    fn split<'a>(left: &'a str, schema: &Value) -> (&'a str, Form) {
        let marks = [(":", Form::Json), ("@", Form::File), ("@base64", Form::FileAsBase64)];
        let marked =
            marks.into_iter().find_map(|(mark, form)| Some((left.strip_suffix(mark)?, form)));
        marked.filter(|_| schema["properties"][left].is_null()).unwrap_or((left, Form::Typed))
    }

    fn read<'a>(
        self,
        text: &'a str,
        schema: &Value,
        root: &Value,
    ) -> Result<Value, Unreadable<'a>> {
        let branches = alternatives(root, schema).unwrap_or_default();
        let takes = |name| branches.iter().any(|branch| branch.types().contains(&name));
        let bytes = || std::fs::read(text).map_err(|error| Unreadable::File(text, error));
        match self {
            Form::Typed if text == "null" && takes("string") && takes("null") => {
                Err(Unreadable::AmbiguousNull)
            }
            Form::Typed => Ok(typed(text, schema, root)),
            Form::Json => text.parse().map_err(Unreadable::Json),
            Form::File if !takes_base64(schema, root) => {
                let whole = String::from_utf8(bytes()?).map_err(|_| Unreadable::NotText(text))?;
                let whole = whole.trim_start_matches('\u{feff}');
                let is_text = takes("string") || branches.iter().all(|one| one.types().is_empty());
                Ok(if is_text { whole.into() } else { typed(whole.trim(), schema, root) })
            }
            Form::File | Form::FileAsBase64 => {
                let encoded = BASE64_STANDARD.encode(bytes()?);
                Ok(if takes("array") { json!([encoded]) } else { encoded.into() })
            }
        }
    }
}

/// Whether it is base64 text, or a list of that.
fn takes_base64(schema: &Value, root: &Value) -> bool {
    let branches = |schema| alternatives(root, schema).unwrap_or_default();
    let is_base64 = |branch: &Flat| {
        branch.first("contentEncoding") == "base64"
            || matches!(branch.first("format").as_str(), Some("base64" | "byte"))
    };
    branches(schema)
        .iter()
        .any(|one| is_base64(one) || branches(one.first("items")).iter().any(is_base64))
}

/// Marks the properties of `simplified` that `full` shows to be base64.
pub(super) fn mark_base64(simplified: &mut Value, full: &Value) {
    let branches = alternatives(full, full).unwrap_or_default();
    for (name, schemas) in branches.iter().flat_map(Flat::properties) {
        let property = simplified.get_mut("properties").and_then(|all| all.get_mut(name));
        if let Some(Value::Object(property)) = property
            && schemas.iter().any(|schema| takes_base64(schema, full))
        {
            property.insert("contentEncoding".to_owned(), "base64".into());
        }
    }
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

    #[test]
    fn a_name_that_ends_as_a_mark_does_is_still_that_name() {
        let schema = json!({"properties": {"to@": {"type": "string"}, "n": {"type": "string"}}});
        let words = ["to@=ann", "n:=[1]"].map(String::from);
        assert_eq!(arguments(&words, &schema, &[][..]).unwrap(), json!({"to@": "ann", "n": [1]}));
    }
}
