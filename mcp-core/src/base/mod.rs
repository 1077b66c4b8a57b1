//! What every other folder needs: errors, limits, the caller and a few helpers.

pub(crate) mod batch;
pub(crate) mod budget;
pub(crate) mod caller;
pub(crate) mod context;
pub(crate) mod driver;
pub(crate) mod error;
pub(crate) mod limits;
pub(crate) mod pace;
pub(crate) mod pool;
pub(crate) mod rate_limit;
pub(crate) mod report;
pub(crate) mod retention;
pub(crate) mod rule;
pub(crate) mod share;
pub(crate) mod threads;
#[allow(missing_docs)]
pub mod tool_error;
pub(crate) mod tracker;

use std::task::Poll;
use std::time::{Duration, SystemTime};

pub(crate) use mcpfn_wire::shared::{BoxFuture, lock};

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
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
