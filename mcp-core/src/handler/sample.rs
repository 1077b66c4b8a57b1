//! Questions for the client itself: a model's reply, and the folders in use.

use mcpfn_wire::content::{Piece, piece};
use mcpfn_wire::message::{Message, content_of, write_message};
use mcpfn_wire::revision::Revision;
use serde::Deserialize;
use serde_json::{Value, json};

use super::question::{self, Need};
use crate::model::request::Request;
use crate::session::ask_error::{AskError, Problem};

/// A request for a reply from the client's model. Text converts into one.
#[derive(Clone, Debug)]
pub struct Sampling {
    messages: Vec<Message>,
    params: Value,
}

impl Sampling {
    /// Asks for the next turn of a conversation of text, images and audio, in up to 1,024 tokens.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Sampling { messages: messages.into_iter().collect(), params: json!({"maxTokens": 1024}) }
    }

    /// The most tokens that the reply may have.
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.param("maxTokens", tokens)
    }

    /// A system prompt, which the client may change or drop.
    pub fn system(self, prompt: impl Into<String>) -> Self {
        self.param("systemPrompt", prompt.into())
    }

    /// Any other parameter, by its name in the specification, such as `temperature`.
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

/// A reply from the client's model.
#[derive(Clone, Debug)]
pub struct Sampled(Value);

impl Sampled {
    /// The reply's text.
    pub fn text(&self) -> String {
        let content = &self.0["content"];
        let blocks = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
        blocks.iter().filter_map(|block| block["text"].as_str()).collect()
    }

    /// The whole result, with `model` and `stopReason`.
    pub fn raw(&self) -> &Value {
        &self.0
    }
}

/// A folder or file that the client is working in.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// A name to show.
    pub name: Option<String>,
}

pub async fn sample(request: &Request, key: &str, sampling: Sampling) -> Result<Sampled, AskError> {
    let Sampling { messages, mut params } = sampling;
    let client = request.client();
    let need =
        Need { is_met: client.can_sample(), name: "sampling", capability: json!({"sampling": {}}) };
    question::require(request, key, need)?;
    if params.get("tools").or(params.get("toolChoice")).is_some() {
        let need = Need {
            is_met: client.capabilities()["sampling"]["tools"].is_object(),
            name: "sampling with tools",
            capability: json!({"sampling": {"tools": {}}}),
        };
        question::require(request, key, need)?;
    }
    let turns = messages.iter().map(|message| turn(message, request.revision));
    params["messages"] =
        turns.collect::<Result<_, _>>().map_err(|problem| AskError::new(key, problem))?;
    let result = question::ask(request, key, "sampling/createMessage", params).await?;
    match result["content"] {
        Value::Object(_) | Value::Array(_) => Ok(Sampled(result)),
        _ => Err(AskError::new(key, Problem::BadAnswer(" it has no `content`".to_owned()))),
    }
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

pub async fn roots(request: &Request, key: &str) -> Result<Vec<Root>, AskError> {
    let is_met = request.client().has_roots();
    let need = Need { is_met, name: "roots", capability: json!({"roots": {}}) };
    question::require(request, key, need)?;
    let result = question::ask(request, key, "roots/list", json!({})).await?;
    serde_json::from_str(&result["roots"].to_string()).map_err(|_| {
        let why = " `roots` must be a list of objects, each with a `uri`".to_owned();
        AskError::new(key, Problem::BadAnswer(why))
    })
}
