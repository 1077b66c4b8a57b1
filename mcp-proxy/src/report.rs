//! How a connection tells the gateway of an upstream's changes.

use std::sync::Arc;

use mcpfn_core::Kind;
use mcpfn_wire::shared::BoxFuture;

/// What a connection reports.
pub(crate) enum Report {
    /// What is listed by the upstream with this index may have changed.
    Listed(usize),
    /// The upstream says that a list has changed, though it looks the same by now.
    Announced(Kind),
}

/// It resolves once the change is served.
pub(crate) type Reporter = Arc<dyn Fn(Report) -> BoxFuture<()> + Send + Sync>;
