//! Reads the list of servers that people already have for their host.

mod api;
mod document;
mod entry;
mod env_file;
mod fault;
mod fields;
mod login;
mod overrides;
mod policy;
mod server;
mod variables;

use std::path::{Path, PathBuf};

use mcpfn_core::{Error, Result};
use serde_json::Value;

use self::document::{Document, NotValid, Place};
use self::entry::Entry;
use self::fault::Fault;
use self::policy::Policy;
use self::variables::Variables;
use crate::text_file;
use crate::upstream::Upstream;

/// Where hosts keep their servers.
const SECTIONS: [&[&str]; 9] = [
    &["mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp.servers"],
    &["mcp_servers"],
    &["context_servers"],
    &["amp.mcpServers"],
    &["customizations", "vscode", "mcp", "servers"],
    &["extensions"],
];
/// The folders that hosts keep in a project, and the files that they keep at its top.
const HOSTS_FOLDERS: &str =
    ".vscode .cursor .gemini .qwen .roo .codex .zed .amazonq .devcontainer .kiro/settings";
const PROJECTS_FILES: &str = ".mcp.json opencode.json opencode.jsonc gemini-extension.json";

/// Reads the servers in a host's configuration file, each with its prefix, for `Builder::proxy`.
///
/// The file is JSON, or TOML or YAML if its name says so. It fails if the file restricts something in a
/// way that the gateway cannot honour. The error names the line and the entry of each fault.
///
/// ```no_run
/// use mcpfn::prelude::*;
///
/// fn main() -> Result<ExitCode> {
///     let mut builder = mcpfn::Builder::new("gateway", "1.0");
///     for (prefix, upstream) in mcpfn::proxy::from_file(".mcp.json")? {
///         builder = builder.proxy(prefix, upstream);
///     }
///     Ok(builder.run())
/// }
/// ```
pub fn from_file(path: impl AsRef<Path>) -> Result<Vec<(String, Upstream)>> {
    let Entries { upstreams, faults } = read(path.as_ref())?;
    if faults.is_empty() { Ok(upstreams) } else { Err(Error::msg(faults.join("\n"))) }
}

/// The entries that can be served, and the faults of the others.
#[derive(Default)]
pub(crate) struct Entries {
    pub upstreams: Vec<(String, Upstream)>,
    pub faults: Vec<String>,
}

/// It fails for a fault that is not one entry's.
pub(crate) fn read(path: &Path) -> Result<Entries> {
    let worded = |line: Option<usize>, entry: Option<&str>, why: &str| {
        let line = line.map(|line| format!("line {line}"));
        let place = Vec::from_iter(
            line.into_iter().chain(entry.map(|key| format!("in `{}`", key.escape_debug()))),
        );
        format!(
            "{}: {}{}{why}",
            path.display(),
            place.join(", "),
            if place.is_empty() { "" } else { ": " }
        )
    };
    let text =
        text_file::read(path).map_err(|why| Error::msg(worded(None, None, &why.to_string())))?;
    let document = Document::parse(text, path).map_err(|NotValid { language, line }| {
        Error::msg(worded(line, None, &format!("it is not valid {language}")))
    })?;
    let project = current_project(&document.root);
    let servers = servers_in(&document.root, project.as_deref());
    let no_servers = || {
        worded(
            None,
            None,
            "it has no `mcpServers` or `servers`, nor any other host's list of servers",
        )
    };
    let servers = servers.ok_or_else(|| Error::msg(no_servers()))?;
    let policy = policy_of(&document, project.as_deref(), &servers).map_err(|faults| {
        let lines =
            faults.iter().map(|Fault { place, why }| worded(document.line_of(place), None, why));
        Error::msg(Vec::from_iter(lines).join("\n"))
    })?;

    let home = Home::of(path)?;
    let mut entries = Entries::default();
    for Server { key, place, fields } in servers {
        if entry::is_off(fields) || !policy.allows(key) {
            continue;
        }
        let environment = &|name: &str| std::env::var(name).ok();
        let variables = Variables {
            workspace: &home.workspace,
            folder: &home.folder,
            environment,
            secrets: Vec::new(),
        };
        match Entry::new(variables, home.is_geminis, home.is_project).read(key, fields) {
            Ok((prefix, mut upstream)) => {
                upstream.rules.excluded_everywhere.clone_from(&policy.denied_tools);
                upstream.fingerprint += &format!("{:?}", policy.denied_tools);
                entries.upstreams.push((prefix, upstream));
            }
            Err(faults) => entries.faults.extend(faults.into_iter().map(|fault| {
                worded(
                    document.line_of(&[place.clone(), fault.place].concat()),
                    Some(key),
                    &fault.why,
                )
            })),
        }
    }
    Ok(entries)
}

