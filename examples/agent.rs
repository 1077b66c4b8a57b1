//! A model's loop over the tools of several servers.
//!
//! `MODEL_URL` is a chat completions endpoint in OpenAI's form, `MODEL` the model's name, and
//! `MODEL_KEY` any key. For an `https` endpoint, turn on reqwest's `rustls` feature.
//!
//! ```console
//! $ MODEL_URL=http://127.0.0.1:11434/v1/chat/completions MODEL=qwen3 \
//!     cargo run --example agent --features client -- "How do we release, and what is 2 + 3?" \
//!     docs=target/debug/examples/docs sums=target/debug/examples/demo
//! ```

use std::collections::BTreeMap;
use std::env;

use mcpfn::SchemaStyle;
use mcpfn::client::{Client, ModelSchema, Tool};
use mcpfn::prelude::*;

const MOST_TURNS: usize = 20;

/// A server's tool, as the model is shown it.
struct Offer {
    client: Client,
    tool: Tool,
    schema: ModelSchema,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut words = env::args().skip(1);
    let Some(question) = words.next() else { bail!("usage: agent QUESTION NAME=COMMAND..") };
    let mut offers = BTreeMap::new();
    for word in words {
        let Some((server, command)) = word.split_once('=') else { bail!("write NAME=COMMAND") };
        let client = Client::spawn(command).await?;
        for tool in client.list::<Tool>().await? {
            let schema = ModelSchema::new(&tool.input_schema, SchemaStyle::OpenAiStrict)?;
            // Two servers may have tools of the same name.
            let name = format!("{server}_{}", tool.name);
            offers.insert(name, Offer { client: client.clone(), tool, schema });
        }
    }
    println!("{}", answer(&question, &offers).await?);
    Ok(())
}

async fn answer(question: &str, offers: &BTreeMap<String, Offer>) -> Result<String> {
    let tools = Vec::from_iter(offers.iter().map(|(name, Offer { tool, schema, .. })| {
        let function = json!({
            "name": name, "description": tool.description, "parameters": schema.schema(), "strict": true
        });
        json!({"type": "function", "function": function})
    }));
    let mut messages = vec![json!({"role": "user", "content": question})];
    for _ in 0..MOST_TURNS {
        let said = ask_model(&messages, &tools).await?;
        let calls = said["tool_calls"].as_array().cloned().unwrap_or_default();
        if calls.is_empty() {
            return Ok(said["content"].as_str().unwrap_or_default().to_owned());
        }
        messages.push(said);
        for call in calls {
            // The model reads a failure too, and can try something else.
            let outcome = run(&call["function"], offers).await;
            let text = outcome.unwrap_or_else(|error| format!("Error: {error}"));
            messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": text}));
        }
    }
    bail!("The model did not finish in {MOST_TURNS} turns.")
}

async fn run(call: &Value, offers: &BTreeMap<String, Offer>) -> Result<String> {
    let Some(offer) = call["name"].as_str().and_then(|name| offers.get(name)) else {
        bail!("there is no tool {}", call["name"])
    };
    let arguments = offer.schema.arguments(call["arguments"].as_str().unwrap_or("{}").parse()?);
    Ok(offer.client.call(&offer.tool.name, arguments).await?.text_for_model())
}

async fn ask_model(messages: &[Value], tools: &[Value]) -> Result<Value> {
    let (Ok(url), Ok(model)) = (env::var("MODEL_URL"), env::var("MODEL")) else {
        bail!("set MODEL_URL and MODEL")
    };
    let request = reqwest::Client::new()
        .post(url)
        .bearer_auth(env::var("MODEL_KEY").unwrap_or("none".into()))
        .json(&json!({"model": model, "messages": messages, "tools": tools}));
    let reply: Value = request.send().await?.error_for_status()?.json().await?;
    Ok(reply["choices"][0]["message"].clone())
}
