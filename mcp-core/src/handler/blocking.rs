//! Runs a plain `fn` where it may block.

use crate::base::error::{Error, Result};
use crate::base::threads::run_blocking;
use crate::model::ctx::Ctx;

/// Runs `work` on another thread.
pub async fn blocking<T: Send + 'static>(
    ctx: &Ctx,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let thread = ctx.request().server.admission().admit_thread(ctx.request().holder())?;
    let ctx = ctx.clone();
    let span = tracing::Span::current();
    let running = run_blocking(move || {
        let _thread = thread;
        if ctx.is_cancelled() { Err(Error::msg("Cancelled.")) } else { span.in_scope(work) }
    });
    running.await?
}
