//! Why a question got no usable answer.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use crate::base::error::{Cause, OwnCause};

/// The error from a question to the client, or from a step. `?` converts it into an
/// [`Error`](crate::Error).
///
/// A user who declines is not an error: see [`Answer`](crate::Answer).
///
/// ```
/// use mcpfn::prelude::*;
///
/// /// Summarize a text, or just shorten it if the client has no model to ask.
/// #[tool]
/// async fn summarize(ctx: Ctx, text: &str) -> Result<String> {
///     match ctx.sample("summary", format!("Summarize this: {text}")).await {
///         Ok(reply) => Ok(reply.text()),
///         Err(error) if error.is_unsupported() => Ok(text.chars().take(200).collect()),
///         Err(error) => Err(error.into()),
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct AskError {
    is_unsupported: bool,
    message: Arc<OwnCause>,
}

#[derive(Clone, Debug)]
pub(crate) enum Problem {
    Unsupported(&'static str),
    RepeatedKey,
    InsideStep,
    Changing,
    Ended,
    TimedOut,
    /// The client answered with an error.
    Refused(String),
    BadAnswer(String),
    /// The handler asked for something that cannot be done.
    Misuse(String),
}

impl AskError {
    pub(crate) fn new(key: &str, problem: Problem) -> AskError {
        AskError {
            is_unsupported: matches!(problem, Problem::Unsupported(_)),
            message: Arc::new(OwnCause(Cause::Message(problem.describe(key)))),
        }
    }

    /// Whether it failed because the client does not support this kind of question.
    pub fn is_unsupported(&self) -> bool {
        self.is_unsupported
    }
}

impl Problem {
    fn describe(self, key: &str) -> String {
        match self {
            Problem::Unsupported(what) => {
                format!("The client does not support {what}, which `{key}` needs.")
            }
            Problem::RepeatedKey => format!(
                "The key `{key}` is used twice in one call; each question and step needs its own."
            ),
            Problem::InsideStep => format!(
                "`{key}` is inside a step, which must finish before the call can pause; move it out."
            ),
            Problem::Changing => format!(
                "The question `{key}` changes each time the function runs, so no answer fits it; compute what varies in `ctx.step`."
            ),
            Problem::Ended => format!("`{key}` cannot be answered: the call is over."),
            Problem::TimedOut => {
                format!("`{key}` was not answered in time (`Limits::answer_timeout`).")
            }
            Problem::Refused(why) => format!("The client could not answer `{key}`: {why}"),
            Problem::BadAnswer(why) => format!("The answer to `{key}` is not valid:{why}"),
            Problem::Misuse(why) => format!("`{key}`: {why}"),
        }
    }
}

impl fmt::Display for AskError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.message.fmt(f)
    }
}

/// Its source is a message for the model, which is found again behind any other error.
impl StdError for AskError {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&*self.message)
    }
}
