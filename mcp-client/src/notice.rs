//! What a server's notifications say.

use mcpfn_wire::kind::Kind;
use mcpfn_wire::log_level::LogLevel;
use serde_json::Value;

use crate::util::field;

/// A report of how far a call has come, for [`Call::on_progress`](crate::Call::on_progress).
///
/// ```no_run
/// use mcpfn::client::Progress;
///
/// fn show(progress: Progress) {
///     match progress.total {
///         Some(total) => println!("{} of {total}", progress.done),
///         None => println!("{}", progress.message.unwrap_or_default()),
///     }
/// }
///
/// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
/// client.call("reindex", ()).on_progress(show).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// How much is done. A task reports only messages, and this then counts them.
    pub done: f64,
    /// How much there is to do, if that is known.
    pub total: Option<f64>,
    /// A few words on what is being done.
    pub message: Option<String>,
}

impl Progress {
    pub(crate) fn read(params: &str) -> Option<Progress> {
        Some(Progress {
            done: field(params, "progress")?,
            total: field(params, "total"),
            message: field(params, "message"),
        })
    }
}

/// A log message from the server, for [`on_log`](crate::ClientBuilder::on_log).
///
/// ```
/// use mcpfn::LogLevel;
/// use mcpfn::client::{Client, Log};
///
/// fn show(log: Log) {
///     eprintln!("{:?} {}: {}", log.level, log.logger.unwrap_or_default(), log.data);
/// }
///
/// let builder = Client::builder().on_log(LogLevel::Info, show);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Log {
    /// How much it matters. A level that is not the specification's counts as `Info`.
    pub level: LogLevel,
    /// The part of the server that it comes from.
    pub logger: Option<String>,
    /// The message: most often a string.
    pub data: Value,
}

impl Log {
    pub(crate) fn read(params: &str) -> Log {
        Log {
            level: field(params, "level").unwrap_or(LogLevel::Info),
            logger: field(params, "logger"),
            data: field(params, "data").unwrap_or_default(),
        }
    }
}

/// Something that has changed on the server, as a [`Subscription`](crate::Subscription) reports it.
///
/// ```no_run
/// use mcpfn::Kind;
/// use mcpfn::client::Change;
///
/// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
/// let mut changes = client.subscribe_to_lists().await?;
/// if changes.next().await? == Change::List(Kind::Tool) {
///     println!("There are now {} tools.", client.tools().await?.len());
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The list of tools, of resources and templates, or of prompts.
    List(Kind),
    /// The resource at this URI.
    Resource(String),
}

impl Change {
    pub(crate) fn read(method: &str, params: &str) -> Option<Change> {
        match method.strip_prefix("notifications/")? {
            "tools/list_changed" => Some(Change::List(Kind::Tool)),
            "resources/list_changed" => Some(Change::List(Kind::Resource)),
            "prompts/list_changed" => Some(Change::List(Kind::Prompt)),
            "events/list_changed" => Some(Change::List(Kind::Event)),
            "resources/updated" => field(params, "uri").map(Change::Resource),
            _ => None,
        }
    }
}
