//! Asks the client's model for a reply.

use mcpfn_wire::content::{Content, Piece, piece, write_block};
use mcpfn_wire::message::{Message, content_of, write_message};
use mcpfn_wire::revision::{Revision, RevisionFeatures};
use serde_json::{Value, json};

use super::question::{self, Need};
use crate::base::error::Result;
use crate::base::report::Report;
use crate::model::hiding::text_for;
use crate::model::output::Output;
use crate::model::request::Request;
use crate::session::ask_error::{AskError, Problem};

/// A request for a reply from the client's language model, for [`Ctx::sample`](crate::Ctx::sample).
/// Text converts into one.
///
/// ```
/// use mcpfn::Sampling;
/// use mcpfn::prelude::*;
///
/// /// Translate a text into French.
/// #[tool]
/// async fn translate(ctx: Ctx, text: &str) -> Result<String> {
///     let sampling = Sampling::new([Message::user(text)])
///         .system("Translate into French.")
///         .max_tokens(200)
///         .param("temperature", 0.2);
///     Ok(ctx.sample("translation", sampling).await?.text())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Sampling {
    messages: Vec<Message>,
    /// What follows the messages.
    tool_rounds: Vec<ToolRound>,
    params: Value,
}

/// A reply in which the model used tools, and what came of each use.
#[derive(Clone, Debug)]
struct ToolRound {
    reply: Sampled,
    results: Vec<Result<Output, Box<Report>>>,
}

impl Sampling {
    /// Asks for the next message of a conversation, which may have text, images and audio. By
    /// default the reply has up to 1,024 tokens.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        let messages = messages.into_iter().collect();
        Sampling { messages, tool_rounds: Vec::new(), params: json!({"maxTokens": 1024}) }
    }

    /// Sets the most tokens that the reply may have.
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.param("maxTokens", tokens)
    }

    /// Sets a system prompt, which the client may change or drop.
    pub fn system(self, prompt: impl Into<String>) -> Self {
        self.param("systemPrompt", prompt.into())
    }

    /// Offers the model tools, each defined as in `tools/list`. See
    /// [`tool_results`](Sampling::tool_results) for an example.
    pub fn tools(self, definitions: impl IntoIterator<Item = Value>) -> Self {
        self.param("tools", Value::from_iter(definitions))
    }

    /// Continues the conversation after a `reply` that used tools. Give one result for each of its
    /// [`tool_uses`](Sampled::tool_uses), in the same order.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// use mcpfn::Sampling;
    ///
    /// /// Get the balance of the account.
    /// #[tool]
    /// fn balance() -> String {
    ///     "120 euros".to_owned()
    /// }
    ///
    /// /// Answer a question about the account.
    /// #[tool]
    /// async fn advise(ctx: Ctx, question: &str) -> Result<String> {
    ///     let sampling = Sampling::from(question).tools([mcpfn::definition!(balance)]);
    ///     let reply = ctx.sample("first", sampling.clone()).await?;
    ///     let mut results = Vec::new();
    ///     for used in reply.tool_uses() {
    ///         results.push(match used.name.as_str() {
    ///             "balance" => Ok(Output::from(balance())),
    ///             _ => Err(Error::msg("There is no such tool.")),
    ///         });
    ///     }
    ///     if results.is_empty() {
    ///         return Ok(reply.text());
    ///     }
    ///     Ok(ctx.sample("second", sampling.tool_results(&reply, results)).await?.text())
    /// }
    /// # fn main() {}
    /// ```
    pub fn tool_results(
        mut self,
        reply: &Sampled,
        results: impl IntoIterator<Item = Result<Output>>,
    ) -> Self {
        let report = |error| Box::new(Report::of(&error));
        let results = results.into_iter().map(|result| result.map_err(report));
        self.tool_rounds.push(ToolRound { reply: reply.clone(), results: results.collect() });
        self
    }

    /// Sets any other parameter, by its name in the specification, such as `temperature`.
    pub fn param(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.params[name] = value.into();
        self
    }
}

impl From<String> for Sampling {
    fn from(text: String) -> Self {
        Sampling::new([Message::user(text)])
    }
}

impl From<&str> for Sampling {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A reply from the client's language model, from [`Ctx::sample`](crate::Ctx::sample).
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::{self, sampled};
///
/// /// Suggest a name, and say which model thought of it.
/// #[tool]
/// async fn suggest(ctx: Ctx) -> Result<String> {
///     let reply = ctx.sample("name", "Suggest a name for a cat.").await?;
///     let model = reply.raw()["model"].as_str().unwrap_or("unknown");
///     Ok(format!("{} (by {model})", reply.text()))
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// assert_eq!(suggest(testing::ctx([("name", sampled("Tom"))])).await?, "Tom (by test)");
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug)]
pub struct Sampled(Value);

