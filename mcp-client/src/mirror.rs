//! The headers that repeat parts of a request's body, for gateways to route by.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_wire::json::{self, excerpt};
use mcpfn_wire::syntax::is_header_name;
use serde_json::Value;

use crate::util::member;

const MARK: &str = "x-mcp-header";

mcpfn_wire::error_enum! {
    pub enum Misuse {
        Mark { header: String, fault: &'static str } => "its `x-mcp-header`, `{header}`, {fault}",
    }
}

/// An argument that a tool wants repeated in a header.
pub(crate) struct Mirrored {
    /// What follows `Mcp-Param-`.
    header: String,
    /// The keys that lead to the argument.
    path: Vec<String>,
}

/// The arguments that an input schema marks, or why the tool cannot be used.
pub(crate) fn find(schema: &Value) -> Result<Vec<Mirrored>, Misuse> {
    let mut found = Vec::new();
    search(schema, Some(&[]), &mut found)?;
    Ok(found)
}

/// `path` is `None` once the way here has gone through anything but `properties`.
fn search(
    schema: &Value,
    path: Option<&[String]>,
    found: &mut Vec<Mirrored>,
) -> Result<(), Misuse> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|inner| search(inner, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let named = || value.as_object().into_iter().flatten();
        match keyword.as_str() {
            MARK => found.push(checked(value, schema, path, found)?),
            "properties" => {
                for (name, inner) in named() {
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    search(inner, path.as_deref(), found)?;
                }
            }
            "$defs" | "definitions" | "patternProperties" | "dependentSchemas" => {
                named().try_for_each(|(_, inner)| search(inner, None, found))?;
            }
            // These hold data, and not schemas.
            "const" | "default" | "enum" | "examples" => {}
            _ => search(value, None, found)?,
        }
    }
    Ok(())
}

fn checked(
    mark: &Value,
    schema: &Value,
    path: Option<&[String]>,
    others: &[Mirrored],
) -> Result<Mirrored, Misuse> {
    let header = mark.as_str().unwrap_or_default();
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let is_simple = |name: &Value| name == "string" || name == "integer" || name == "boolean";
    let fault = match path {
        None | Some([]) => "is not on an argument that `properties` alone lead to",
        _ if !is_header_name(header) => "cannot be part of a header's name",
        _ if others.iter().any(|other| other.header.eq_ignore_ascii_case(header)) => {
            "is used twice"
        }
        _ if !types.iter().any(is_simple)
            || !types.iter().all(|name| is_simple(name) || name == "null") =>
        {
            "is not on a string, an integer or a boolean"
        }
        Some(path) => return Ok(Mirrored { header: header.to_owned(), path: path.to_vec() }),
    };
    Err(Misuse::Mark { header: excerpt(header), fault })
}

/// The headers for a call whose `params` have this JSON text.
pub(crate) fn headers(mirrored: &[Mirrored], params: &str) -> Vec<(String, String)> {
    let header = |Mirrored { header, path }: &Mirrored| {
        let raw =
            path.iter().try_fold(member(params, "arguments")?, |raw, key| member(raw, key))?;
        Some((format!("mcp-param-{header}"), encoded(&json::text(raw).unwrap_or(raw.into()))))
    };
    mirrored.iter().filter_map(header).collect()
}

/// `text` as a header's value, in base64 unless it would arrive as it is.
pub(crate) fn encoded(text: &str) -> String {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !looks_encoded
    {
        return text.to_owned();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}
