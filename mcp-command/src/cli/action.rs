//! What a command line asks for. Nothing after this reads a flag or a command's name.

use std::path::PathBuf;

use clap::ArgMatches;
use mcpfn_core::{Caller, Kind};
use mcpfn_wire::revision::Revision;

#[derive(Clone, Debug)]
pub enum Action {
    /// It runs none of the server's own code.
    Describe(Report),
    Invoke(Invocation),
    Inspect(Inspection),
    Ship(Shipping),
}

#[derive(Clone, Debug)]
pub enum Report {
    List { as_json: bool },
    Events { as_json: bool },
    Lint,
    Manifest { check: Option<PathBuf> },
}

/// `call`, `read`, `prompt` or `watch`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub kind: Kind,
    /// A name, or a URI.
    pub target: String,
    pub arguments: Vec<String>,
    pub as_json: bool,
    pub output: Option<PathBuf>,
    pub roots: Vec<PathBuf>,
    pub revision: Option<Revision>,
    /// Where a watch starts, and after how many events it ends.
    pub cursor: Option<String>,
    pub count: Option<u64>,
    /// Whom to act as, in place of the local user.
    pub caller: Option<Caller>,
}

#[derive(Clone, Debug)]
pub struct Inspection {
    pub port: Option<u16>,
    pub opens_browser: bool,
}

#[derive(Clone, Debug)]
pub enum Shipping {
    Config { host: String, is_dev: bool },
    Registry { name: String, packages: Published },
    Bundle { path: PathBuf },
}

/// Where a server's users can install it from.
#[derive(Clone, Debug)]
pub struct Published {
    pub on_crates_io: bool,
    pub npm: Option<String>,
    pub pypi: Option<String>,
}

impl Action {
    /// `None` for a command that is not ours.
    pub fn parse(name: &str, matches: &ArgMatches) -> Option<Action> {
        let text = |id| matches.get_one::<String>(id).cloned();
        let path = |id| matches.get_one::<PathBuf>(id).cloned();
        let invoke = |kind| {
            let words = (kind != Kind::Resource).then(|| matches.get_many("arguments")).flatten();
            Some(Action::Invoke(Invocation {
                kind,
                target: text("target")?,
                arguments: words.into_iter().flatten().cloned().collect(),
                as_json: kind != Kind::Event && matches.get_flag("json"),
                output: matches.try_get_one("output").ok().flatten().cloned(),
                roots: matches
                    .try_get_many("roots")
                    .into_iter()
                    .flatten()
                    .flatten()
                    .cloned()
                    .collect(),
                revision: (kind != Kind::Event)
                    .then(|| Revision::parse(&text("revision")?))
                    .flatten(),
                cursor: (kind == Kind::Event).then(|| text("cursor")).flatten(),
                count: (kind == Kind::Event).then(|| matches.get_one("count").copied()).flatten(),
                caller: caller(matches),
            }))
        };
        Some(match name {
            "call" => invoke(Kind::Tool)?,
            "read" => invoke(Kind::Resource)?,
            "prompt" => invoke(Kind::Prompt)?,
            "list" => Action::Describe(Report::List { as_json: matches.get_flag("json") }),
            "watch" => invoke(Kind::Event)?,
            "events" => Action::Describe(Report::Events { as_json: matches.get_flag("json") }),
            "lint" => Action::Describe(Report::Lint),
            "manifest" => Action::Describe(Report::Manifest { check: path("check") }),
            "inspect" => Action::Inspect(Inspection {
                port: matches.get_one("port").copied(),
                opens_browser: !matches.get_flag("no-open"),
            }),
            "config" => Action::Ship(Shipping::Config {
                host: text("target")?,
                is_dev: matches.get_flag("dev"),
            }),
            "registry" => Action::Ship(Shipping::Registry {
                name: text("name")?,
                packages: Published {
                    on_crates_io: matches.get_flag("cargo"),
                    npm: text("npm"),
                    pypi: text("pypi"),
                },
            }),
            "bundle" => Action::Ship(Shipping::Bundle { path: path("output")? }),
            _ => return None,
        })
    }
}

/// Only a server's own commands have these flags.
fn caller(matches: &ArgMatches) -> Option<Caller> {
    let user: &String = matches.try_get_one("as").ok()??;
    let scopes = matches.get_many::<String>("scope").into_iter().flatten();
    Some(Caller::new(user).with_scopes(scopes.flat_map(|scopes| scopes.split_whitespace())))
}
