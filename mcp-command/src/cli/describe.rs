//! `list`, `lint` and `manifest`.

use mcpfn_core::transport::{Runtime, local_caller};
use mcpfn_core::{Kind, Result, Server};
use mcpfn_schema::lint::tokens;

use super::action::Report;
use super::list;
use super::terminal::{harmless, print};
use crate::described::Described;
use crate::lint::{self, Lint};
use crate::manifest;

pub fn this_server(server: &Server, report: &Report) -> Result<()> {
    run(&Described::of_server(server), lint::unserved_libraries(server), report)
}

/// Starts only the server's upstreams, and none of its own hooks.
pub async fn with_upstreams(server: Server, report: Report) -> Result<()> {
    let outcome = load_upstreams(&server).await.and_then(|()| this_server(&server, &report));
    for source in server.sources() {
        source.close().await;
    }
    outcome
}

pub async fn load_upstreams(server: &Server) -> Result<()> {
    for source in server.sources() {
        source.load(Some(&local_caller())).await?;
    }
    Ok(())
}

pub fn run(server: &Described, other_lints: Vec<Lint>, report: &Report) -> Result<()> {
    match report {
        Report::List { as_json } => print(list::render(server, *as_json)),
        Report::Events { as_json } => {
            let items =
                server.items.iter().filter(|item| item.kind == Kind::Event).cloned().collect();
            print(list::render(
                &Described { name: server.name.clone(), version: server.version.clone(), items },
                *as_json,
            ))
        }
        Report::Lint => show_lints(server, &[lint::of_items(server), other_lints].concat()),
        Report::Manifest { check: None } => print(manifest::write(server)),
        Report::Manifest { check: Some(path) } => {
            let changes = manifest::check(server, path)?;
            print(harmless(&changes.to_string()))?;
            if !changes.breaking.is_empty() {
                bail!("this build breaks clients of {}", path.display());
            }
            Ok(())
        }
    }
}

/// The warnings, and what each tool costs in a model's context.
fn show_lints(server: &Described, lints: &[Lint]) -> Result<()> {
    let tools = server.items.iter().filter(|item| item.kind == Kind::Tool);
    let mut costs: Vec<_> = tools
        .map(|tool| {
            (
                tokens(&tool.key, tool.description(), &tool.definition["inputSchema"]),
                harmless(&tool.key),
            )
        })
        .collect();
    costs.sort_by_key(|(tokens, _)| std::cmp::Reverse(*tokens));
    costs.push((costs.iter().map(|(tokens, _)| tokens).sum(), "(all tools)".to_owned()));
    let table: String =
        costs.iter().map(|(tokens, name)| format!("{tokens:>7}  {name}\n")).collect();
    let warnings: String =
        lints.iter().map(|lint| harmless(&format!("warning: {lint}\n"))).collect();
    print(format!(
        "Tokens of context, roughly:\n{table}\n{}",
        if lints.is_empty() { "No warnings.\n" } else { &warnings }
    ))?;
    if !lints.is_empty() {
        bail!("the warnings above need a look");
    }
    Ok(())
}
