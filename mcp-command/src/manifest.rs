//! A server's whole contract as stable JSON, and what has changed since one was saved.

use std::fmt;
use std::path::Path;

use mcpfn_core::{Error, Result, Server};
use mcpfn_schema::compare::{Direction, breaks};
use mcpfn_wire::extension::is_app_only;
use mcpfn_wire::kind::{ALL_KINDS, KINDS};
use serde_json::{Value, json};

use crate::described::Described;

const FORMAT: u64 = 1;

/// Describes every item of a server with its schemas, as JSON to commit. Keys are sorted, so the
/// text changes only when the contract does.
///
/// `assert_compatible` checks a later build against it.
///
/// ```
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// # fn main() -> Result<()> {
/// let text = mcpfn::testing::manifest(&server!(add).build()?);
/// let manifest: Value = text.parse()?;
/// assert_eq!(manifest["tools"]["add"]["inputSchema"]["required"], json!(["a", "b"]));
/// # Ok(()) }
/// ```
pub fn manifest(server: &Server) -> String {
    write(&Described::of_server(server))
}

pub fn write(server: &Described) -> String {
    format!("{:#}\n", contract(server))
}

fn contract(server: &Described) -> Value {
    let info = json!({"name": server.name, "version": server.version});
    let mut contract =
        json!({"format": FORMAT, "server": info, "tools": {}, "resources": {}, "prompts": {}});
    for item in &server.items {
        let mut entry = item.definition.clone();
        // What hosts are shown leaves out the width of an integer, a format and much else.
        entry["enforcedSchema"] = item.enforced_schema.clone();
        if !item.scopes.is_empty() {
            entry["scopes"] = json!(item.scopes);
        }
        if item.requires_task {
            entry["requiresTask"] = true.into();
        }
        if let Some(skill) = &item.skill {
            entry["skill"] = skill.clone();
        }
        contract[format!("{}s", item.kind)][&item.key] = entry;
    }
    contract.sort_all_objects();
    contract
}

#[derive(Default)]
pub struct Changes {
    pub breaking: Vec<String>,
    pub compatible: Vec<String>,
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.breaking.is_empty() && self.compatible.is_empty() {
            return writeln!(f, "No changes.");
        }
        for (heading, changes) in [("Breaking", &self.breaking), ("Compatible", &self.compatible)] {
            if !changes.is_empty() {
                writeln!(f, "{heading} changes:\n  {}", changes.join("\n  "))?;
            }
        }
        Ok(())
    }
}

mcpfn_wire::error_enum! {
    enum Unreadable {
        File { cause: String } => "{cause}",
        Encoding => "it is not UTF-8 (PowerShell's `>` writes UTF-16); save it as UTF-8",
        Syntax { cause: String } => "it is not JSON: {cause}",
        Newer { format: u64 } => "it has format {format}, from a newer mcpfn",
        OtherJson => "it is not what the `manifest` command prints",
    }
}

fn load(path: &Path) -> Result<Value, Unreadable> {
    let text = std::fs::read_to_string(path).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => Unreadable::Encoding,
        _ => Unreadable::File { cause: error.to_string() },
    })?;
    let saved: Value = text
        .trim_start_matches('\u{feff}')
        .parse()
        .map_err(|error: serde_json::Error| Unreadable::Syntax { cause: error.to_string() })?;
    let has_items = |kind| {
        saved[format!("{kind}s")]
            .as_object()
            .is_some_and(|items| items.values().all(Value::is_object))
    };
    match saved["format"].as_u64() {
        Some(FORMAT) if KINDS.into_iter().all(has_items) => Ok(saved),
        Some(format) if format > FORMAT => Err(Unreadable::Newer { format }),
        _ => Err(Unreadable::OtherJson),
    }
}

pub fn check(server: &Described, path: &Path) -> Result<Changes> {
    let old = load(path)
        .map_err(|why| Error::msg(format!("cannot read the manifest {}: {why}", path.display())))?;
    let new = contract(server);
    let mut changes = Changes::default();
    if old["server"] != new["server"] {
        changes.compatible.push(format!("the server is now {} {}", server.name, server.version));
    }
    for kind in ALL_KINDS {
        let old = &old[format!("{kind}s")];
        let new = &new[format!("{kind}s")];
        for (key, before) in old.as_object().into_iter().flatten() {
            let label = |change: &str| format!("{kind} `{key}`: {change}");
            let Some(after) = new.get(key) else {
                changes.breaking.push(label("removed"));
                continue;
            };
            let item = compare_item(before, after);
            changes.breaking.extend(item.breaking.iter().map(|change| label(change)));
            changes.compatible.extend(item.compatible.iter().map(|change| label(change)));
        }
        let added = new.as_object().into_iter().flatten().filter(|(key, _)| old.get(key).is_none());
        changes.compatible.extend(added.map(|(key, _)| format!("{kind} `{key}`: added")));
    }
    Ok(changes)
}

fn compare_item(old: &Value, new: &Value) -> Changes {
    let mut changes = Changes::default();
    let fields: std::collections::BTreeSet<_> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|item| item.keys()).collect();
    // These two are derived from the enforced schema, in a style that an operator can choose.
    let is_derived = |field: &str| ["arguments", "inputSchema"].contains(&field);
    for field in fields.into_iter().filter(|field| old[field] != new[field] && !is_derived(field)) {
        let before = &old[field];
        let after = &new[field];
        let found = match field.as_str() {
            "enforcedSchema" => breaks(before, after, Direction::Input),
            "payloadSchema" => breaks(before, after, Direction::Output),
            "outputSchema" if after.is_null() => {
                vec!["it no longer returns structured content".to_owned()]
            }
            "outputSchema" if !before.is_null() => breaks(before, after, Direction::Output),
            "mimeType" => vec![format!("its MIME type was {before} and is {after}")],
            "_meta" if is_app_only(after) && !is_app_only(before) => {
                vec!["it is now only for pages".to_owned()]
            }
            "skill" if after.is_null() => vec!["it is no longer a skill".to_owned()],
            "requiresTask" if after == true => {
                vec!["it now requires a client that supports tasks".to_owned()]
            }
            "scopes" => {
                let added =
                    after.as_array().into_iter().flatten().filter(|scope| {
                        !before.as_array().is_some_and(|held| held.contains(scope))
                    });
                added.map(|scope| format!("it now needs the scope {scope}")).collect()
            }
            _ => Vec::new(),
        };
        if found.is_empty() {
            changes
                .compatible
                .push(format!("{} changed", field.replace("enforcedSchema", "input")));
        }
        changes.breaking.extend(found);
    }
    changes
}
