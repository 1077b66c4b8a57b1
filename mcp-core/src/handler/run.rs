//! Runs user code against a clock, and catches its panics.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use crate::base::error::{Cause, Error, Result};
use crate::base::{BoxFuture, give_way};
use crate::model::ctx::Ctx;
use crate::model::item_info::ItemInfo;
use crate::model::request::Request;

/// How long user code may run.
#[derive(Clone, Copy)]
pub(crate) struct TimeLimit {
    pub duration: Duration,
    /// The setting that would lift it.
    pub setting: &'static str,
}

impl TimeLimit {
    pub(crate) fn of_call(duration: Duration) -> TimeLimit {
        TimeLimit { duration, setting: "`Limits::call_timeout`" }
    }

    /// That of an ordinary call of an item: its own, or else its server's.
    pub(crate) fn of_item(request: &Request, info: &ItemInfo) -> TimeLimit {
        let home = info.home().unwrap_or(&request.server);
        TimeLimit::of_call(home.limits().call_timeout).or_own(info)
    }

    /// The tool's own limit in place of this one, if it has one.
    pub(crate) fn or_own(self, info: &ItemInfo) -> TimeLimit {
        let own = |duration| TimeLimit { duration, setting: "the tool's `timeout`" };
        info.item().timeout.map_or(self, own)
    }

    /// Waits until the time is up. It starts afresh after each answer from the client.
    async fn elapsed(self, request: &Request) -> Error {
        // A quick plain function is done by the second poll, and is spared the timer.
        give_way().await;
        let mut left = self.duration;
        while !left.is_zero() {
            tokio::time::sleep(left).await;
            let conversation = request.conversation();
            left = match conversation.answered_at {
                _ if conversation.is_waiting() => self.duration,
                Some(answered) => self.duration.saturating_sub(answered.elapsed()),
                None => Duration::ZERO,
            };
        }
        request.has_run_out.store(true, std::sync::atomic::Ordering::Relaxed);
        let duration = humantime::format_duration(self.duration);
        let is_sent_on = |info: &Arc<ItemInfo>| info.is_run_elsewhere() && !info.is_read_only();
        let caution = if request.has_used_thread() || request.item.get().is_some_and(is_sent_on) {
            " The work cannot be interrupted and may still finish, so check before you try again."
        } else {
            ""
        };
        Error::msg(format!("Timed out after {duration} ({}).{caution}", self.setting))
    }
}

/// User code that is under way. Dropping it ends its request's conversation.
pub(crate) struct Handler<T> {
    request: Arc<Request>,
    /// `None` if it panicked as it started.
    future: Option<BoxFuture<Result<T>>>,
}

/// The panic hook has already printed the details.
fn caught<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Cause::Panic.into())
}

impl<T> Handler<T> {
    pub(crate) fn new(
        request: &Arc<Request>,
        start: impl FnOnce(Ctx) -> BoxFuture<Result<T>>,
    ) -> Handler<T> {
        let future = caught(|| start(Ctx::new(request.clone()))).ok();
        Handler { request: request.clone(), future }
    }

    /// Runs until it finishes or its time is up.
    pub(crate) async fn run(&mut self, limit: TimeLimit) -> Result<T> {
        let Some(future) = &mut self.future else { return Err(Cause::Panic.into()) };
        let work = poll_fn(|cx| {
            caught(|| future.as_mut().poll(cx)).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
        });
        tokio::select! {
            biased;
            outcome = work => outcome,
            error = limit.elapsed(&self.request) => Err(error),
        }
    }
}

impl<T> Drop for Handler<T> {
    fn drop(&mut self) {
        // First, so that the handler itself never sees its questions fail.
        let _ = caught(|| self.future = None);
        self.request.end();
    }
}
