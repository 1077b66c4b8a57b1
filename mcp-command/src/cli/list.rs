//! `list`: each item's signature, laid out for a person.

use std::collections::HashSet;

use mcpfn_core::Kind;
use mcpfn_schema::keywords::{list, type_names};
use mcpfn_wire::extension::is_app_only;
use serde_json::{Value, json};

use super::terminal::{harmless, has_colour};
use crate::described::{Described, Entry};

pub(super) fn render(server: &Described, as_json: bool) -> String {
    let items: Vec<_> = server.items.iter().filter(|item| item.is_visible).collect();
    let skills: Vec<_> = items.iter().filter_map(|item| item.skill.as_ref()).collect();
    if as_json {
        let mut lists =
            json!({"tools": [], "resources": [], "resourceTemplates": [], "prompts": []});
        for item in &items {
            let key = if item.definition.get("uriTemplate").is_some() {
                "resourceTemplates".to_owned()
            } else {
                format!("{}s", item.kind)
            };
            match &mut lists[key] {
                Value::Array(list) => list.push(item.definition.clone()),
                absent => *absent = json!([item.definition]),
            }
        }
        if !skills.is_empty() {
            lists["skills"] = skills.into_iter().cloned().collect();
        }
        return format!("{lists:#}\n");
    }
    let colour = has_colour(&std::io::stdout());
    let paint = |code: u8, text: &str| {
        let text = harmless(text);
        if colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text }
    };
    let mut out = format!("{} {}\n", paint(1, &server.name), harmless(&server.version));
    let files = skills.iter().flat_map(|skill| list(skill, "resources"));
    let skill_files: HashSet<_> = files.filter_map(|file| file["uri"].as_str()).collect();
    for (kind, heading) in [
        (Kind::Tool, "Tools"),
        (Kind::Resource, "Resources"),
        (Kind::Prompt, "Prompts"),
        (Kind::Event, "Events"),
    ] {
        let listed = items
            .iter()
            .filter(|item| item.kind == kind && !skill_files.contains(item.key.as_str()));
        for (index, item) in listed.enumerate() {
            if index == 0 {
                out += &format!("\n{}\n", paint(1, heading));
            }
            out += &format!("  {}{}\n", paint(36, &item.key), harmless(&signature(item)));
            if let Some(summary) = item.description().and_then(|text| text.split("\n\n").next()) {
                out += &format!("      {}\n", paint(2, &summary.replace('\n', " ")));
            }
        }
    }
    if !skills.is_empty() {
        out += &format!("\n{}\n", paint(1, "Skills"));
    }
    for skill in skills {
        let uri = skill["uri"].as_str().unwrap_or_default();
        let count = list(skill, "resources").len();
        out +=
            &format!("  {}  [{count} file{}]\n", paint(36, uri), if count == 1 { "" } else { "s" });
        let description = skill["frontmatter"]["description"].as_str().unwrap_or_default();
        out += &format!("      {}\n", paint(2, &description.trim().replace('\n', " ")));
    }
    out
}

fn signature(item: &Entry) -> String {
    let definition = &item.definition;
    let mut text = match item.kind {
        Kind::Resource => String::new(),
        _ => format!("({})", fields(&item.simplified_schema, 1)),
    };
    if let Some(output) = definition.get("outputSchema").or(definition.get("payloadSchema")) {
        let is_wrapped = output["properties"]
            .as_object()
            .is_some_and(|fields| fields.len() == 1 && fields.contains_key("result"));
        let returned = if is_wrapped { &output["properties"]["result"] } else { output };
        // A long list of fields would bury the arguments. `--json` has it.
        let depth = if shape(returned, 1).len() <= 56 { 1 } else { 0 };
        text += &format!(" -> {}", shape(returned, depth));
    }
    let hints = [
        ("readOnlyHint", "read-only"),
        ("destructiveHint", "destructive"),
        ("idempotentHint", "idempotent"),
    ];
    let hints = hints
        .into_iter()
        .filter(|(key, _)| definition["annotations"][key] == true)
        .map(|(_, word)| word);
    let notes: Vec<_> = hints
        .chain(definition["mimeType"].as_str())
        .chain(is_app_only(&definition["_meta"]).then_some("app-only"))
        .chain(definition["_meta"]["ui"]["resourceUri"].as_str())
        .chain(item.scopes.iter().map(String::as_str))
        .collect();
    if notes.is_empty() { text } else { format!("{text}  [{}]", notes.join(", ")) }
}

fn fields(object: &Value, depth: usize) -> String {
    let each = object["properties"].as_object().into_iter().flatten().map(|(name, schema)| {
        let mark =
            if list(object, "required").iter().any(|entry| entry == name) { "" } else { "?" };
        format!("{name}{mark}: {}", shape(schema, depth))
    });
    each.collect::<Vec<_>>().join(", ")
}

/// A schema in a few words, with objects spelled out `depth` levels down.
pub(super) fn shape(schema: &Value, depth: usize) -> String {
    let branches = list(schema, "anyOf")
        .iter()
        .chain(list(schema, "oneOf"))
        .map(|branch| shape(branch, depth));
    let mut each: Vec<_> = list(schema, "enum")
        .iter()
        .chain(schema.get("const"))
        .map(Value::to_string)
        .chain(branches)
        .collect();
    if each.is_empty() {
        each.extend(type_names(schema).into_iter().map(|name| match name {
            "array" => format!("[{}]", shape(&schema["items"], depth)),
            "object" if depth > 0 && schema.get("properties").is_some() => {
                format!("{{{}}}", fields(schema, depth - 1))
            }
            _ => name.to_owned(),
        }));
    }
    each.dedup();
    match schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        Some(name) => name.to_owned(),
        None if each.is_empty() => "any".to_owned(),
        None => each.join(" | "),
    }
}
