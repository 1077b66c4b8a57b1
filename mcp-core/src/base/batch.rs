//! Runs quick plain functions in batches, so that many share one hand-over to another thread.
//!
//! Waking a thread costs several times what a small call does. So a quick function joins the batch
//! that is open on the runtime's thread, and lets the other calls that are ready join too. The
//! first of them to go on hands the batch to one pooled thread, and waits for it on the spot: that
//! spares each call a task, a timer and a wake-up. If the batch is late, because a function
//! blocked after all, the wait ends and each function that has not started gets a thread of its own.
//!
//! On a runtime that [`drive`](super::driver::drive) runs, a transport waits for a [`BatchTurn`] first,
//! and the batch is run with no hand-over at all.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use super::error::{Cause, Result};
use super::pace::Pace;
use super::{give_way, lock, threads};

/// The longest that a batch holds up the runtime's thread, or the functions that are in it.
const LONGEST_WAIT: Duration = Duration::from_micros(500);
const MOST_JOBS: usize = 64;
/// How long a worker keeps its thread, which other work may be waiting for. Getting one from
/// tokio's pool takes several times as long as waking one that we hold.
const TENURE: Duration = Duration::from_millis(4);

thread_local! {
    static OPEN: RefCell<Weak<Batch>> = const { RefCell::new(Weak::new()) };
    static IDLE: Cell<Weak<Worker>> = const { Cell::new(Weak::new()) };
    static OFFER: RefCell<Option<Offer>> = const { RefCell::new(None) };
}

/// The thread's offer to step out of the runtime for a batch.
#[derive(Default)]
struct Offer {
    awaited: Option<Arc<Batch>>,
    driver: Option<Waker>,
}

/// The offer stands until this is dropped.
pub(super) struct Offering;

pub(super) fn offer_this_thread() -> Offering {
    OFFER.set(Some(Offer::default()));
    Offering
}

impl Drop for Offering {
    fn drop(&mut self) {
        OFFER.take();
    }
}

/// The batch that a transport is waiting for.
pub(super) fn poll_awaited(cx: &mut Context) -> Poll<Arc<Batch>> {
    OFFER.with_borrow_mut(|offer| {
        let offer = offer.get_or_insert_default();
        offer.driver.get_or_insert_with(|| cx.waker().clone());
        offer.awaited.take().map_or(Poll::Pending, Poll::Ready)
    })
}

/// Is ready once a batch has been run in place, or is late.
pub struct BatchTurn(Arc<Batch>);

impl BatchTurn {
    /// Whether a batch costs so little here that a transport need not gather many calls for it.
    pub fn is_offered() -> bool {
        OFFER.with_borrow(Option::is_some)
    }

    /// For the functions that have just been started. `None` if there are none, or if they will be handed over.
    pub fn of_open_batch() -> Option<BatchTurn> {
        OFFER.with_borrow_mut(|offer| {
            let offer = offer.as_mut()?;
            let open =
                OPEN.with_borrow(Weak::upgrade).filter(|open| !lock(&open.state).is_started)?;
            // A driver that is not yet waiting is about to look.
            if let (None, Some(driver)) = (&offer.awaited, &offer.driver) {
                driver.wake_by_ref();
            }
            Arc::ptr_eq(offer.awaited.get_or_insert_with(|| open.clone()), &open)
                .then(|| BatchTurn(open))
        })
    }
}

impl Future for BatchTurn {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<()> {
        let mut state = lock(&self.0.state);
        if state.has_had_turn {
            return Poll::Ready(());
        }
        state.transports.push(cx.waker().clone());
        Poll::Pending
    }
}

/// Runs `work`, which may block, on another thread.
pub(crate) async fn run_paced<T: Send + 'static>(
    pace: &'static Pace,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let (finished, mut outcome) = oneshot::channel();
    // Boxed, so that what follows is compiled once and not for each function.
    submit(Job { pace, work: Box::new(move || drop(finished.send(work()))) }).await?;
    match outcome.try_recv() {
        // Awaiting it would use up the task's turn, which a whole batch shares.
        Ok(value) => Ok(value),
        Err(oneshot::error::TryRecvError::Closed) => Err(Cause::Panic.into()),
        Err(_) => outcome.await.map_err(|_| Cause::Panic.into()),
    }
}

async fn submit(job: Job) -> Result<()> {
    if !job.pace.is_quick() {
        return job.start_alone();
    }
    let batch = Batch::join(job);
    give_way().await;
    batch.run();
    Ok(())
}

struct Job {
    pace: &'static Pace,
    work: Box<dyn FnOnce() + Send>,
}

impl Job {
    /// Returns when it ended.
    fn run(self, start: Instant) -> Instant {
        // The call learns of a panic when its result never comes.
        let _ = catch_unwind(AssertUnwindSafe(self.work));
        let end = Instant::now();
        self.pace.record(end - start);
        end
    }

    fn start_alone(self) -> Result<()> {
        threads::start(Box::new(|| {
            self.run(Instant::now());
        }))
    }
}

/// If all of its calls are dropped before it starts, so is it.
pub(super) struct Batch {
    /// A function may use its runtime, so a batch has the functions of only one.
    runtime: runtime::Id,
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    running: Option<&'static Pace>,
    is_started: bool,
    is_finished: bool,
    /// Those that wait for a [`BatchTurn`].
    transports: Vec<Waker>,
    has_had_turn: bool,
}

