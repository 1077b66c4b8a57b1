//! Drives a single-threaded runtime, and lets its thread run quick plain functions itself.
//!
//! Handing a function to another thread and back costs more than the rest of a call. So the thread
//! steps out of the runtime, runs the batch in place, and steps in again. Another thread stands by,
//! and if a batch lasts, it gives the runtime to a new thread. That is always the caller's own
//! thread, so that it can return even if a function never does.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, Runtime, RuntimeFlavor};

use super::batch::{self, Batch};
use super::{BoxFuture, lock};

/// A batch is late once the standby has seen it twice.
const LOOK_INTERVAL: Duration = Duration::from_millis(1);
/// After so many batches with nothing between them, the runtime's tasks, timers and sockets get a turn.
const LONGEST_STREAK: u32 = 8;
/// As much as a main thread usually has.
const STACK_SIZE: usize = 8 << 20;

struct Shared<T> {
    runtime: Weak<Runtime>,
    handle: Handle,
    work: Mutex<BoxFuture<T>>,
    outcome: Mutex<Option<thread::Result<T>>>,
    /// The batch that is being run in place, or was last.
    batch: Mutex<Option<Arc<Batch>>>,
    /// It is odd while a batch runs. Whoever makes it even again decides who goes on.
    turn: AtomicU64,
    standby: Thread,
    is_standby_asleep: AtomicBool,
}

enum Next<T> {
    Run(Arc<Batch>),
    Return(T),
}

/// Runs `work` to its end. No other thread is started until a plain function is called.
pub fn drive<T: Send + 'static>(runtime: &Arc<Runtime>, work: BoxFuture<T>) -> T {
    if runtime.handle().runtime_flavor() != RuntimeFlavor::CurrentThread {
        return runtime.block_on(work);
    }
    let shared = Arc::new(Shared {
        runtime: Arc::downgrade(runtime),
        handle: runtime.handle().clone(),
        work: Mutex::new(work),
        outcome: Mutex::default(),
        batch: Mutex::default(),
        turn: AtomicU64::new(0),
        standby: thread::current(),
        is_standby_asleep: AtomicBool::new(false),
    });
    let mut first = match shared.serve(runtime, None, &mut 0) {
        Next::Run(batch) => batch,
        Next::Return(value) => return value,
    };
    loop {
        let (own, batch) = (shared.clone(), first.clone());
        if thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn(move || own.take_over(batch))
            .is_err()
        {
            first.wake_all_but(Waker::noop());
            return runtime.block_on(poll_fn(|cx| lock(&shared.work).as_mut().poll(cx)));
        }
        first = match shared.stand_by() {
            Next::Run(late) => late,
            Next::Return(outcome) => return outcome.unwrap_or_else(|panic| resume_unwind(panic)),
        };
    }
}

