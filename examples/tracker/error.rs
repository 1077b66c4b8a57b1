//! What can go wrong, and how much of it the model reads.

use mcpfn::{AskError, ToolError};

pub type Result<T> = std::result::Result<T, TrackerError>;

#[derive(Debug, thiserror::Error, ToolError)]
pub enum TrackerError {
    /// Another user's issue looks the same as one that does not exist.
    #[error("There is no issue {0}.")]
    #[tool_error(not_found)]
    NoIssue(i64),
    #[error("Issue {0} already has a file named {1:?}.")]
    NameTaken(i64, String),
    // These wrap other errors, so their messages go only to the log.
    #[error("the database failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Question(#[from] AskError),
}
