//! Elicitation, sampling and roots. Each function serves every revision.

use mcpfn::prelude::*;
use mcpfn::{Sampling, try_join};

#[data(input)]
struct Person {
    name: String,
}

pub async fn name(ctx: &Ctx, key: &str) -> Result<String> {
    let person: Answer<Person> = ctx.ask(key, "What is your name?").await?;
    person.accepted().map(|person| person.name).ok_or_else(|| Error::msg("No name was given."))
}

async fn reply(ctx: &Ctx, key: &str, prompt: &str) -> Result<String> {
    Ok(ctx.sample(key, Sampling::from(prompt).max_tokens(100)).await?.text())
}

async fn roots(ctx: &Ctx) -> Result<String> {
    let uris: Vec<_> = ctx.roots("client_roots").await?.into_iter().map(|root| root.uri).collect();
    Ok(format!("Roots: {}", uris.join(", ")))
}

fn outcome(answer: Answer<Value>) -> String {
    match answer {
        Answer::Accepted(content) => format!("action=accept, content={content}"),
        Answer::Declined => "action=decline".into(),
        Answer::Cancelled => "action=cancel".into(),
    }
}

/// Asks the client's model.
#[tool]
async fn test_sampling(ctx: Ctx, prompt: &str) -> Result<String> {
    Ok(format!("LLM response: {}", reply(&ctx, "reply", prompt).await?))
}

#[data]
struct Account {
    /// User's response
    username: String,
    /// User's email address
    email: String,
}

/// Asks for an account.
#[tool]
async fn test_elicitation(ctx: Ctx, message: &str) -> Result<String> {
    let answer = ctx.ask::<Account>("account", message).await?;
    Ok(format!("User response: {}", json!(answer.accepted())))
}

#[data]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

#[data]
struct Profile {
    #[arg(default = "John Doe")]
    name: String,
    #[arg(default = 30)]
    age: i64,
    #[arg(default = 95.5)]
    score: f64,
    #[arg(default = Status::Active)]
    status: Status,
    #[arg(default = true)]
    verified: bool,
}

/// Asks with a default for every field.
#[tool]
async fn test_elicitation_sep1034_defaults(ctx: Ctx) -> Result<String> {
    let answer = ctx.ask::<Profile>("profile", "Check your profile.").await?;
    Ok(format!("Elicitation completed: {}", json!(answer.accepted())))
}

/// Asks with each of the five ways to write an enum.
#[tool]
async fn test_elicitation_sep1330_enums(ctx: Ctx) -> Result<String> {
    let options = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
    let titled = |noun| {
        let each = ["First", "Second", "Third"].into_iter().zip(1..);
        each.map(
            |(place, n)| json!({"const": format!("value{n}"), "title": format!("{place} {noun}")}),
        )
        .collect::<Value>()
    };
    let fields = json!({
        "untitledSingle": options,
        "titledSingle": {"type": "string", "oneOf": titled("Option")},
        "legacyEnum": {
            "type": "string",
            "enum": ["opt1", "opt2", "opt3"],
            "enumNames": ["Option One", "Option Two", "Option Three"],
        },
        "untitledMulti": {"type": "array", "items": options},
        "titledMulti": {"type": "array", "items": {"anyOf": titled("Choice")}},
    });
    let answer = ctx
        .ask_schema("choices", "Choose.", json!({"type": "object", "properties": fields}))
        .await?;
    Ok(format!("Elicitation completed: {}", outcome(answer)))
}

/// Greets the user by name.
#[tool]
async fn test_input_required_result_elicitation(ctx: Ctx) -> Result<String> {
    Ok(format!("Hello, {}!", name(&ctx, "user_name").await?))
}

/// Reports progress, then asks.
#[tool]
async fn test_streaming_elicitation(ctx: Ctx) -> Result<String> {
    ctx.progress(1.0, 2.0);
    name(&ctx, "user_name").await
}

/// Asks the client's model about France.
#[tool]
async fn test_input_required_result_sampling(ctx: Ctx) -> Result<String> {
    reply(&ctx, "capital_question", "What is the capital of France?").await
}

/// Needs sampling, whether or not the client has it.
#[tool]
async fn test_missing_capability(ctx: Ctx) -> Result<String> {
    reply(&ctx, "reply", "Say hello.").await
}

/// Lists the client's roots.
#[tool]
async fn test_input_required_result_list_roots(ctx: Ctx) -> Result<String> {
    roots(&ctx).await
}

#[data(input)]
struct Approval {
    ok: bool,
}

/// Carries a step's output across a question.
#[tool]
async fn test_input_required_result_request_state(ctx: Ctx) -> Result<String> {
    let mut has_run = false;
    ctx.step("mark", async { has_run = true }).await?;
    let approval = ctx.ask::<Approval>("confirm", "Please confirm").await?;
    let state = if has_run { "state-fresh" } else { "state-ok" };
    Ok(format!("{state}, approved: {}", approval.accepted().is_some_and(|approval| approval.ok)))
}

/// Gives out a state for the client to tamper with.
#[tool]
async fn test_input_required_result_tampered_state(ctx: Ctx) -> Result<String> {
    test_input_required_result_request_state(ctx).await
}

/// Asks three things at once.
#[tool]
async fn test_input_required_result_multiple_inputs(ctx: Ctx) -> Result<String> {
    let (name, greeting, roots) = try_join!(
        name(&ctx, "user_name"),
        reply(&ctx, "greeting", "Generate a greeting"),
        roots(&ctx)
    )?;
    Ok(format!("{greeting} {name}. {roots}"))
}

#[data]
struct Favourite {
    color: String,
}

/// Asks one thing, and then another.
#[tool]
async fn test_input_required_result_multi_round(ctx: Ctx) -> Result<String> {
    let name = name(&ctx, "step1").await?;
    let favourite = ctx.ask::<Favourite>("step2", "What is your favorite color?").await?;
    Ok(format!("{name} likes {}", json!(favourite.accepted())))
}

/// Asks only what the client can answer.
#[tool]
async fn test_input_required_result_capabilities(ctx: Ctx) -> Result<String> {
    if ctx.client().can_ask() {
        name(&ctx, "user_name").await
    } else if ctx.client().can_sample() {
        reply(&ctx, "reply", "Make up a name.").await
    } else {
        Ok("Nobody to ask.".into())
    }
}

#[data(input)]
struct Context {
    context: String,
}

/// A prompt that asks a question first.
#[prompt]
async fn test_input_required_result_prompt(ctx: Ctx) -> Result<Option<String>> {
    let answer = ctx.ask::<Context>("user_context", "What context should the prompt use?").await?;
    Ok(answer.accepted().map(|given| format!("Use this context: {}", given.context)))
}
