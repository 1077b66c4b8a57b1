//! Keeps the server's lists in the journal, with each item's lints and cost.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use mcpfn_client::Client;
use mcpfn_schema::lint::{Outline, tokens, untyped_arguments};
use mcpfn_wire::definition::{ServerCapabilities, Tool};
use mcpfn_wire::kind::Kind;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::journal::{Journal, Topic};

const SLOW_SUBSCRIPTION: Duration = Duration::from_secs(2);

pub(crate) async fn follow(client: &Client, journal: &Journal) -> Infallible {
    let ServerCapabilities { tools, resources, prompts, .. } = client.server_capabilities();
    if ![tools, resources, prompts].into_iter().flatten().any(|list| list.list_changed) {
        journal.put(Topic::Catalog, "", read(client).await);
        return std::future::pending().await;
    }
    // The lists are shown even if the server is slow to agree, and read again once it has.
    let mut subscribing = pin!(client.subscribe_to_lists());
    let mut changes = match timeout(SLOW_SUBSCRIPTION, &mut subscribing).await {
        Ok(changes) => changes,
        Err(_) => {
            journal.put(Topic::Catalog, "", read(client).await);
            subscribing.await
        }
    };
    loop {
        journal.put(Topic::Catalog, "", read(client).await);
        let next = match &mut changes {
            Ok(changes) => changes.next().await,
            Err(error) => Err(error.clone()),
        };
        if let Err(error) = next {
            let text = format!("The lists no longer follow changes: {error}");
            journal.append(
                Topic::Log,
                json!({"level": "warning", "logger": "inspector", "text": text}),
            );
            return std::future::pending().await;
        }
    }
}

async fn read(client: &Client) -> Value {
    let lists = [
        ("tool", Kind::Tool, client.tools().await),
        ("resource", Kind::Resource, client.resources().await),
        ("template", Kind::Resource, client.templates().await),
        ("prompt", Kind::Prompt, client.prompts().await),
        ("event", Kind::Event, client.events().await),
    ];
    let mut items = Vec::new();
    let mut failures = Vec::new();
    for (group, kind, outcome) in lists {
        match outcome {
            Ok(definitions) => {
                items.extend(definitions.into_iter().map(|one| item(group, kind, one)))
            }
            Err(error) => failures.push(format!("The {group}s could not be listed: {error}")),
        }
    }
    json!({"items": items, "failures": failures})
}

fn item(group: &str, kind: Kind, definition: Value) -> Value {
    // Every kind has a name and a description, and only a tool has the rest.
    let Tool { name, description, input_schema, .. } =
        serde_json::from_value(definition.clone()).unwrap_or_default();
    let (description, untyped_arguments) =
        (description.as_deref(), untyped_arguments(&input_schema));
    let lints = Outline { kind, name: &name, description, untyped_arguments }.problems();
    let cost = (kind == Kind::Tool).then(|| tokens(&name, description, &input_schema));
    json!({"kind": group, "lints": lints, "tokens": cost, "definition": definition})
}
