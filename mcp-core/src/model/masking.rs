//! What a client may read of an error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mcpfn_wire::error::RpcError;

use super::request::Request;
use crate::base::error::{Cause, Error, GENERIC_FAILURE};
use crate::session::ask_error::AskError;

/// An error's text, before it is known whether the server masks it.
#[derive(Clone, Debug)]
pub struct ErrorText {
    text: String,
    may_hold_secrets: bool,
}

impl ErrorText {
    pub fn of(error: &Error) -> ErrorText {
        // Its `Display` and its causes are the user's code.
        let read =
            || ErrorText { text: error.to_string(), may_hold_secrets: may_hold_secrets(error) };
        catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| ErrorText {
            text: GENERIC_FAILURE.to_owned(),
            may_hold_secrets: false,
        })
    }

    pub fn contains(&self, part: &str) -> bool {
        self.text.contains(part)
    }

    /// The text for the client of `request`. What is masked goes to the log.
    pub fn shown_to(self, request: &Request) -> String {
        if !self.may_hold_secrets || !is_masked(request) {
            return self.text;
        }
        let info = request.item.get();
        let what =
            info.map_or("a request".to_owned(), |info| format!("{} `{}`", info.kind(), info.key()));
        tracing::error!(target: "mcpfn", error = ?self.text, "{what} failed");
        GENERIC_FAILURE.to_owned()
    }
}

pub fn may_hold_secrets(error: &Error) -> bool {
    matches!(error.cause(), Cause::Foreign(_)) && error.downcast_ref::<AskError>().is_none()
}

/// Whether any server that `request` passes through masks errors.
pub fn is_masked(request: &Request) -> bool {
    let mounts = request.item.get().into_iter().flat_map(|info| info.mounts());
    std::iter::once(&request.server).chain(mounts).any(|server| server.settings().mask_errors)
}

/// `error` as the protocol's error.
pub fn rpc_error(request: &Request, error: &Error) -> RpcError {
    match error.cause() {
        Cause::Rpc(own) => own.clone(),
        Cause::Arguments(text) => RpcError::invalid_params(text),
        _ => RpcError::internal(ErrorText::of(error).shown_to(request)),
    }
}
