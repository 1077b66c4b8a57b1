//! What a client may read of an error.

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
        let is_foreign = matches!(error.cause(), Cause::Foreign(_));
        let may_hold_secrets = is_foreign && error.downcast_ref::<AskError>().is_none();
        ErrorText { text: error.to_string(), may_hold_secrets }
    }

    /// The text for the client of `request`. What is masked goes to the log.
    pub fn shown_to(self, request: &Request) -> String {
        let info = request.item.get();
        let mounts = info.into_iter().flat_map(|info| info.mounts());
        let mut servers = std::iter::once(&request.server).chain(mounts);
        if !self.may_hold_secrets || !servers.any(|server| server.settings().mask_errors) {
            return self.text;
        }
        let what =
            info.map_or("a request".to_owned(), |info| format!("{} `{}`", info.kind(), info.key()));
        tracing::error!(target: "mcpfn", error = ?self.text, "{what} failed");
        GENERIC_FAILURE.to_owned()
    }
}

/// `error` as the protocol's error.
pub fn rpc_error(request: &Request, error: &Error) -> RpcError {
    match error.cause() {
        Cause::Rpc(own) => own.clone(),
        Cause::Arguments(text) => RpcError::invalid_params(text),
        _ => RpcError::internal(ErrorText::of(error).shown_to(request)),
    }
}
