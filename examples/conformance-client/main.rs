//! The client that the official conformance suite runs, with its server's URL as the argument.
//!
//! It does the same in every scenario: it lists what the server has, and uses all of it. The suite
//! passes any credentials, and any calls that it wants made just so, in the environment.

mod login;

use std::env;

use mcpfn::client::{Answer, Client, ErrorKind};
use mcpfn::prelude::*;

/// A value of the right type for each required field of an object's schema.
fn filled_in(schema: &Value) -> Value {
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let value = |name: &str| match schema["properties"][name]["type"].as_str() {
        Some("number" | "integer") => json!(5),
        Some("boolean") => json!(true),
        _ => json!("text"),
    };
    required.map(|name| (name, value(name))).collect()
}

fn name_of(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Some(url) = env::args().nth(1) else { bail!("usage: conformance-client URL") };
    let context: Value = env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into()).parse()?;
    let client = Client::builder()
        .name("mcpfn-conformance-client", env!("CARGO_PKG_VERSION"))
        .oauth(login::settings(&context))
        .on_elicitation(async |question| Ok(Answer::Accept(filled_in(question.schema()))))
        .on_roots(async || Ok(Vec::new()))
        .on_sampling(async |_| Err("There is no model here.".into()))
        .connect(url)
        .await?;
    let outcome = use_everything(&client, &context).await;
    client.close().await;
    outcome
}

async fn use_everything(client: &Client, context: &Value) -> Result<()> {
    let tools = client.tools().await?;
    let calls: Vec<_> = match context["toolCalls"].as_array() {
        Some(calls) => {
            calls.iter().map(|call| (name_of(call), call["arguments"].clone())).collect()
        }
        None => tools.iter().map(|tool| (name_of(tool), filled_in(&tool["inputSchema"]))).collect(),
    };
    for (name, arguments) in calls {
        match client.call(name, arguments).await {
            Ok(reply) => println!("{name}: {}", reply.text()),
            // Some scenarios list tools that they do not serve.
            Err(error) if error.kind() == ErrorKind::Server => println!("{name}: {error}"),
            Err(error) => return Err(error.into()),
        }
    }
    let skills = client.skills().await?;
    // A host loads a skill only when its model chooses one, and a scenario stands in for that choice.
    if env::var("MCP_CONFORMANCE_SCENARIO").is_ok_and(|scenario| scenario.contains("verify")) {
        for skill in &skills {
            client.read_skill_file(skill, "SKILL.md").await?;
            for file in skill["resources"].as_array().into_iter().flatten() {
                client.read_skill_file(skill, file["uri"].as_str().unwrap_or_default()).await?;
            }
        }
    }
    if client.capabilities()["resources"].is_object() {
        for resource in client.resources().await? {
            client.read(resource["uri"].as_str().unwrap_or_default()).await?;
        }
    }
    if client.capabilities()["prompts"].is_object() {
        for prompt in client.prompts().await? {
            client.prompt(name_of(&prompt), ()).await?;
        }
    }
    Ok(())
}
