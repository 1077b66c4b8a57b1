//! What is told of each call, read and get: an audit trail, or metrics.

use std::io;
use std::time::Duration;

use mcpfn_wire::client_info::ClientInfo;
use mcpfn_wire::kind::Kind;

use crate::base::caller::Caller;

/// It is called where the request is served, so it must be quick.
pub trait Observer: Send + Sync {
    /// If it fails, the call does not run.
    fn check(&self) -> io::Result<()>;

    /// If it fails, the result is withheld.
    fn record(&self, call: &Observed) -> io::Result<()>;
}

/// One call, read or get that is over.
#[allow(missing_docs)]
pub struct Observed<'a> {
    pub kind: Kind,
    /// The name or the URI that was asked for.
    pub asked: &'a str,
    /// The name, URI or template under which that is listed, if there is such an item.
    pub item: Option<&'a str>,
    pub upstream: Option<&'a str>,
    /// The tool that made this call, if the client did not.
    pub within: Option<&'a str>,
    pub caller: Option<&'a Caller>,
    pub client: &'a ClientInfo,
    /// As JSON text, without those that a transform adds.
    pub arguments: &'a str,
    pub outcome: Outcome,
    pub duration: Duration,
    pub request_size: usize,
    pub reply_size: usize,
}

/// How it ended.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Outcome {
    Ok,
    Error,
    /// A rule, a scope, a limit or the user kept it from running.
    Refused,
    Unknown,
    InputRequired,
    Cancelled,
}

impl Outcome {
    /// As it is written in the audit trail and the metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Outcome::Ok => "ok",
            Outcome::Error => "error",
            Outcome::Refused => "refused",
            Outcome::Unknown => "unknown",
            Outcome::InputRequired => "input_required",
            Outcome::Cancelled => "cancelled",
        }
    }
}
