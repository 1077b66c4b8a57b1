//! What a user's function takes and returns.

#[allow(missing_docs)]
pub mod arguments;
pub mod callback;
pub mod caller;
pub mod content;
pub mod ctx;
pub mod inject;
pub mod middleware;
pub mod output;
pub mod path;
#[allow(missing_docs)]
pub mod returns;
#[allow(missing_docs)]
pub mod signature;

use std::pin::Pin;

use crate::error::Cause;
use crate::{Ctx, Error, Result};

/// A boxed future that can move between threads.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Runs a plain `fn` on the blocking pool.
pub async fn blocking<T: Send + 'static>(
    ctx: &Ctx,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    // A cancelled call frees its slot at once but cannot stop its thread, so threads are counted too.
    let thread = ctx.0.server.0.threads.clone().try_acquire_owned();
    let thread =
        thread.map_err(|_| Error::msg("Too many calls are running (`Limits::max_in_flight`)."))?;
    let (ctx, span) = (ctx.clone(), tracing::Span::current());
    let running = tokio::task::spawn_blocking(move || {
        let _thread = thread;
        if ctx.is_cancelled() { Err(Error::msg("Cancelled.")) } else { span.in_scope(work) }
    });
    running.await.unwrap_or_else(|_| Err(Cause::Panic.into()))
}
