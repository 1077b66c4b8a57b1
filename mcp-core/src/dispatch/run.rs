//! Runs user code within its limits: a slot, a clock, and a net for panics.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Duration;

use tokio::time::Instant;

use super::render;
use super::request::{Link, Request};
use crate::error::Cause;
use crate::handler::BoxFuture;
use crate::handler::callback::Erased;
use crate::wire::reply::RpcError;
use crate::{Ctx, Error, ItemInfo, Result};

/// One of the calls in flight.
pub struct Slot<'a>(&'a Request);

impl<'a> Slot<'a> {
    pub fn take(request: &'a Request) -> Result<Slot<'a>, RpcError> {
        let (slot, most) = (Slot(request), request.server.limits().max_in_flight);
        if request.server.0.in_flight.fetch_add(1, Ordering::Relaxed) < most {
            return Ok(slot);
        }
        Err(RpcError::unavailable(format!(
            "{most} calls are running already (`Limits::max_in_flight`). Try again shortly."
        )))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.server.0.in_flight.fetch_sub(1, Ordering::Relaxed);
    }
}

/// User code that is under way. Dropping it ends its request's conversation.
pub struct Handler<T> {
    request: Arc<Request>,
    future: Option<BoxFuture<Result<T>>>,
}

/// The panic hook has already printed the details.
fn caught<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Cause::Panic.into())
}

impl<T> Handler<T> {
    pub fn new(
        request: &Arc<Request>,
        start: impl FnOnce(Ctx) -> BoxFuture<Result<T>>,
    ) -> Handler<T> {
        Handler { request: request.clone(), future: caught(|| start(Ctx(request.clone()))).ok() }
    }

    /// Runs until it finishes or its time is up. Time spent waiting for the user is not counted.
    pub async fn run(&mut self, limit: Duration, setting: &str) -> Result<T> {
        let (request, future) = (&self.request, &mut self.future);
        let work = poll_fn(|cx| match future {
            Some(future) => {
                caught(|| future.as_mut().poll(cx)).unwrap_or_else(|panic| Poll::Ready(Err(panic)))
            }
            None => Poll::Ready(Err(Cause::Panic.into())),
        });
        let clock = async {
            let mut left = limit;
            while !left.is_zero() {
                tokio::time::sleep(left).await;
                let conversation = request.conversation();
                let since = conversation
                    .pending()
                    .next()
                    .map(|_| Instant::now())
                    .or(conversation.answered_at);
                left = since.map_or(Duration::ZERO, |since| limit.saturating_sub(since.elapsed()));
            }
        };
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = clock => Err(Error::msg(format!("Timed out after {} ({setting}).", humantime::format_duration(limit)))),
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

/// Runs a `complete` or `list` function. Each gets a request of its own, since one
/// `resources/list` may run several, from different mounted servers.
pub async fn callback<T>(
    request: &Request,
    entry: &Arc<ItemInfo>,
    callback: &Erased<T>,
) -> Result<Vec<T>, RpcError> {
    let _slot = Slot::take(request)?;
    let link = Link { outbox: None, ..request.link.clone() };
    let own = Request::new(&request.server, request.message.clone(), link)
        .map_err(|_| RpcError::internal("The request changed."))?;
    own.entry.get_or_init(|| entry.clone());
    // Only calls, reads and gets may ask questions.
    own.conversation().end();
    let mut handler = Handler::new(&own, &**callback);
    let outcome = handler.run(request.server.limits().call_timeout, "`Limits::call_timeout`").await;
    outcome.map_err(|error| RpcError::internal(render::message(&own, entry, &error)))
}
