//! Mends a definition that would make a strict client refuse its whole list. What is valid stays as
//! the text that it came in.

use std::borrow::Cow;
use std::collections::HashSet;

use mcpfn_core::Kind;
use mcpfn_schema::input::made_portable;
use mcpfn_wire::json::{self, decode, quoted};
use mcpfn_wire::scan;
use serde_json::{Value, json};

use crate::mend_schema::{mend_input, mend_output};

/// Common parsers stop at 128 levels, counted from the top of the message.
const DEEPEST: usize = 100;

mcpfn_wire::error_enum! {
    /// Why a definition is left out.
    pub(crate) enum Unusable {
        NotAnObject => "it is not an object, or it nests too deeply",
        NoKey { field: &'static str } => "it has no `{field}`",
        TakesNoObject => "its input schema is not that of an object",
    }
}

pub(crate) struct Mended {
    /// Its name, URI or template.
    pub key: String,
    /// The member that holds that.
    pub field: &'static str,
    pub definition: String,
    /// What was wrong with it.
    pub faults: Vec<String>,
}

/// `field` is the member that names it.
pub(crate) fn mend(
    kind: Kind,
    field: &'static str,
    raw: &str,
    is_portable: bool,
) -> Result<Mended, Unusable> {
    let members =
        scan::whole(raw, DEEPEST).ok().and_then(json::members).ok_or(Unusable::NotAnObject)?;
    // Of two members with one name, clients take the last.
    let mut seen = HashSet::new();
    let last = members.iter().rev().filter(|(name, _)| seen.insert(name));
    let mut last: Vec<(&str, Cow<str>)> =
        last.map(|(name, raw)| (&**name, (*raw).into())).collect();
    last.reverse();
    let key = last.iter().find(|(name, _)| *name == field).and_then(|(_, raw)| json::text(raw));
    let key = key.ok_or(Unusable::NoKey { field })?.into_owned();
    let needed = if kind == Kind::Tool { "inputSchema" } else { "name" };
    if !last.iter().any(|(name, _)| *name == needed) {
        last.push((needed, "null".into()));
    }
    let mut faults = Vec::new();
    let mut kept = Vec::new();
    for (name, raw) in last {
        let Some(mend) = mender(kind, name) else {
            kept.push((name, raw));
            continue;
        };
        let original: Value = decode(&raw).unwrap_or_default();
        let mut value = original.clone();
        let stays = mend(&mut value);
        match (stays, name) {
            (false, "inputSchema") => return Err(Unusable::TakesNoObject),
            (false, "name") => kept.push((name, quoted(&key).into())),
            (false, _) => {}
            (true, "inputSchema") if is_portable => match made_portable(&value) {
                Ok(portable) => kept.push((name, portable.to_string().into())),
                Err(why) => {
                    faults.push(format!("its input schema stays as it is: {why}"));
                    kept.push((name, value.to_string().into()));
                }
            },
            (true, _) if value == original => kept.push((name, raw)),
            (true, _) => kept.push((name, value.to_string().into())),
        }
        // Many servers write null for what they leave out, and nothing is lost with that.
        if (!stays && !original.is_null()) || (stays && value != original) {
            faults.push(format!(
                "its `{name}` is not valid, and is {}",
                if stays { "mended" } else { "left out" }
            ));
        }
    }
    Ok(Mended { key, field, definition: json::on_one_line(json::object(kept)), faults })
}

/// What mends a member that the specification defines, and says whether it can stay.
fn mender(kind: Kind, member: &str) -> Option<fn(&mut Value) -> bool> {
    let mender: fn(&mut Value) -> bool = match (kind, member) {
        (_, "name" | "title" | "description") | (Kind::Resource, "mimeType") => {
            |value: &mut Value| value.is_string()
        }
        (_, "_meta") => |value| value.is_object(),
        (_, "icons") => |icons| each_entry(icons, mend_icon),
        (Kind::Tool, "inputSchema") => mend_input,
        (Kind::Tool, "outputSchema") => mend_output,
        (Kind::Tool, "annotations") => |hints| {
            keep_members(hints, |name, value| match name {
                "title" => value.is_string(),
                "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" => {
                    value.is_boolean()
                }
                _ => true,
            })
        },
        (Kind::Tool, "execution") => |execution| {
            const WAYS: [&str; 3] = ["forbidden", "optional", "required"];
            keep_members(execution, |name, how| {
                name != "taskSupport" || WAYS.iter().any(|way| how == way)
            })
        },
        (Kind::Resource, "size") => |size| size.is_u64(),
        (Kind::Resource, "annotations") => |annotations| keep_members(annotations, is_annotation),
        (Kind::Prompt, "arguments") => |arguments| each_entry(arguments, mend_argument),
        _ => return None,
    };
    Some(mender)
}

fn keep_members(object: &mut Value, is_valid: fn(&str, &Value) -> bool) -> bool {
    object
        .as_object_mut()
        .map(|members| members.retain(|name, value| is_valid(name, value)))
        .is_some()
}

fn each_entry(list: &mut Value, mend: fn(&mut Value) -> bool) -> bool {
    list.as_array_mut().map(|entries| entries.retain_mut(mend)).is_some()
}

fn is_list_of(value: &Value, is_valid: fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|entries| entries.iter().all(is_valid))
}

fn mend_icon(icon: &mut Value) -> bool {
    icon["src"].is_string()
        && keep_members(icon, |name, value| match name {
            "mimeType" => value.is_string(),
            "sizes" => is_list_of(value, Value::is_string),
            "theme" => value == "light" || value == "dark",
            _ => true,
        })
}

fn mend_argument(argument: &mut Value) -> bool {
    if argument.is_string() {
        *argument = json!({"name": argument.take()});
    }
    argument["name"].is_string()
        && keep_members(argument, |name, value| match name {
            "title" | "description" => value.is_string(),
            "required" => value.is_boolean(),
            _ => true,
        })
}

fn is_annotation(name: &str, value: &Value) -> bool {
    match name {
        "audience" => is_list_of(value, |role| role == "user" || role == "assistant"),
        "priority" => value.as_f64().is_some_and(|priority| (0.0..=1.0).contains(&priority)),
        "lastModified" => value.as_str().is_some_and(is_timestamp),
        _ => true,
    }
}

/// Clients insist on the `T`, and on a zone.
fn is_timestamp(text: &str) -> bool {
    let offset = text.len().checked_sub(6).and_then(|at| text.split_at_checked(at));
    let local =
        offset.filter(|(_, zone)| zone.starts_with(['+', '-']) && zone.get(3..4) == Some(":"));
    let in_utc = local.map_or(text.to_owned(), |(time, _)| format!("{time}Z"));
    humantime::parse_rfc3339(&in_utc).is_ok()
}