impl<T> Shared<T> {
    /// Runs the runtime until a transport waits for a batch. Those that waited for `done` go on.
    /// `streak` counts the batches since the runtime last had a turn.
    fn serve(&self, runtime: &Runtime, mut done: Option<Arc<Batch>>, streak: &mut u32) -> Next<T> {
        let _offer = batch::offer_this_thread();
        runtime.block_on(poll_fn(|cx| {
            // From inside the runtime, waking a task takes no lock.
            done.take().inspect(|batch| batch.wake_all_but(cx.waker()));
            if let Poll::Ready(value) = lock(&self.work).as_mut().poll(cx) {
                return Poll::Ready(Next::Return(value));
            }
            if *streak == LONGEST_STREAK {
                *streak = 0;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            let awaited = batch::poll_awaited(cx);
            *streak = if awaited.is_ready() { *streak + 1 } else { 0 };
            awaited.map(Next::Run)
        }))
    }

    fn take_over(&self, mut batch: Arc<Batch>) {
        let _entered = self.handle.enter();
        let mut streak = 0;
        while self.run_in_place(&batch) {
            // It is not held during a batch, which may never end.
            let Some(runtime) = self.runtime.upgrade() else { return };
            let streak = &mut streak;
            let outcome = match catch_unwind(AssertUnwindSafe(move || {
                self.serve(&runtime, Some(batch), streak)
            })) {
                Ok(Next::Run(next)) => {
                    batch = next;
                    continue;
                }
                Ok(Next::Return(value)) => Ok(value),
                Err(panic) => Err(panic),
            };
            *lock(&self.outcome) = Some(outcome);
            return self.standby.unpark();
        }
    }

    /// False if another thread has been given the runtime meanwhile.
    fn run_in_place(&self, batch: &Arc<Batch>) -> bool {
        *lock(&self.batch) = Some(batch.clone());
        let turn = self.turn.fetch_add(1, SeqCst) + 1;
        if self.is_standby_asleep.load(SeqCst) && self.is_standby_asleep.swap(false, SeqCst) {
            self.standby.unpark();
        }
        batch.run_here();
        self.turn.compare_exchange(turn, turn + 1, SeqCst, SeqCst).is_ok()
    }

    /// Waits for the end of the work, or for a batch that is late.
    fn stand_by(&self) -> Next<thread::Result<T>> {
        loop {
            if let Some(outcome) = lock(&self.outcome).take() {
                return Next::Return(outcome);
            }
            let (turn, start) = (self.turn.load(SeqCst), Instant::now());
            thread::park_timeout(LOOK_INTERVAL);
            if start.elapsed() < LOOK_INTERVAL || self.turn.load(SeqCst) != turn {
                continue;
            } else if turn % 2 == 0 {
                // An idle server makes no system calls.
                self.is_standby_asleep.store(true, SeqCst);
                if self.turn.load(SeqCst) == turn && lock(&self.outcome).is_none() {
                    thread::park();
                }
            } else if self.turn.compare_exchange(turn, turn + 1, SeqCst, SeqCst).is_ok()
                && let Some(late) = lock(&self.batch).take()
            {
                let _entered = self.handle.enter();
                late.give_each_a_thread();
                return Next::Run(late);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::super::batch::{BatchTurn, run_paced};
    use super::super::pace::Pace;
    use super::*;

    fn driven<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        drive(&Arc::new(runtime), Box::pin(async { tokio::spawn(work).await.unwrap() }))
    }

    /// Starts a function that has been quick so far, and waits for its batch as a transport does.
    async fn start<T: Send + 'static>(
        function: impl FnOnce() -> T + Send + 'static,
    ) -> BoxFuture<T> {
        let pace = Box::leak(Box::new(Pace::unknown()));
        pace.record(Duration::ZERO);
        let mut call: BoxFuture<T> = Box::pin(async { run_paced(pace, function).await.unwrap() });
        assert!(
            call.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())).is_pending()
        );
        BatchTurn::of_open_batch().unwrap().await;
        call
    }

    #[test]
    fn a_quick_function_runs_on_the_runtimes_own_thread() {
        let is_in_place =
            async || start(|| thread::current().id()).await.await == thread::current().id();
        // The kernel can make any one batch late.
        assert!(driven(async move {
            let mut count = 0;
            for _ in 0..20 {
                count += usize::from(is_in_place().await);
            }
            count > 0
        }));
    }

    /// The work never waits for anything else, as when a client keeps its pipe full.
    #[test]
    fn batch_after_batch_leaves_a_turn_for_tasks() {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let work = async {
            start(|| ()).await.await;
            let task = tokio::spawn(async {});
            for _ in 0..=LONGEST_STREAK {
                start(|| ()).await.await;
            }
            task.is_finished()
        };
        assert!(drive(&Arc::new(runtime), Box::pin(work)));
    }

    #[test]
    fn one_that_blocks_holds_up_neither_the_next_nor_the_end() {
        let (kept, never) = mpsc::channel::<()>();
        let answer = driven(async {
            let _for_ever = start(move || never.recv()).await;
            let (release, released) = mpsc::channel();
            let blocked = start(move || released.recv().unwrap()).await;
            start(move || release.send(7).unwrap()).await.await;
            blocked.await
        });
        assert_eq!(answer, 7);
        drop(kept);
    }
}