/// One entry, as it is written.
struct Server<'a> {
    key: &'a str,
    place: Place,
    fields: &'a Value,
}

fn at<'a>(root: &'a Value, place: &[String]) -> &'a Value {
    place.iter().fold(root, |value, name| &value[name])
}

/// Claude Code keeps each project's servers and settings under the project's path.
fn current_project(root: &Value) -> Option<Place> {
    let here = std::env::current_dir().ok()?;
    let projects = root["projects"].as_object()?;
    let path = here
        .ancestors()
        .find_map(|folder| projects.keys().find(|path| Path::new(path) == folder))?;
    Some(vec!["projects".to_owned(), path.clone()])
}

fn servers_in<'a>(root: &'a Value, project: Option<&[String]>) -> Option<Vec<Server<'a>>> {
    let place_of = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
    let mut sections = Vec::from_iter(SECTIONS.map(place_of));
    sections.extend(project.map(|project| [project, &place_of(&["mcpServers"])].concat()));
    // Goose has its servers in `extensions`, and other hosts have settings there.
    let is_gooses = root["extensions"]
        .as_object()
        .is_some_and(|all| all.values().any(|one| one["type"].is_string()));
    sections.retain(|place| {
        matches!(at(root, place), Value::Object(_) | Value::Array(_))
            && (*place != ["extensions"] || is_gooses)
    });
    // opencode has them beside settings in `mcp`, and a plugin at the top.
    let has_servers = |place: &Place| {
        at(root, place).as_object().is_some_and(|all| all.values().any(entry::names_a_server))
    };
    let are_among_others = sections.is_empty();
    sections.extend(
        [place_of(&["mcp"]), Place::new()]
            .into_iter()
            .find(has_servers)
            .filter(|_| are_among_others),
    );
    let mut servers: Vec<Server> = Vec::new();
    for section in &sections {
        let named = at(root, section)
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, fields)| (key.as_str(), fields));
        let listed = at(root, section).as_array().into_iter().flatten();
        for (key, fields) in
            named.chain(listed.map(|fields| (fields["name"].as_str().unwrap_or_default(), fields)))
        {
            // JSON has no comments, so people write them as members.
            let is_note = fields.is_string() && key.starts_with(['/', '_', '#', '$']);
            if !is_note && (!are_among_others || entry::names_a_server(fields)) {
                // A project's entry takes the place of the user's.
                servers.retain(|earlier| earlier.key != key || earlier.place.starts_with(section));
                servers.push(Server {
                    key,
                    place: [section.clone(), vec![key.to_owned()]].concat(),
                    fields,
                });
            }
        }
    }
    (!sections.is_empty()).then_some(servers)
}

fn policy_of(
    document: &Document,
    project: Option<&[String]>,
    servers: &[Server],
) -> Result<Policy, Vec<Fault>> {
    let (mut policy, mut faults) = (Policy::default(), Vec::new());
    let mut settings = document.root.clone();
    // An entry at the top may have the name of a setting.
    let at_top = servers.iter().filter(|server| server.place.len() == 1);
    at_top.for_each(|server| settings[server.key] = Value::Null);
    policy.add(&settings, &[], &mut faults);
    project
        .into_iter()
        .for_each(|project| policy.add(at(&document.root, project), project, &mut faults));
    for place in &document.repeated {
        let name = place.last().map_or("", String::as_str);
        let is_of_server =
            |server: &Server| server.place.starts_with(place) || place.starts_with(&server.place);
        let is_note = name.starts_with(['/', '_', '#', '$']);
        if !is_note && (servers.iter().any(is_of_server) || Policy::reads(place)) {
            faults.push(Fault {
                place: place.clone(),
                why: format!("`{}` is given twice", name.escape_debug()),
            });
        }
    }
    if faults.is_empty() { Ok(policy) } else { Err(faults) }
}

/// What a file's own place says about it.
struct Home {
    folder: PathBuf,
    /// That folder, or the one above it if it is a host's own, such as `.vscode`.
    workspace: PathBuf,
    /// Its host would start its servers in the workspace.
    is_project: bool,
    is_geminis: bool,
}

impl Home {
    fn of(path: &Path) -> Result<Home> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        let hosts = HOSTS_FOLDERS.split(' ').find(|name| folder.ends_with(name));
        let levels = hosts.map_or(0, |name| name.split('/').count());
        let workspace = folder.ancestors().nth(levels).unwrap_or(&folder).to_owned();
        let is_projects =
            hosts.is_some() || PROJECTS_FILES.split(' ').any(|name| path.ends_with(name));
        Ok(Home {
            is_project: is_projects && std::env::home_dir().as_ref() != Some(&workspace),
            is_geminis: matches!(hosts, Some(".gemini" | ".qwen"))
                || path.ends_with("gemini-extension.json"),
            folder,
            workspace,
        })
    }
}
