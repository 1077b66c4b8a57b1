//! Runs a plain `fn` where it may block.

use std::cell::Cell;

use crate::base::batch::run_paced;
use crate::base::error::{Error, Result};
use crate::base::pace::Pace;
use crate::model::ctx::Ctx;

thread_local! {
    static MAY_BLOCK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running a user's blocking code, and so is not the runtime's just now.
pub(super) fn may_block() -> bool {
    MAY_BLOCK.get()
}

/// Puts back what was there, even after a panic.
struct Blocking(bool);

impl Drop for Blocking {
    fn drop(&mut self) {
        MAY_BLOCK.set(self.0);
    }
}

/// Runs `work` outside the runtime. `pace` is that of the function which it calls.
pub async fn blocking<T: Send + 'static>(
    ctx: &Ctx,
    pace: &'static Pace,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let request = ctx.request();
    let thread = request.server.admission().admit_thread(request.holder());
    let thread = thread
        .inspect_err(|_| request.has_run_out.store(true, std::sync::atomic::Ordering::Relaxed))?;
    ctx.request().note_use_of_thread();
    let ctx = ctx.clone();
    let span = tracing::Span::current();
    let running = run_paced(pace, move || {
        let _thread = thread;
        let _blocking = Blocking(MAY_BLOCK.replace(true));
        if ctx.is_cancelled() { Err(Error::msg("Cancelled.")) } else { span.in_scope(work) }
    });
    running.await?
}
