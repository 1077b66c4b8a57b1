//! What the test client hands back.

use std::fmt;

use serde_json::Value;

/// A JSON-RPC error: the request itself failed. A tool's own error is a `Reply` instead.
///
/// ```
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// # use mcpfn::testing::Client;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let client = Client::connect(&server!(add).build()?).await;
/// let failure = client.call("no_such_tool", json!({})).await.unwrap_err();
/// assert_eq!(failure.code, -32602);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// Its code, such as -32602.
    pub code: i64,
    /// Its message.
    pub message: String,
    /// Its data; null if there is none.
    pub data: Value,
}

impl From<mcpfn_client::Error> for Failure {
    /// The code is 0 if the error is not the server's.
    fn from(error: mcpfn_client::Error) -> Failure {
        let (code, data) = (error.code().unwrap_or_default(), error.data().unwrap_or_default());
        Failure { code, message: crate::in_process::whole_message(&error), data }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Something that the server asks of the client: an answer from the user (elicitation), a reply
/// from the model (sampling), or the folders to work in (roots).
///
/// ```
/// # use mcpfn::prelude::*;
/// use mcpfn::testing::{Question, accept, decline, sampled};
///
/// fn answer(question: &Question) -> Value {
///     match question.method() {
///         "sampling/createMessage" => sampled("A short summary."),
///         "roots/list" => json!({"roots": [{"uri": "file:///project"}]}),
///         _ if question.message().contains("Wipe") => decline(),
///         _ => accept(json!({})),
///     }
/// }
///
/// # fn example(client: mcpfn::testing::Client) {
/// client.answer(answer);
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Question {
    pub(super) method: &'static str,
    pub(super) params: Value,
}

impl Question {
    /// The kind of question: `elicitation/create`, `sampling/createMessage` or `roots/list`.
    pub fn method(&self) -> &str {
        self.method
    }

    /// What the user is asked; empty for the other kinds of question.
    pub fn message(&self) -> &str {
        self.params()["message"].as_str().unwrap_or_default()
    }

    /// All of its parameters.
    pub fn params(&self) -> &Value {
        &self.params
    }
}
