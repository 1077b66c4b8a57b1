//! The methods of [`Ctx`] that cross between code that blocks and code that awaits.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::blocking::{blocking, may_block};
use super::elicit::Answer;
use super::step;
use crate::base::error::Result;
use crate::base::pace::Pace;
use crate::model::ctx::Ctx;
use crate::session::ask_error::{AskError, Problem};

/// The end of a call wakes its questions. Any other wait notices it within this time.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

const NOT_HERE: &str = "only a plain `fn`, on its own thread, may block to wait. In an `async fn`, \
    await the method that has no `_blocking`";

/// For a plain `fn`, which cannot await.
///
/// When a stateless call pauses at a question, the question returns an error. Pass that on with `?`.
/// The function then **runs again from its start** once the client has the answer.
impl Ctx {
    /// Like [`confirm`](Ctx::confirm), for a plain `fn`.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// use mcpfn::testing::{self, decline};
    ///
    /// /// Empty the trash, once the user agrees.
    /// #[tool(destructive)]
    /// fn empty_trash(ctx: Ctx) -> Result<String> {
    ///     let count = ctx.step_blocking("count", || 12)?;
    ///     if !ctx.confirm_blocking("sure", format!("Delete {count} files?"))? {
    ///         return Ok("Kept.".to_owned());
    ///     }
    ///     Ok("Emptied.".to_owned())
    /// }
    ///
    /// # fn main() -> Result<()> {
    /// assert_eq!(empty_trash(testing::ctx([("sure", decline())]))?, "Kept.");
    /// # Ok(()) }
    /// ```
    pub fn confirm_blocking(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Result<bool, AskError> {
        self.wait(key, self.confirm(key, message))
    }

    /// Like [`ask`](Ctx::ask), for a plain `fn`.
    pub fn ask_blocking<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Result<Answer<T>, AskError> {
        self.wait(key, self.ask(key, message))
    }

    /// Like [`step`](Ctx::step), for a plain `fn`.
    pub fn step_blocking<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        work: impl FnOnce() -> T,
    ) -> Result<T, AskError> {
        self.try_step_blocking(key, || Ok(work()))
    }

    /// Like [`try_step`](Ctx::try_step), for a plain `fn`.
    pub fn try_step_blocking<T, E>(
        &self,
        key: &str,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<AskError>,
    {
        self.wait(key, self.try_step(key, async { work() }))
    }

    /// Waits in a plain `fn` for any other async method, such as [`sample`](Ctx::sample) or
    /// [`call`](Ctx::call). If the call ends first, `future` is dropped, and this fails.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Summarize a file.
    /// #[tool]
    /// fn summarize(ctx: Ctx, path: &str) -> Result<String> {
    ///     let text = std::fs::read_to_string(path)?;
    ///     Ok(ctx.block_on(ctx.sample("summary", format!("Summarize this: {text}")))?.text())
    /// }
    /// ```
    pub fn block_on<T, E: From<AskError>>(
        &self,
        future: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.wait("block_on", future)
    }

    /// It does not use tokio's `block_on`, inside which a blocking HTTP or database client panics.
    fn wait<T, E: From<AskError>>(
        &self,
        key: &str,
        future: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        // A test's stand-in has all of its answers already.
        if !may_block() && !self.request().conversation().has_ended() {
            return Err(AskError::new(key, Problem::Misuse(NOT_HERE.to_owned())).into());
        }
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let mut future = pin!(future);
        while !self.is_cancelled() {
            if let Poll::Ready(outcome) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return outcome;
            }
            thread::park_timeout(CHECK_INTERVAL);
        }
        Err(AskError::new(key, Problem::Ended).into())
    }
}

impl Ctx {
    /// Runs `work`, which may block, on another thread, as a plain `fn` is run. Use it in an
    /// `async fn`, for a database driver or a long computation. It fails if the call is over.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Count the lines of a file.
    /// #[tool]
    /// async fn count_lines(ctx: Ctx, path: String) -> Result<usize> {
    ///     ctx.blocking(move || Ok(std::fs::read_to_string(path)?.lines().count())).await
    /// }
    /// ```
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        static PACE: Pace = Pace::unknown();
        blocking(self, &PACE, step::in_same_step(work)).await
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
