//! Reads an entry's `overrides`. They are ours alone, so a field that is not known is a fault.

use mcpfn_core::Transform;
use mcpfn_core::catalog::TransformDetails;
use mcpfn_schema::fault::suggestion;
use serde_json::{Map, Value};

use super::fault::Fault;
use super::fields::plain;
use crate::upstream::Override;

const FIELDS: [&str; 9] = [
    "name",
    "title",
    "description",
    "arguments",
    "annotations",
    "defaults",
    "fixed",
    "allow",
    "confirm",
];

/// Puts the values of variables into a text.
type Expand<'a> = &'a mut dyn FnMut(&Value) -> Result<String, Fault>;

pub(super) fn read(name: &str, all: &Value, expand: Expand) -> Result<Vec<Override>, Fault> {
    let mut overrides = Vec::new();
    for (tool, fields) in
        object(name, all).map_err(|why| Fault { place: vec![name.to_owned()], why })?
    {
        let fault_at = |field: Option<&String>, why: String| Fault {
            place: [name, tool].into_iter().map(String::from).chain(field.cloned()).collect(),
            why: format!("the override of `{}`: {why}", tool.escape_debug()),
        };
        let mut transform = Transform::default();
        for (field, value) in object(tool, fields).map_err(|why| fault_at(None, why))? {
            transform =
                add(transform, field, value, expand).map_err(|why| fault_at(Some(field), why))?;
            if let Some(why) = transform.own_faults().first() {
                return Err(fault_at(Some(field), why.clone()));
            }
        }
        overrides.push(Override { tool: tool.clone(), transform, keeps_prefix: true });
    }
    Ok(overrides)
}

fn object<'a>(name: &str, value: &'a Value) -> Result<&'a Map<String, Value>, String> {
    value.as_object().ok_or_else(|| format!("`{}` must be an object", name.escape_debug()))
}

fn add(
    transform: Transform,
    field: &str,
    value: &Value,
    expand: Expand,
) -> Result<Transform, String> {
    let mut expanded = |value: &Value| expand(value).map_err(|fault| fault.why);
    let members = || object(field, value);
    Ok(match (plain(field).as_str(), value) {
        _ if field.starts_with(['/', '#', '$']) => transform,
        ("name", Value::String(name)) => transform.rename(name),
        ("title", Value::String(title)) => transform.title(title),
        ("description", Value::String(text)) => transform.description(text),
        ("name" | "title" | "description", _) => return Err(format!("`{field}` must be text")),
        ("confirm", Value::Bool(true)) => transform.confirm(),
        ("confirm", Value::Bool(false)) => transform,
        ("confirm", _) => return Err(format!("`{field}` must be true or false")),
        ("allow", Value::Array(rules)) => {
            transform.allow(rules.iter().map(expanded).collect::<Result<Vec<_>, _>>()?)
        }
        ("allow", _) => return Err(format!("`{field}` must be a list")),
        (kind @ ("fixed" | "defaults"), _) => {
            members()?.iter().try_fold(transform, |transform, (name, value)| {
                let value = if value.is_string() { expanded(value)?.into() } else { value.clone() };
                Ok::<_, String>(if kind == "fixed" {
                    transform.fix(name, value)
                } else {
                    transform.default_value(name, value)
                })
            })?
        }
        ("arguments", _) => members()?.iter().try_fold(transform, |transform, (name, said)| {
            let alone = said
                .as_object()
                .filter(|said| said.len() == 1)
                .and_then(|said| said.get("description"));
            let text = alone
                .unwrap_or(said)
                .as_str()
                .ok_or("`arguments` takes only descriptions; give values in `defaults` or `fixed`");
            text.map(|text| transform.describe(name, text))
        })?,
        ("annotations" | "hints", _) => {
            members()?.iter().try_fold(transform, |transform, (name, value)| {
                let set = match plain(name).trim_end_matches("hint") {
                    "readonly" => Transform::read_only,
                    "destructive" => Transform::destructive,
                    "idempotent" => Transform::idempotent,
                    "openworld" => Transform::open_world,
                    _ => return Err(format!("`{}` is not a hint", name.escape_debug())),
                };
                value
                    .as_bool()
                    .map(|value| set(transform, value))
                    .ok_or_else(|| format!("`{name}` must be true or false"))
            })?
        }
        _ => {
            return Err(format!(
                "`{}` is not a field.{}",
                field.escape_debug(),
                suggestion(field, FIELDS.into_iter())
            ));
        }
    })
}
