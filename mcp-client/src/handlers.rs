//! The user's answers to a server's questions, whichever way those arrive.

use std::sync::Arc;

use mcpfn_wire::json::{decode, excerpt};
use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::shared::BoxFuture;
use serde_json::{Value, json};

use crate::attribution::Relay;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::notice::Log;

/// From a question's parameters to its result.
pub(crate) type Handler = Arc<dyn Fn(Value) -> BoxFuture<Result<Value, BoxError>> + Send + Sync>;
pub(crate) type LogHandler = Arc<dyn Fn(Log) + Send + Sync>;
pub(crate) type TrafficHandler = Arc<dyn Fn(Traffic, &str) + Send + Sync>;

/// Which way some text went.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Traffic {
    /// The client sent it.
    Sent,
    /// The server sent it.
    Received,
    /// A child wrote it to its stderr.
    Stderr,
}

#[derive(Clone, Default)]
pub(crate) struct Handlers {
    pub elicitation: Option<Handler>,
    pub sampling: Option<Handler>,
    pub roots: Option<Handler>,
    pub log: Option<(LogLevel, LogHandler)>,
    pub traffic: Option<TrafficHandler>,
}

impl Handlers {
    pub(crate) fn show(&self, traffic: Traffic, text: &str) {
        if let Some(handler) = &self.traffic {
            handler(traffic, text);
        }
    }

    pub(crate) fn capabilities(&self) -> Value {
        let mut capabilities = json!({});
        if self.elicitation.is_some() {
            capabilities["elicitation"] = json!({"form": {}, "url": {}});
        }
        if self.sampling.is_some() {
            capabilities["sampling"] = json!({});
        }
        if self.roots.is_some() {
            capabilities["roots"] = json!({"listChanged": true});
        }
        capabilities
    }

    /// The JSON text of the result for a question.
    pub(crate) fn answer(
        &self,
        method: &str,
        params: &str,
        relay: Option<&dyn Relay>,
    ) -> BoxFuture<Result<String>> {
        let method = method.to_owned();
        if let Some(asking) = relay.map(|relay| relay.ask(&method, params)) {
            let unanswered =
                move || failure(format!("The caller did not answer `{}`.", excerpt(&method)));
            return Box::pin(async { asking.await.ok_or_else(unanswered) });
        }
        let (handlers, params) = (self.clone(), decode(params).unwrap_or_default());
        Box::pin(async move { handlers.ask_user(&method, params).await })
    }

    async fn ask_user(&self, method: &str, params: Value) -> Result<String> {
        let (handler, setting) = match method {
            "elicitation/create" => (&self.elicitation, "on_elicitation"),
            "sampling/createMessage" => (&self.sampling, "on_sampling"),
            "roots/list" => (&self.roots, "on_roots"),
            _ => {
                return Err(failure(format!(
                    "The server asked `{}`, which is unknown.",
                    excerpt(method)
                )));
            }
        };
        let Some(handler) = handler else {
            return Err(failure(format!(
                "The server asked `{method}`, which needs `ClientBuilder::{setting}`."
            )));
        };
        match handler(params).await {
            Ok(result) => Ok(result.to_string()),
            Err(error) if error.is::<Declined>() => Err(Error::declined()),
            Err(error) => Err(failure(format!("The handler of `{method}` failed: {error}"))),
        }
    }
}

/// The error with which a handler says that the user has refused. The server is told that, though it is
/// told the reason for no other error.
///
/// ```
/// use mcpfn::client::{Client, Declined};
///
/// let builder = Client::builder().on_sampling(async |_| Err(Declined.into()));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Declined;

impl std::fmt::Display for Declined {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(Error::DECLINED)
    }
}

impl std::error::Error for Declined {}

fn failure(why: String) -> Error {
    Error::new(ErrorKind::Handler, why)
}

/// A question that a server has for the user: a form to fill in, or a page to visit.
///
/// ```
/// use mcpfn::client::{Answer, Client};
/// use mcpfn::json;
///
/// let builder = Client::builder().on_elicitation(async |question| {
///     println!("{}", question.message());
///     Ok(match question.url() {
///         Some(_) => Answer::Decline,
///         None => Answer::Accept(json!({"name": "Ada"})),
///     })
/// });
/// ```
#[derive(Clone, Debug)]
pub struct Elicitation(pub(crate) Value);

impl Elicitation {
    /// What the user is asked.
    pub fn message(&self) -> &str {
        self.0["message"].as_str().unwrap_or_default()
    }

    /// The JSON Schema of the form; null if there is a page to visit instead.
    pub fn schema(&self) -> &Value {
        &self.0["requestedSchema"]
    }

    /// The page that the user is asked to visit. Show it to them, and open it only if they agree.
    pub fn url(&self) -> Option<&str> {
        self.0["url"].as_str()
    }
}

/// The user's answer to an [`Elicitation`].
///
/// ```
/// use mcpfn::client::Answer;
/// use mcpfn::json;
///
/// fn answer_for(typed: &str) -> Answer {
///     match typed.trim() {
///         "" => Answer::Cancel,
///         "no" => Answer::Decline,
///         name => Answer::Accept(json!({"name": name})),
///     }
/// }
///
/// assert_eq!(answer_for("Ada"), Answer::Accept(json!({"name": "Ada"})));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// They agreed. For a form, this has the fields as an object; those left out get their
    /// defaults.
    Accept(Value),
    /// They said no.
    Decline,
    /// They dismissed the question without choosing.
    Cancel,
}

impl Answer {
    pub(crate) fn into_result(self, question: &Elicitation) -> Result<Value, BoxError> {
        let mut content = match self {
            Answer::Decline => return Ok(json!({"action": "decline"})),
            Answer::Cancel => return Ok(json!({"action": "cancel"})),
            Answer::Accept(_) if question.url().is_some() => {
                return Ok(json!({"action": "accept"}));
            }
            Answer::Accept(Value::Object(fields)) => fields,
            Answer::Accept(Value::Null) => serde_json::Map::new(),
            Answer::Accept(_) => return Err("the answer to a form must be a JSON object".into()),
        };
        for (name, field) in question.schema()["properties"].as_object().into_iter().flatten() {
            if let Some(default) = field.get("default").filter(|default| !default.is_null()) {
                content.entry(name).or_insert_with(|| default.clone());
            }
        }
        Ok(json!({"action": "accept", "content": content}))
    }
}
