//! Checks of a caller that take the server's state, and may block.

use std::sync::Arc;

use mcpfn_core::{Caller, Result, Server, State};
use mcpfn_wire::shared::BoxFuture;
use tokio::sync::Semaphore;

/// Anyone can have a token checked, so checks that block get no more threads than this.
const MOST_THREADS: usize = 32;

type Checked = Result<Option<Caller>>;

/// What a check returns: `Result<Option<Caller>>`, or a future of that.
#[diagnostic::on_unimplemented(
    message = "a check must return `mcpfn::Result<Option<Caller>>`, not `{Self}`",
    note = "it can be a plain function, which may block, or an async one"
)]
pub trait Outcome<Marker>: Sized + 'static {
    /// Runs `check` where its kind of function must run.
    fn of(
        check: impl FnOnce() -> Self + Send + 'static,
        threads: &Arc<Semaphore>,
    ) -> BoxFuture<Checked>;
}

/// Marks the impl for a plain function.
pub struct Plain;
/// Marks the impl for an async function.
pub struct Async;

#[diagnostic::do_not_recommend]
impl Outcome<Plain> for Checked {
    fn of(
        check: impl FnOnce() -> Checked + Send + 'static,
        threads: &Arc<Semaphore>,
    ) -> BoxFuture<Checked> {
        let turn = threads.clone().acquire_owned();
        Box::pin(async {
            let turn = turn.await?;
            tokio::task::spawn_blocking(move || (check(), turn).0).await?
        })
    }
}

#[diagnostic::do_not_recommend]
impl<F: Future<Output = Checked> + Send + 'static> Outcome<Async> for F {
    fn of(check: impl FnOnce() -> F + Send + 'static, _: &Arc<Semaphore>) -> BoxFuture<Checked> {
        Box::pin(check())
    }
}

/// `check` as a function of the server, in place of its state.
pub(crate) fn given_state<T, Input, R, M>(
    check: impl Fn(State<T>, Input) -> R + Send + Sync + 'static,
) -> impl Fn(&Server, Input) -> BoxFuture<Checked> + Send + Sync + 'static
where
    T: Send + Sync + 'static,
    Input: Send + 'static,
    R: Outcome<M>,
    M: 'static,
{
    let check = Arc::new(check);
    let threads = Arc::new(Semaphore::new(MOST_THREADS));
    move |server, input| match server.state() {
        Ok(state) => {
            let check = check.clone();
            R::of(move || check(state, input), &threads)
        }
        Err(missing) => Box::pin(std::future::ready(Err(missing))),
    }
}
