//! What becomes of a server's tasks as it stops.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use mcpfn_store::backend::StoreError;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::server::Server;
use crate::base::lock;
use crate::base::tracker::Tracker;

/// How long resumable tasks get to give up their claims, once the time is up.
const LAST_WORD: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Drain {
    has_begun: CancellationToken,
    /// It is cancelled when the tasks that are left have had their time.
    pub is_due: CancellationToken,
    pub resumable: Tracker,
    /// The tool of each running task that nobody could resume, by the task's id.
    pub others: Mutex<HashMap<String, String>>,
    /// When the clients of the tasks that have ended will have asked for the results.
    pub fetched_by: Mutex<Option<Instant>>,
    /// Whether something is looking for tasks to resume.
    pub is_resuming: AtomicBool,
}

impl Server {
    pub(crate) fn draining(&self) -> &CancellationToken {
        &self.drain().has_begun
    }
}

/// How a transport winds a server down.
#[allow(missing_docs)]
pub trait Draining {
    /// The process is stopping: it is no longer ready, and resumable tasks go to other replicas.
    fn begin_drain(&self);
    fn is_draining(&self) -> bool;
    fn has_running_tasks(&self) -> bool;
    fn has_resumable_tasks(&self) -> bool;
    /// Logs how many calls are being cut off, if any.
    fn report_calls_left(&self);
    /// Fails, with the reason, if a balancer should send requests elsewhere.
    fn check_ready(&self) -> impl Future<Output = Result<(), StoreError>> + Send;
    /// Waits for the tasks whose results would outlive this process.
    fn shared_tasks_ended(&self) -> impl Future<Output = ()> + Send;
    /// Waits for the other tasks, and then for their clients to ask for the results.
    fn own_tasks_fetched(&self) -> impl Future<Output = ()> + Send;
    /// Gives the running tasks until `deadline` resolves. Then hands over those that can be resumed,
    /// and logs the rest.
    fn end_tasks_by(&self, deadline: impl Future<Output = ()>) -> impl Future<Output = ()>;
}

impl Draining for Server {
    fn begin_drain(&self) {
        self.draining().cancel();
    }

    fn is_draining(&self) -> bool {
        self.draining().is_cancelled()
    }

    fn has_running_tasks(&self) -> bool {
        self.admission().has_tasks()
    }

    fn has_resumable_tasks(&self) -> bool {
        self.drain().resumable.count() > 0
    }

    fn report_calls_left(&self) {
        let calls = self.admission().running_calls();
        if calls > 0 {
            tracing::warn!(target: "mcpfn", calls, "calls are abandoned, as the server is stopping (`Limits::shutdown_timeout`)");
        }
    }

    async fn check_ready(&self) -> Result<(), StoreError> {
        if self.is_draining() {
            return Err(StoreError::unavailable("The server is shutting down."));
        }
        self.store().check().await
    }

    async fn shared_tasks_ended(&self) {
        if self.bus().has_replicas() {
            self.admission().tasks_ended().await;
        }
    }

    async fn own_tasks_fetched(&self) {
        if !self.bus().has_replicas() {
            self.admission().tasks_ended().await;
            let fetched_by = *lock(&self.drain().fetched_by);
            sleep_until(fetched_by.unwrap_or_else(Instant::now)).await;
        }
    }

    async fn end_tasks_by(&self, deadline: impl Future<Output = ()>) {
        self.begin_drain();
        tokio::select! {
            biased;
            () = self.admission().tasks_ended() => return,
            () = deadline => {}
        }
        let drain = self.drain();
        drain.is_due.cancel();
        for (task, tool) in lock(&drain.others).drain() {
            tracing::warn!(target: "mcpfn", task, tool, "a task is abandoned, as the server is stopping (`Limits::shutdown_timeout`)");
        }
        let _ = timeout(LAST_WORD, drain.resumable.emptied()).await;
    }
}