impl Batch {
    fn join(job: Job) -> Arc<Batch> {
        let runtime = Handle::current().id();
        let open = OPEN.with_borrow(Weak::upgrade).filter(|open| open.runtime == runtime);
        if let Some(batch) = open {
            let mut state = lock(&batch.state);
            if !state.is_started && state.waiting.len() < MOST_JOBS {
                state.waiting.push_back(job);
                drop(state);
                return batch;
            }
        }
        let mut waiting = VecDeque::with_capacity(8);
        waiting.push_back(job);
        let state = Mutex::new(State { waiting, ..State::default() });
        let batch = Arc::new(Batch { runtime, state, finished: Condvar::new() });
        OPEN.set(Arc::downgrade(&batch));
        batch
    }

    /// Sees that every job has run or has a thread, unless another call is doing so.
    fn run(self: Arc<Self>) {
        if std::mem::replace(&mut lock(&self.state).is_started, true) {
            return;
        }
        let worker = Worker::give(self.clone());
        let waited = self
            .finished
            .wait_timeout_while(lock(&self.state), LONGEST_WAIT, |state| !state.is_finished);
        if waited.unwrap_or_else(PoisonError::into_inner).0.is_finished {
            return IDLE.set(worker);
        }
        self.give_each_a_thread();
    }

    /// Does nothing if it has been started.
    pub(super) fn run_here(&self) {
        if !std::mem::replace(&mut lock(&self.state).is_started, true) {
            self.work_through();
        }
    }

    /// The task of `running` is about to be polled anyway.
    pub(super) fn wake_all_but(&self, running: &Waker) {
        let mut state = lock(&self.state);
        state.has_had_turn = true;
        state.transports.drain(..).filter(|waker| !waker.will_wake(running)).for_each(Waker::wake);
    }

    /// For a batch that is late.
    pub(super) fn give_each_a_thread(&self) {
        let mut state = lock(&self.state);
        if let Some(pace) = state.running {
            // It may never return, so this cannot be left until it does.
            pace.record(LONGEST_WAIT);
        }
        let late = std::mem::take(&mut state.waiting);
        drop(state);
        for job in late {
            if let Err(error) = job.start_alone() {
                tracing::error!(target: "mcpfn", %error, "could not run a function");
            }
        }
    }

    fn work_through(&self) {
        let mut now = Instant::now();
        while let Some(job) = self.next_job() {
            now = job.run(now);
        }
    }

    fn next_job(&self) -> Option<Job> {
        let mut state = lock(&self.state);
        let job = state.waiting.pop_front();
        state.running = job.as_ref().map(|job| job.pace);
        state.is_finished = job.is_none();
        job
    }
}

/// A pooled thread that runs the batches of one of the runtime's threads.
struct Worker {
    runtime: runtime::Id,
    until: Instant,
    /// Not a channel, which wakes the thread while holding a lock that the thread then waits for.
    mailbox: Mutex<Mailbox>,
    given: Condvar,
}

enum Mailbox {
    Empty,
    Full(Arc<Batch>),
    Closed,
}

impl Worker {
    /// If no thread can be had, the batch will be found late.
    fn give(batch: Arc<Batch>) -> Weak<Worker> {
        let runtime = batch.runtime;
        let now = Instant::now();
        let idle = IDLE.take().upgrade().filter(|idle| idle.runtime == runtime && now < idle.until);
        if let Some(idle) = idle.filter(|idle| idle.accept(&batch)) {
            idle.given.notify_one();
            return Arc::downgrade(&idle);
        }
        let mailbox = Mutex::new(Mailbox::Full(batch));
        let worker =
            Arc::new(Worker { runtime, until: now + TENURE, mailbox, given: Condvar::new() });
        let given = Arc::downgrade(&worker);
        let _ = threads::start(Box::new(move || worker.serve()));
        given
    }

    fn accept(&self, batch: &Arc<Batch>) -> bool {
        let mut mailbox = lock(&self.mailbox);
        let is_open = matches!(*mailbox, Mailbox::Empty);
        if is_open {
            *mailbox = Mailbox::Full(batch.clone());
        }
        is_open
    }

    fn serve(&self) {
        let start = tokio::time::Instant::now();
        let mut wait = Duration::ZERO;
        while let Some(batch) = self.next_batch(wait) {
            batch.work_through();
            batch.finished.notify_one();
            // A test's clock that is paused does not jump ahead while a pooled thread is held.
            if wait.is_zero() && start.elapsed().is_zero() {
                continue;
            }
            wait = self.until.saturating_duration_since(Instant::now());
        }
    }

    fn next_batch(&self, wait: Duration) -> Option<Arc<Batch>> {
        let is_empty = |mailbox: &mut Mailbox| matches!(mailbox, Mailbox::Empty);
        let waited = self.given.wait_timeout_while(lock(&self.mailbox), wait, is_empty);
        let (mut mailbox, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let Mailbox::Full(batch) = std::mem::replace(&mut *mailbox, Mailbox::Closed) else {
            return None;
        };
        *mailbox = Mailbox::Empty;
        Some(batch)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    /// Each waits for all the others, so this ends only if the late batch gives each a thread.
    #[test]
    fn the_functions_of_a_late_batch_all_run_at_once() {
        static PACE: Pace = Pace::unknown();
        static ALL: Barrier = Barrier::new(3);
        PACE.record(Duration::ZERO);
        assert!(PACE.is_quick());
        let meet = || run_paced(&PACE, || ALL.wait().is_leader());
        let runtime = runtime::Builder::new_current_thread().build().unwrap();
        let (a, b, c) = runtime.block_on(async { tokio::join!(meet(), meet(), meet()) });
        assert_eq!([a, b, c].into_iter().filter(|leads| *leads.as_ref().unwrap()).count(), 1);
    }
}
