//! The form that every way of checking a request takes.

use std::sync::Arc;

use mcpfn_core::{Caller, Server};
use mcpfn_wire::shared::BoxFuture;

use crate::http_request::HttpRequest;

/// Why a request gave no caller.
pub(crate) enum Rejection {
    /// It has no credentials of this kind.
    Missing,
    Invalid(&'static str),
    /// It could not be checked. The detail is for the log.
    Unavailable(String),
}

pub(crate) type Verdict = BoxFuture<Result<Caller, Rejection>>;
pub(crate) type Verify = Arc<dyn Fn(&Server, &HttpRequest) -> Verdict + Send + Sync>;

/// A check of the bearer token alone.
pub(crate) fn of_token(
    check: impl Fn(&Server, String) -> Verdict + Send + Sync + 'static,
) -> Verify {
    Arc::new(move |server, request| match request.bearer_token() {
        Some(token) => check(server, token.to_owned()),
        None => Box::pin(std::future::ready(Err(Rejection::Missing))),
    })
}

/// The verdict of a user's own function. `refusal` stands for its `None`.
pub(crate) fn users_verdict(
    outcome: mcpfn_core::Result<Option<Caller>>,
    refusal: Rejection,
) -> Result<Caller, Rejection> {
    outcome.map_err(|error| Rejection::Unavailable(error.to_string()))?.ok_or(refusal)
}
