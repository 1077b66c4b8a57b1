//! How a connection tells the gateway of an upstream's changes.

use std::sync::Arc;

use mcpfn_core::Kind;

/// What a connection reports.
pub(crate) enum Report {
    ListsChanged,
    /// The upstream says that a list has changed, though it looks the same by now.
    Announced(Kind),
    /// The resource with this URI of ours has changed.
    Updated(String),
}

pub(crate) type Reporter = Arc<dyn Fn(Report) + Send + Sync>;
