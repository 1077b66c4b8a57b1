//! The error that handlers return, and the one that set-up reports.

use std::error::Error as StdError;
use std::fmt;
use std::ops::Deref;

use mcpfn_schema::fault::Faults;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::finite::Unwritable;
use serde_json::Value;

/// A `Result` whose error defaults to [`Error`].
///
/// ```
/// use mcpfn::Result;
///
/// fn parse_port(text: &str) -> Result<u16> {
///     Ok(text.parse()?)
/// }
///
/// assert!(parse_port("http").is_err());
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error that a tool, a resource or a prompt returns. `?` converts every standard error into
/// it.
///
/// The model reads what you wrote for it: with `bail!`, with any constructor here but
/// [`Error::other`], with [`Context`](crate::Context), or in an enum that derives `ToolError`. A
/// converted error may hold secrets, so its text goes to the server's log. The model gets a
/// reference to that line, and an I/O error's kind.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Read a page of the manual.
/// #[tool]
/// fn manual(page: u32) -> Result<String> {
///     if page == 0 {
///         bail!("Pages start at 1.");
///     }
///     Ok(std::fs::read_to_string(format!("manual/{page}.txt"))?)
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(manual).build()?).await;
/// let reply = client.call("manual", json!({"page": 0})).await?;
/// assert!(reply.is_error());
/// assert_eq!(reply.text(), "Pages start at 1.");
/// # Ok(()) }) }
/// ```
pub struct Error(Box<Standard>);

pub(crate) enum Cause {
    /// Written for the model.
    Message(String),
    Arguments(String),
    /// Made by other code, so it may hold secrets.
    Foreign(Box<dyn StdError + Send + Sync>),
    /// Such an error, behind some words for the model.
    Context(String, Error),
    /// To be sent as it is, even from a tool.
    Rpc(RpcError),
    Panic,
}

impl Error {
    /// Makes an error from a message that is written for the model to read.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// fn first_word(text: &str) -> Result<&str> {
    ///     text.split_whitespace().next().ok_or_else(|| Error::msg("The text is empty."))
    /// }
    ///
    /// assert_eq!(first_word("").unwrap_err().to_string(), "The text is empty.");
    /// ```
    pub fn msg(message: impl fmt::Display) -> Self {
        Cause::Message(message.to_string()).into()
    }

    /// Makes an error for arguments that are wrong in a way that their schema cannot express.
    ///
    /// From a prompt or a resource it is the JSON-RPC error -32602. From a tool, the model reads it
    /// as it does any other error.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Review some chapters.
    /// #[prompt]
    /// fn review(first: u32, last: u32) -> Result<String> {
    ///     if last < first {
    ///         return Err(Error::invalid_arguments("`last` must not come before `first`."));
    ///     }
    ///     Ok(format!("Review chapters {first} to {last}."))
    /// }
    /// ```
    pub fn invalid_arguments(message: impl fmt::Display) -> Self {
        Cause::Arguments(message.to_string()).into()
    }

    /// Makes a JSON-RPC error of your own, for the client program and not the model. Even a tool
    /// sends it in place of a result. `data` is left out if it is null.
    ///
    /// The codes from -32768 to -32000 are reserved for JSON-RPC and MCP.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::testing::Client;
    /// /// Get the forecast.
    /// #[tool]
    /// fn forecast() -> Result<String> {
    ///     Err(Error::rpc(4020, "Payment is required.", json!({"price": 5})))
    /// }
    ///
    /// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
    /// let client = Client::connect(&server!(forecast).build()?).await;
    /// assert_eq!(client.call("forecast", json!({})).await.unwrap_err().code, 4020);
    /// # Ok(()) }) }
    /// ```
    pub fn rpc(code: i32, message: impl fmt::Display, data: Value) -> Self {
        let error = RpcError::new(code, message.to_string());
        Cause::Rpc(if data.is_null() { error } else { error.data(data) }).into()
    }

    /// Wraps an error that `?` does not convert, such as anyhow's or a
    /// `Box<dyn Error + Send + Sync>`. It keeps its causes, and is hidden from the model just as
    /// the errors that `?` converts are.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// fn load() -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    ///     Ok(std::fs::read_to_string("notes.txt")?)
    /// }
    ///
    /// /// Count the lines of the notes.
    /// #[tool]
    /// fn count_lines() -> Result<usize> {
    ///     Ok(load().map_err(Error::other)?.lines().count())
    /// }
    /// ```
    pub fn other(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Cause::Foreign(error.into()).into()
    }

