//! Runs work that blocks, without ever making it wait for a thread.

use std::sync::LazyLock;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::error::{Cause, Error, Result};
use super::tracker::Tracker;

/// Half of tokio's pool, which queues work once 512 threads are busy. Files and DNS need it too.
const MOST_POOLED: usize = 256;

/// Runs `work` on tokio's blocking pool, or on a thread of its own if that is crowded.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (finished, outcome) = oneshot::channel();
    start(Box::new(move || drop(finished.send(work()))))?;
    outcome.await.map_err(|_| Cause::Panic.into())
}

pub(super) fn start(work: Box<dyn FnOnce() + Send>) -> Result<()> {
    static POOLED: LazyLock<Tracker> = LazyLock::new(Tracker::default);
    if let Some(tracked) = POOLED.track_within(1, MOST_POOLED) {
        tokio::task::spawn_blocking(move || {
            let _tracked = tracked;
            work();
        });
        return Ok(());
    }
    let runtime = Handle::current();
    let thread = std::thread::Builder::new().spawn(move || {
        // As on the pool, the work may use the runtime.
        let _entered = runtime.enter();
        work();
    });
    thread.map(drop).map_err(|error| Error::msg(format!("No thread could be started: {error}.")))
}
