//! Says why SQLite failed, in words that a client may read.

use mcpfn_store::backend::StoreError;
use mcpfn_wire::throttle::Throttle;
use rusqlite::{Error, ErrorCode};

/// It follows the file's name.
pub(crate) fn cause(error: &Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            "has no room: the disk is full, or the file has reached `Limits::max_sqlite_size`"
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "is damaged, or is not a SQLite file. It is left as it is: restore it, or move it away to start afresh"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
            "cannot be written: it or its folder is read-only, or is another user's"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "is locked by another process. Try again shortly"
        }
        Some(ErrorCode::SystemIoFailure) => {
            "cannot be read or written: the disk has failed, or is full"
        }
        _ => "cannot be used",
    }
}

pub(crate) fn unavailable(error: &Error) -> StoreError {
    static FAILURES: Throttle = Throttle::new();
    let cause = cause(error);
    if let Some(count) = FAILURES.pass() {
        tracing::error!(target: "mcpfn", %error, count, "the SQLite file {cause}");
    }
    StoreError::unavailable(format!("The server's SQLite file {cause}."))
}
