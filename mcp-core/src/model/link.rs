//! What a transport knows about a request, and the revision that follows from that.

use std::any::Any;
use std::sync::Arc;

use mcpfn_wire::envelope::Envelope;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::is_empty_list;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{Charge, Status};
use mcpfn_wire::revision::{Revision, UNSTATED};
use tokio_util::sync::CancellationToken;

use crate::base::caller::Caller;
use crate::session::Session;
use crate::session::outbox::Outbox;

/// How many messages may wait for a client. Past it, progress and log messages are dropped.
pub const OUTBOX_CAPACITY: usize = 1024;

type FindToken = fn(&(dyn Any + Send + Sync)) -> Option<&str>;

/// The `data` of a transport that has no HTTP request, but has been given headers.
pub struct Headers(pub Vec<(String, String)>);

/// What a transport knows about a request, beyond its text.
#[derive(Clone, Default)]
#[allow(missing_docs)]
pub struct Link {
    pub session: Option<Arc<Session>>,
    /// The revision that a header states.
    pub revision: Option<Revision>,
    /// Takes the messages that precede the reply; `None` if the client cannot receive any.
    pub outbox: Option<Outbox>,
    pub caller: Option<Caller>,
    /// The client is the server's own developer, who may read every error whole.
    pub is_developer: bool,
    /// The server itself makes this read, to learn whether the caller could.
    pub is_trial: bool,
    /// Is cancelled when its listener stops. Without it, streams end only with the server.
    pub stopping: Option<Arc<CancellationToken>>,
    /// For the bytes of the message, if the transport has counted them.
    pub charge: Charge,
    /// Its stream can be resumed, so an empty message may ask for the connection to be closed.
    pub is_replayed: bool,
    /// Finds the bearer token in `data`, to keep it out of what is stored.
    pub token_in: Option<FindToken>,
    /// Whatever the transport offers to handlers.
    pub data: Option<Arc<dyn Any + Send + Sync>>,
}

impl Link {
    /// The revision of a message that does not name its own.
    pub(crate) fn default_revision(&self) -> Revision {
        let agreed = self.session.as_ref().and_then(|session| session.facts().revision);
        agreed.or(self.revision).unwrap_or(UNSTATED)
    }

    pub(super) fn revision_of(&self, envelope: &Envelope) -> Result<Revision, RpcError> {
        let lacks = |field: Field, what: &str| {
            RpcError::invalid_params(format!("`params._meta` needs `{}`, {what}.", field.key()))
                .status(Status::BadRequest)
        };
        let Some(date) = envelope.text(Field::Version) else {
            let looks_stateless = self.revision.is_some_and(Revision::is_stateless)
                || envelope.raw(Field::Capabilities).is_some()
                || envelope.raw(Field::Version).is_some();
            return match envelope.method() {
                Some(Method::Initialize) => Ok(UNSTATED),
                // A notification has no `_meta` to name its revision in.
                _ if !envelope.is_request() => Ok(self.default_revision()),
                _ if looks_stateless => Err(lacks(Field::Version, "a string")),
                Some(Method::Discover) => Ok(Revision::LATEST),
                _ => Ok(self.default_revision()),
            };
        };
        let revision =
            Revision::parse(&date).ok_or_else(|| RpcError::unsupported_version(&date))?;
        let has_capabilities = envelope
            .raw(Field::Capabilities)
            .is_some_and(|raw| raw.starts_with('{') || is_empty_list(raw));
        if revision.is_stateless() && !has_capabilities {
            return Err(lacks(Field::Capabilities, "an object"));
        }
        Ok(revision)
    }
}
