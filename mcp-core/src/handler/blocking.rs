//! Runs a plain `fn` where it may block.

use crate::base::error::{Cause, Error, Result};
use crate::model::ctx::Ctx;

/// Runs `work` on the blocking pool.
pub async fn blocking<T: Send + 'static>(
    ctx: &Ctx,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let thread = ctx.request().server.admission().admit_thread()?;
    let ctx = ctx.clone();
    let span = tracing::Span::current();
    let running = tokio::task::spawn_blocking(move || {
        let _thread = thread;
        if ctx.is_cancelled() { Err(Error::msg("Cancelled.")) } else { span.in_scope(work) }
    });
    running.await.unwrap_or_else(|_| Err(Cause::Panic.into()))
}