    /// Returns the error that `?` converted, if it is an `E`.
    ///
    /// ```
    /// use std::io;
    ///
    /// let error = mcpfn::Error::from(io::Error::from(io::ErrorKind::NotFound));
    /// assert_eq!(error.downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::NotFound);
    /// ```
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        match self.cause() {
            Cause::Foreign(error) => error.downcast_ref(),
            Cause::Context(_, inner) => inner.downcast_ref(),
            _ => None,
        }
    }

    /// Converts this into a standard error, which `Error` is not itself. In a function that returns
    /// anyhow's error, write `.map_err(Error::into_std)?`. It keeps its meaning there.
    ///
    /// ```
    /// # use mcpfn::Error;
    /// let error = std::io::Error::other(Error::msg("The disk is full.").into_std());
    /// assert_eq!(error.to_string(), "The disk is full.");
    /// ```
    pub fn into_std(self) -> impl StdError + Send + Sync + 'static {
        *self.0
    }

    /// Puts `context` before its message. It stays the kind of error that it was.
    pub(super) fn after(self, context: String) -> Error {
        match self.cause() {
            Cause::Message(text) => Cause::Message(format!("{context}: {text}")).into(),
            Cause::Arguments(text) => Cause::Arguments(format!("{context}: {text}")).into(),
            Cause::Foreign(_) | Cause::Context(..) => Cause::Context(context, self).into(),
            Cause::Rpc(_) | Cause::Panic => self,
        }
    }

    /// `what` could not be written as JSON. It starts a sentence.
    pub(crate) fn unwritable(what: &str, fault: Unwritable) -> Error {
        let context = format!("{what} cannot be written");
        match fault {
            Unwritable::NotFinite(_) => Error::msg(format!("{context}: {fault}.")),
            Unwritable::Failed(error) => Error::from(error).after(context),
        }
    }

    pub(crate) fn cause(&self) -> &Cause {
        &self.0.0.0
    }
}

/// An [`Error`] as a standard error, which it cannot be itself and still take every other by `?`.
struct Standard(OwnCause);

/// A [`Cause`] as a link in a chain of standard errors.
pub(crate) struct OwnCause(pub Cause);

/// Wrappers such as anyhow's box show only the source of what they hold, so that is where the cause
/// can always be found again.
impl StdError for Standard {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&self.0)
    }
}

impl StdError for OwnCause {}

/// As with anyhow's error, this lets it be the `#[from]` or `#[source]` of a thiserror enum.
impl Deref for Error {
    type Target = dyn StdError + Send + Sync + 'static;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Error(Box::new(Standard(OwnCause(cause))))
    }
}

impl<E: StdError + Send + Sync + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        Cause::Foreign(Box::new(error)).into()
    }
}

impl From<Error> for Box<dyn StdError + Send + Sync> {
    fn from(error: Error) -> Self {
        match error.0.0.0 {
            Cause::Foreign(error) => error,
            own => Box::new(OwnCause(own)),
        }
    }
}

impl From<Error> for Box<dyn StdError> {
    fn from(error: Error) -> Self {
        Box::<dyn StdError + Send + Sync>::from(error)
    }
}

/// An error's message followed by its causes, less those that it already quotes.
pub(crate) fn with_causes(error: &dyn StdError) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

pub(crate) const GENERIC_FAILURE: &str = "Internal error. The server's log has the details.";

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Cause::Message(text) | Cause::Arguments(text) => f.write_str(text),
            Cause::Foreign(error) => f.write_str(&with_causes(&**error)),
            Cause::Context(context, inner) => write!(f, "{context}: {inner}"),
            Cause::Rpc(error) => f.write_str(&error.message),
            Cause::Panic => f.write_str(GENERIC_FAILURE),
        }
    }
}

macro_rules! written_as_cause {
    ($($Trait:ident for $Type:ty, |$value:ident| $cause:expr;)*) => {$(
        impl fmt::$Trait for $Type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                let $value = self;
                <Cause as fmt::Display>::fmt($cause, f)
            }
        }
    )*};
}

// `main` and `unwrap` show errors through `Debug`.
written_as_cause! {
    Display for OwnCause, |error| &error.0;
    Debug for OwnCause, |error| &error.0;
    Display for Standard, |error| &error.0.0;
    Debug for Standard, |error| &error.0.0;
    Display for Error, |error| error.cause();
    Debug for Error, |error| error.cause();
}

/// The error from building a server, or from adding items to one. It lists everything that is
/// wrong, one fault to a line.
///
/// ```
/// use mcpfn::prelude::*;
///
/// struct Database;
///
/// /// Count the orders.
/// #[tool]
/// fn count_orders(_database: State<Database>) -> usize {
///     0
/// }
///
/// # fn main() {
/// // The builder was not given `.state(Database)`.
/// let error: mcpfn::BuildError = server!(count_orders).build().unwrap_err();
/// assert!(error.to_string().contains("Database"));
/// # }
/// ```
#[derive(Clone)]
pub struct BuildError(Vec<String>);

impl BuildError {
    pub(crate) fn of_all(faults: Vec<String>) -> BuildError {
        BuildError(faults)
    }

    pub(crate) fn check(faults: Vec<String>) -> Result<(), BuildError> {
        if faults.is_empty() { Ok(()) } else { Err(BuildError(faults)) }
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the server is not set up correctly:")?;
        self.0.iter().try_for_each(|fault| write!(f, "\n  - {fault}"))
    }
}

// `main` and `unwrap` show errors through `Debug`.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl StdError for BuildError {}

/// Another server's JSON-RPC error, from its JSON text.
pub fn foreign_error(raw: &str) -> Error {
    Cause::Rpc(RpcError::foreign(raw)).into()
}

/// The error for one fault.
pub fn build_error(fault: impl ToString) -> BuildError {
    BuildError(vec![fault.to_string()])
}

/// The error for a call whose arguments have these faults.
pub(crate) fn argument_error(faults: &Faults) -> Error {
    Cause::Arguments(format!("Invalid arguments:{faults}")).into()
}
