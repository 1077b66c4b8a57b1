//! Tells the failure of a connection from that of one request.

use mcpfn_client::ErrorKind;
use mcpfn_wire::error::{INVALID_PARAMS, METHOD_NOT_FOUND, MISSING_CAPABILITY};

/// Whether a failure is that of the server or the session, and not of one request.
pub(crate) fn is_about_connection(error: &mcpfn_client::Error) -> bool {
    // 2026-07-28 gives these an HTTP status too.
    let ordinary = [METHOD_NOT_FOUND, INVALID_PARAMS, MISSING_CAPABILITY].map(i64::from);
    let is_ordinary = error.code().is_some_and(|code| ordinary.contains(&code));
    matches!(error.kind(), ErrorKind::Connection | ErrorKind::Unauthorized)
        || (error.status().is_some() && !is_ordinary)
}
