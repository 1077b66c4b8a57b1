//! The form that every way of checking a token takes.

use std::sync::Arc;

use mcpfn_core::Caller;
use mcpfn_core::backend::BoxFuture;

/// Why a token gave no caller.
pub enum Rejection {
    Invalid(&'static str),
    /// It could not be checked. The detail is for the log.
    Unavailable(String),
}

pub type Verify = Arc<dyn Fn(String) -> BoxFuture<Result<Caller, Rejection>> + Send + Sync>;
