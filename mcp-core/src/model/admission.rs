//! Decides whether there is room for more work, and knows when the work has ended.

use std::sync::atomic::{AtomicBool, Ordering};

use mcpfn_wire::error::RpcError;
use tokio::sync::{Mutex, MutexGuard, Semaphore};

use crate::base::budget::{Budget, UNCOUNTED};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::pool::{Held, Holder, Pool};
use crate::base::share::Share;
use crate::base::tracker::Tracked;

/// One update may have thousands of subscribers, whose checks must leave room for clients' calls.
const MOST_TRIAL_READS: usize = 64;

pub(crate) struct Admission {
    calls: Pool,
    /// A cancelled call ends at once but cannot stop its thread, so threads are counted too.
    threads: Pool,
    tasks: Pool,
    streams: Pool,
    bytes: Pool,
    long_lists: Mutex<()>,
    trial_reads: Semaphore,
    is_closed: AtomicBool,
}

impl Admission {
    pub(crate) fn new(limits: &Limits) -> Admission {
        Admission {
            calls: Pool::new(limits.max_in_flight),
            threads: Pool::new(limits.max_in_flight),
            tasks: Pool::new(limits.max_tasks),
            streams: Pool::new(limits.max_streams),
            bytes: Pool::new(limits.max_buffered_size),
            long_lists: Mutex::new(()),
            trial_reads: Semaphore::new((limits.max_in_flight / 4).clamp(1, MOST_TRIAL_READS)),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Whether a call of any size is likely to be admitted.
    pub(crate) fn has_room_for_call(&self) -> bool {
        self.calls.used() < self.calls.limit() && self.bytes.used() <= self.bytes.limit() / 2
    }

    pub(crate) fn budget(&self, holder: Holder) -> Budget {
        Budget::new(self.bytes.clone(), holder)
    }

    pub(crate) fn admit_call(&self, holder: Holder) -> Result<Held, RpcError> {
        // It is counted first, so that `all_ended` cannot miss a call that `close` let through.
        let admitted = self.admit_nested_call(holder)?;
        if self.is_closed.load(Ordering::SeqCst) {
            return Err(RpcError::unavailable("The server is shutting down."));
        }
        Ok(admitted)
    }

    /// A call that a running call makes, which it may do even as the server stops.
    pub(crate) fn admit_nested_call(&self, holder: Holder) -> Result<Held, RpcError> {
        admit(&self.calls, holder, "calls are running", "max_in_flight")
    }

    /// Counts a call, whose message has `size` bytes, against its upstream. It comes before the call
    /// is admitted.
    pub(crate) fn admit_upstream_call(
        &self,
        share: &Share,
        size: usize,
    ) -> Result<(Tracked, Option<Tracked>), RpcError> {
        let call = share.calls.take(&self.calls, 1).ok_or_else(|| over_share("max_in_flight"))?;
        let bytes = (size > UNCOUNTED).then(|| {
            let taken = share.bytes.take(&self.bytes, size.min(self.bytes.limit() / 8));
            taken.ok_or_else(|| over_share("max_buffered_size"))
        });
        Ok((call, bytes.transpose()?))
    }

    pub(crate) fn admit_upstream_task(&self, share: &Share) -> Result<Tracked, RpcError> {
        share.tasks.take(&self.tasks, 1).ok_or_else(|| over_share("max_tasks"))
    }

    pub(crate) fn admit_thread(&self, holder: Holder) -> Result<Held> {
        let refusal = || Error::msg("Too many calls are running (`Limits::max_in_flight`).");
        self.threads.take_one(holder).ok_or_else(refusal)
    }

    pub(crate) fn admit_task(&self, holder: Holder) -> Result<Held, RpcError> {
        admit(&self.tasks, holder, "tasks are running", "max_tasks")
    }

    pub(crate) fn admit_stream(&self, holder: Holder) -> Result<Held, RpcError> {
        admit(&self.streams, holder, "streams are open", "max_streams")
    }

    /// Waits until no other long list of URIs is being matched.
    pub(crate) async fn turn_for_long_list(&self) -> MutexGuard<'_, ()> {
        self.long_lists.lock().await
    }

    /// Waits until another check of what a subscriber can read may run.
    pub(crate) async fn turn_for_trial_read(&self) -> impl Sized {
        self.trial_reads.acquire().await
    }

    /// Refuses every call from now on.
    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }

    /// A call may start a task, and either may start a thread, so they are awaited in that order.
    pub(crate) async fn all_ended(&self) {
        self.calls.emptied().await;
        self.tasks.emptied().await;
        self.threads.emptied().await;
    }

    pub(crate) fn running_calls(&self) -> usize {
        self.calls.used()
    }

    pub(crate) fn has_tasks(&self) -> bool {
        self.tasks.used() > 0
    }

    pub(crate) async fn tasks_ended(&self) {
        self.tasks.emptied().await;
    }
}

#[inline]
fn admit(pool: &Pool, holder: Holder, what: &str, setting: &str) -> Result<Held, RpcError> {
    pool.take_one(holder).ok_or_else(|| {
        let used = pool.used();
        let rest =
            if used < pool.limit() { ", and the rest are kept for other callers" } else { "" };
        RpcError::unavailable(format!(
            "{used} {what} already{rest} (`Limits::{setting}`). Try again shortly."
        ))
    })
}

fn over_share(setting: &str) -> RpcError {
    RpcError::unavailable(format!(
        "This upstream is busy with all of its share of `Limits::{setting}`. Try again shortly."
    ))
}
