//! The one error type of the client.

use std::fmt;
use std::time::Duration;

use mcpfn_wire::json::shorten;
use serde_json::Value;

use crate::util::field;

/// A result whose error is the client's [`Error`].
///
/// ```no_run
/// use mcpfn::client::{Client, Result};
///
/// async fn count_tools(url: &str) -> Result<usize> {
///     Ok(Client::connect(url).await?.tools().await?.len())
/// }
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a handler of the user's may fail with.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The error of a client that could not connect, or whose request failed. Its text never has a
/// token in it.
///
/// ```no_run
/// use mcpfn::client::ErrorKind;
///
/// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
/// match client.read("notes://7").await {
///     Ok(reply) => println!("{}", reply.text()),
///     Err(error) if error.kind() == ErrorKind::Server => println!("code {:?}", error.code()),
///     Err(error) => println!("{error}"),
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// The JSON text of the server's `error`.
    sent: Option<String>,
    status: Option<u16>,
    /// An issuer refused a grant, and did not just fail.
    is_refused_by_issuer: bool,
    /// The server says that it does not know the session.
    is_about_session: bool,
    /// The user would not answer a question.
    is_declined: bool,
}

/// The kinds of [`Error`].
///
/// ```
/// use mcpfn::client::{Client, ErrorKind};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let error = Client::connect("not a URL").await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidInput);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// What the client was given cannot be used, such as a URL, a header or the arguments.
    InvalidInput,
    /// The server could not be started or reached, or has gone. A call that was sent may have run.
    Connection,
    /// The server wants credentials, or logging in failed.
    Unauthorized,
    /// The server answered with a JSON-RPC error. See [`Error::code`].
    Server,
    /// A tool reported an error, and its data was asked for.
    Tool,
    /// The server sent something that cannot be used, or that does not fit the type asked for.
    Protocol,
    /// The server asked a question that has no handler, or whose handler failed.
    Handler,
    /// One of the sizes or counts of [`Limits`](crate::Limits) was passed.
    Limit,
    /// One of the times of [`Limits`](crate::Limits) was passed.
    Timeout,
}

impl Error {
    /// Which kind it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The code of the server's JSON-RPC error, such as -32602.
    pub fn code(&self) -> Option<i64> {
        field(self.0.sent.as_ref()?, "code")
    }

    /// The data of the server's JSON-RPC error.
    pub fn data(&self) -> Option<Value> {
        field(self.0.sent.as_ref()?, "data")
    }

    /// The server's JSON-RPC error, as the JSON text that it sent.
    pub fn json(&self) -> Option<&str> {
        self.0.sent.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Details {
            kind,
            message: message.into(),
            sent: None,
            status: None,
            is_refused_by_issuer: false,
            is_about_session: false,
            is_declined: false,
        }))
    }

    /// From the JSON text of a response's `error`, which some servers make a plain string.
    pub(crate) fn from_server(sent: &str) -> Error {
        let message = field(sent, "message").unwrap_or_else(|| sent.to_owned());
        let mut error = Error::new(ErrorKind::Server, shorten(&message, 2000));
        error.0.sent = Some(sent.to_owned());
        error
    }

    pub(crate) const DECLINED: &str = "The user declined.";

    pub(crate) fn declined() -> Error {
        let mut error = Error::new(ErrorKind::Handler, Error::DECLINED);
        error.0.is_declined = true;
        error
    }

    pub(crate) fn is_declined(&self) -> bool {
        self.0.is_declined
    }

    pub(crate) fn invalid_input(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn connection(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Connection, message)
    }

    pub(crate) fn closed() -> Error {
        Error::connection("The client has been closed.")
    }

    pub(crate) fn refused_by_issuer(mut self) -> Error {
        self.0.is_refused_by_issuer = true;
        self
    }

    pub(crate) fn is_refused_by_issuer(&self) -> bool {
        self.0.is_refused_by_issuer
    }

    pub(crate) fn unauthorized(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unauthorized, message)
    }

    pub(crate) fn protocol(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Protocol, message)
    }

    pub(crate) fn limit(what: impl fmt::Display, setting: &str) -> Error {
        Error::new(ErrorKind::Limit, format!("{what} (`client::Limits::{setting}`)."))
    }

    pub(crate) fn too_large(limit: usize) -> Error {
        Error::limit(format!("The server sent a message of over {limit} bytes"), "max_message_size")
    }

    pub(crate) fn timeout(what: &str, limit: Duration, setting: &str) -> Error {
        let limit = humantime::format_duration(limit);
        let message = format!("{what} took over {limit} (`client::Limits::{setting}`).");
        Error::new(ErrorKind::Timeout, message)
    }

    /// The HTTP status that it came with.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// Whether the same request may well succeed a little later.
    pub(crate) fn is_passing(&self) -> bool {
        self.status().map_or(self.kind() == ErrorKind::Connection, |status| {
            matches!(status, 408 | 409 | 429 | 500..)
        })
    }

    pub(crate) fn about_session(mut self, is_about_session: bool) -> Error {
        self.0.is_about_session = is_about_session;
        self
    }

    pub(crate) fn is_about_session(&self) -> bool {
        self.0.is_about_session
    }

    pub(crate) fn with_status(mut self, status: u16) -> Error {
        self.0.status = Some(status);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// A `main` that returns the error prints this.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}