impl Sampled {
    /// The reply's text.
    pub fn text(&self) -> String {
        self.blocks().iter().filter_map(|block| block["text"].as_str()).collect()
    }

    /// The tools that the model asks to run. Pass their results to [`Sampling::tool_results`].
    pub fn tool_uses(&self) -> Vec<ToolUse> {
        let uses = self.blocks().iter().filter(|block| block["type"] == "tool_use");
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        uses.map(|block| ToolUse {
            id: text(&block["id"]),
            name: text(&block["name"]),
            input: block["input"].clone(),
        })
        .collect()
    }

    fn blocks(&self) -> &[Value] {
        let content = &self.0["content"];
        content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice)
    }

    /// The whole result as JSON, with `model` and `stopReason`.
    pub fn raw(&self) -> &Value {
        &self.0
    }
}

/// The model's request to run a tool, from [`Sampled::tool_uses`].
///
/// ```
/// use mcpfn::ToolUse;
/// use mcpfn::prelude::*;
///
/// async fn run(ctx: &Ctx, used: ToolUse, offered: &[String]) -> Result<Output> {
///     if !offered.contains(&used.name) {
///         bail!("There is no tool `{}`.", used.name);
///     }
///     ctx.call(&used.name, used.input).await
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolUse {
    /// The id that the model gave this request.
    pub id: String,
    /// The tool's name. Check it: the model may name a tool that was not offered.
    pub name: String,
    /// The arguments.
    pub input: Value,
}

pub(crate) async fn sample(
    request: &Request,
    key: &str,
    sampling: Sampling,
) -> Result<Sampled, AskError> {
    let Sampling { messages, tool_rounds, mut params } = sampling;
    let has_tools =
        params.get("tools").or(params.get("toolChoice")).is_some() || !tool_rounds.is_empty();
    question::require(
        request,
        key,
        if has_tools { Need::SamplingWithTools } else { Need::Sampling },
    )?;
    let turns = turns(request, &messages, tool_rounds);
    params["messages"] = turns.map_err(|problem| AskError::new(key, problem))?.into();
    let result = question::ask(request, key, "sampling/createMessage", params).await?;
    match result["content"] {
        Value::Object(_) | Value::Array(_) => Ok(Sampled(result)),
        _ => Err(AskError::new(key, Problem::BadAnswer(" it has no `content`".to_owned()))),
    }
}

fn turns(
    request: &Request,
    messages: &[Message],
    rounds: Vec<ToolRound>,
) -> Result<Vec<Value>, Problem> {
    let mut turns = Vec::new();
    for message in messages {
        turns.push(turn(message, request.revision)?);
    }
    for ToolRound { reply, results } in rounds {
        let uses = reply.tool_uses();
        if uses.is_empty() || uses.len() != results.len() {
            return Err(Problem::Misuse(format!(
                "`tool_results` needs one result for each tool use, but has {} for {}",
                results.len(),
                uses.len()
            )));
        }
        let results = uses.iter().zip(results);
        let results: Value =
            results.map(|(used, result)| tool_result(request, &used.id, result)).collect();
        turns.push(json!({"role": "assistant", "content": reply.raw()["content"]}));
        turns.push(json!({"role": "user", "content": results}));
    }
    Ok(turns)
}

/// The specification's `ToolResultContent`.
fn tool_result(request: &Request, id: &str, result: Result<Output, Box<Report>>) -> Value {
    let output =
        result.unwrap_or_else(|error| Output::from(text_for(request, *error)).into_error());
    let block = |content: &Content| {
        let mut text = String::new();
        write_block(&mut text, content, request.revision);
        text.parse::<Value>().unwrap_or_default()
    };
    let data = output.data_as_text().map(Content::text);
    let blocks: Value =
        data.iter().chain(output.messages.iter().map(content_of)).map(block).collect();
    let mut result = json!({"type": "tool_result", "toolUseId": id, "content": blocks, "isError": output.is_error});
    if let Some(data) = output.to_data().filter(|_| !output.is_error) {
        result["structuredContent"] = if data.is_object() { data } else { json!({"result": data}) };
    }
    result
}

/// The specification's `SamplingMessage`.
fn turn(message: &Message, revision: Revision) -> Result<Value, Problem> {
    match piece(content_of(message)) {
        Piece::Audio(_) if !revision.has_audio() => Err(Problem::Unsupported("audio")),
        Piece::Text(_) | Piece::Image(_) | Piece::Audio(_) => {
            let mut text = String::new();
            write_message(&mut text, message, revision);
            Ok(text.parse().unwrap_or_default())
        }
        _ => Err(Problem::Misuse("sampling takes only text, images and audio".to_owned())),
    }
}
