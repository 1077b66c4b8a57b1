//! What hosts or models trip on in an item's definition.

use mcpfn_wire::kind::Kind;
use serde_json::Value;

use crate::keywords::{list, type_names};

/// Claude Code is reported to cut descriptions here.
const LONGEST_DESCRIPTION: usize = 2048;

/// What the lints look at, in an item of ours or of any other server.
pub struct Outline<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub description: Option<&'a str>,
    pub untyped_arguments: Vec<&'a str>,
}

impl Outline<'_> {
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c);
        if self.kind != Kind::Resource && (self.name.len() > 64 || self.name.contains(is_odd)) {
            problems.push(
                "some hosts refuse this name; keep to 64 letters, digits, `_` and `-`".to_owned(),
            );
        }
        match self.description.map_or(0, |text| text.trim().chars().count()) {
            0 => problems.push("it has no description; add a doc comment".to_owned()),
            length if length > LONGEST_DESCRIPTION => {
                problems.push(format!("its description has {length} characters, and some hosts cut it at {LONGEST_DESCRIPTION}"));
            }
            _ => {}
        }
        problems.extend(self.untyped_arguments.iter().map(|name| {
            format!("`{name}` takes any JSON value, so the model must guess; give it a type")
        }));
        problems
    }
}

/// Roughly what a tool costs in a model's context. Hosts keep the rest of its definition to
/// themselves.
pub fn tokens(name: &str, description: Option<&str>, input_schema: &Value) -> usize {
    /// The usual rule of thumb for English and JSON.
    const BYTES_PER_TOKEN: usize = 4;
    let bytes = name.len() + description.map_or(0, str::len) + input_schema.to_string().len();
    bytes.div_ceil(BYTES_PER_TOKEN)
}

/// The arguments of another server's item that take any value.
pub fn untyped_arguments(input_schema: &Value) -> Vec<&str> {
    let arguments = input_schema["properties"].as_object().into_iter().flatten();
    arguments.filter(|(_, schema)| takes_anything(schema)).map(|(name, _)| name.as_str()).collect()
}

/// A portable schema spells "any value" as a choice among all of JSON's types.
fn takes_anything(schema: &Value) -> bool {
    let keywords = ["type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"];
    let types: Vec<_> = list(schema, "anyOf").iter().flat_map(type_names).collect();
    keywords.iter().all(|keyword| schema.get(keyword).is_none())
        || ["string", "number", "boolean", "array", "object"]
            .iter()
            .all(|name| types.contains(name))
}
