//! The commands that a server has for itself, run on another.

use std::time::Duration;

use clap::{Arg, ArgMatches, Command};
use mcpfn_client::Client;
use mcpfn_core::{Kind, Result};
pub use mcpfn_inspect::Target;
use mcpfn_stdio::Pipes;
use mcpfn_wire::client_info::TASKS;
use mcpfn_wire::definition::input_schema;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::action::{Action, Invocation};
use super::invoke::Console;
use super::terminal::{harmless, log_to_stderr};
use super::{args, describe, inspect};
use crate::described::Described;

/// A list only helps to read the arguments, so a call does not wait long for it.
const LONGEST_LISTING: Duration = Duration::from_secs(10);

/// One of `list`, `call`, `read`, `prompt`, `events`, `watch`, `manifest`, `lint` and `inspect`, to run on any server.
#[derive(Clone, Debug)]
pub struct RemoteCommand(Action);

impl RemoteCommand {
    /// The commands, to add to a clap parser. Each takes `first`, which should name the server,
    /// before its own arguments.
    pub fn definitions(first: &[Arg]) -> Vec<Command> {
        let is_for_any =
            |command: &Command| !["config", "registry", "bundle"].contains(&command.get_name());
        args::commands(first).into_iter().filter(is_for_any).collect()
    }

    /// Reads what clap has matched for one of the [`definitions`](RemoteCommand::definitions).
    pub fn parse(name: &str, matches: &ArgMatches) -> Option<RemoteCommand> {
        Action::parse(name, matches).map(RemoteCommand)
    }

    /// Runs it on the process's own stdin and stdout, with logs on stderr.
    pub async fn run(self, target: Target) -> Result<()> {
        log_to_stderr();
        match self.0 {
            Action::Inspect(inspection) => inspect::run(target, inspection).await,
            Action::Ship(_) => bail!("only the server's own program has this command"),
            Action::Invoke(invocation) => invoke(&target, &invocation).await,
            Action::Describe(report) => {
                // Some servers list more for a client that can ask its user.
                let builder =
                    Client::builder().capability("elicitation", json!({"form": {}, "url": {}}));
                let client = target.connect(builder).await?;
                let described = Described::of_client(&client).await;
                client.close().await;
                describe::run(&described?, Vec::new(), &report)
            }
        }
    }
}

async fn invoke(target: &Target, invocation: &Invocation) -> Result<()> {
    let console = Console::new(Pipes::take()?, invocation)?;
    let mut client = target.connect(console.builder(false)).await?;
    let arguments = console.arguments(invocation, &listed_schema(&client, invocation).await)?;
    if invocation.kind == Kind::Event {
        let watched = console.watch(&client, invocation, &arguments).await;
        client.close().await;
        return watched;
    }
    let mut outcome = console.send(&client, invocation, &arguments).await;
    // The server has refused the call before running it.
    let wants_tasks = |data: Value| data["requiredCapabilities"]["extensions"][TASKS].is_object();
    if outcome.as_ref().is_err_and(|error| error.data().is_some_and(wants_tasks)) {
        client.close().await;
        client = target.connect(console.builder(true)).await?;
        outcome = console.send(&client, invocation, &arguments).await;
    }
    client.close().await;
    console.show(outcome, invocation)
}

/// Null for an item that is not listed, which may still be there.
async fn listed_schema(client: &Client, invocation: &Invocation) -> Value {
    let Invocation { kind, target, arguments, .. } = invocation;
    if arguments.is_empty() {
        return Value::Null;
    }
    let listing = async {
        match kind {
            Kind::Tool => client.tools().await,
            Kind::Event => client.events().await,
            _ => client.prompts().await,
        }
    };
    let why = match timeout(LONGEST_LISTING, listing).await {
        Ok(Ok(listed)) => match listed.iter().find(|definition| definition["name"] == **target) {
            Some(definition) => return input_schema(*kind, definition),
            None => format!("the server does not list `{target}`"),
        },
        Ok(Err(error)) => format!("the server could not list its {kind}s ({error})"),
        Err(_) => format!("the server is slow to list its {kind}s"),
    };
    eprintln!(
        "warning: {}, so each value is read as JSON if it can be, and else as text",
        harmless(&why)
    );
    Value::Null
}
