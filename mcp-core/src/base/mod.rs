//! What every other folder needs: errors, limits, the caller and a few helpers.

pub mod batch;
pub mod budget;
pub mod caller;
pub mod context;
pub mod error;
pub mod limits;
pub mod pace;
pub mod pool;
pub mod rate_limit;
pub mod report;
pub mod retention;
pub mod threads;
pub mod throttle;
#[allow(missing_docs)]
pub mod tool_error;
pub mod tracker;
pub mod uri;

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::{Duration, SystemTime};

/// A boxed future that can move between threads.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Locks a mutex. Nothing is left half changed by a panic under our locks, so a poisoned one still
/// holds valid data.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lets the other tasks that are ready go first. Unlike `yield_now`, it does not wait for a poll of
/// the sockets.
pub fn give_way() -> impl Future<Output = ()> {
    let mut has_waited = false;
    std::future::poll_fn(move |cx| {
        if has_waited {
            return Poll::Ready(());
        }
        has_waited = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// The time since 1970.
pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
