//! A message that is still being served, and what becomes of it when its client hangs up.

use mcpfn_core::transport::{BatchTurn, Running, Started, Tracker, give_way};
use mcpfn_wire::response::RpcResponse;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// The task that a stream lasts as long as.
pub(crate) enum Work {
    Running { task: JoinHandle<Option<RpcResponse>>, stops_with_client: bool },
    Done(Option<RpcResponse>),
}

impl Work {
    pub(crate) fn of(started: Started, calls: &Tracker, stops_with_client: bool) -> Work {
        match started {
            Started::Done(reply) => Work::Done(reply),
            Started::Running(work) => {
                let tracked = calls.track();
                let task = tokio::spawn(async move {
                    let _tracked = tracked;
                    work.await
                });
                Work::Running { task, stops_with_client }
            }
        }
    }

    pub(crate) async fn finish(&mut self) -> Option<RpcResponse> {
        match self {
            Work::Running { task, .. } => task.await.ok().flatten(),
            Work::Done(reply) => reply.take(),
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        if let Work::Running { task, stops_with_client: true } = self {
            task.abort();
        }
    }
}

/// Lets the other connections start their calls, and then polls `work` once more.
pub(crate) async fn resume(work: Running, calls: &Tracker, stops_with_client: bool) -> Started {
    let mut unspawned = Unspawned { work: Some(work), calls, stops_with_client };
    match BatchTurn::of_open_batch() {
        Some(turn) => turn.await,
        None => give_way().await,
    }
    unspawned.work.take().map_or(Started::Done(None), Started::resume)
}

/// Work that is still part of its connection's task, but may have to outlive it.
struct Unspawned<'a> {
    work: Option<Running>,
    calls: &'a Tracker,
    stops_with_client: bool,
}

impl Drop for Unspawned<'_> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take()
            && !self.stops_with_client
            && Handle::try_current().is_ok()
        {
            Work::of(Started::Running(work), self.calls, false);
        }
    }
}
