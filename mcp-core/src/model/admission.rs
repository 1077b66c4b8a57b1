//! Decides whether there is room for more work, and knows when the work has ended.

use std::sync::atomic::{AtomicBool, Ordering};

use mcpfn_wire::error::RpcError;

use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::tracker::{Tracked, Tracker};

pub struct Admission {
    calls: Tracker,
    /// A cancelled call ends at once but cannot stop its thread, so threads are counted too.
    threads: Tracker,
    tasks: Tracker,
    is_closed: AtomicBool,
    max_in_flight: usize,
    max_tasks: usize,
}

impl Admission {
    pub fn new(limits: &Limits) -> Admission {
        Admission {
            calls: Tracker::default(),
            threads: Tracker::default(),
            tasks: Tracker::default(),
            is_closed: AtomicBool::new(false),
            max_in_flight: limits.max_in_flight,
            max_tasks: limits.max_tasks,
        }
    }

    pub fn has_room_for_call(&self) -> bool {
        self.calls.count() < self.max_in_flight
    }

    pub fn admit_call(&self) -> Result<Tracked, RpcError> {
        // It is counted first, so that `all_ended` cannot miss a call that `close` let through.
        let admitted = self.admit_nested_call()?;
        if self.is_closed.load(Ordering::SeqCst) {
            return Err(RpcError::unavailable("The server is shutting down."));
        }
        Ok(admitted)
    }

    /// A call that a running call makes, which it may do even as the server stops.
    pub fn admit_nested_call(&self) -> Result<Tracked, RpcError> {
        let most = self.max_in_flight;
        self.calls.track_within(most).ok_or_else(|| {
            RpcError::unavailable(format!(
                "{most} calls are running already (`Limits::max_in_flight`). Try again shortly."
            ))
        })
    }

    pub fn admit_thread(&self) -> Result<Tracked> {
        let refusal = || Error::msg("Too many calls are running (`Limits::max_in_flight`).");
        self.threads.track_within(self.max_in_flight).ok_or_else(refusal)
    }

    pub fn admit_task(&self) -> Result<Tracked, RpcError> {
        let most = self.max_tasks;
        self.tasks.track_within(most).ok_or_else(|| {
            let why = format!("{most} tasks are running already (`Limits::max_tasks`).");
            RpcError::unavailable(why)
        })
    }

    /// Refuses every call from now on.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
    }

    /// A call may start a task, and either may start a thread, so they are awaited in that order.
    pub async fn all_ended(&self) {
        self.calls.emptied().await;
        self.tasks.emptied().await;
        self.threads.emptied().await;
    }

    pub async fn tasks_ended(&self) {
        self.tasks.emptied().await;
    }
}
