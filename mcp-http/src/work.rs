//! A message that is still being served, and what becomes of it when its client hangs up.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use mcpfn_core::transport::{BatchTurn, Started, Tracked, Tracker, give_way};
use mcpfn_wire::response::RpcResponse;
use mcpfn_wire::shared::boxed;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// The task that a stream lasts as long as.
pub(crate) enum Work {
    Running { task: JoinHandle<Option<RpcResponse>>, stops_with_client: bool },
    Done(Option<RpcResponse>),
}

impl Work {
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

/// Work that is part of its connection's task. Most is done before it needs a task of its own, which it
/// does to feed a stream or to outlive its client.
pub(crate) struct Unspawned<'a> {
    started: Started,
    calls: &'a Tracker,
    /// Shutdown waits for this. An HTTP/2 connection can end before its requests' tasks have.
    tracked: Option<Tracked>,
    stops_with_client: bool,
}

impl<'a> Unspawned<'a> {
    pub(crate) fn new(started: Started, calls: &'a Tracker, stops_with_client: bool) -> Self {
        Unspawned { started, calls, tracked: None, stops_with_client }
    }

    /// Lets the other connections start their calls, and then polls it once more.
    pub(crate) async fn resume(&mut self) {
        if let Started::Running(_) = self.started {
            match BatchTurn::of_open_batch() {
                Some(turn) => turn.await,
                None => give_way().await,
            }
            if poll_fn(|cx| Poll::Ready(self.poll(cx))).await.is_pending() {
                self.tracked = Some(self.calls.track());
            }
        }
    }

    pub(crate) fn poll(&mut self, cx: &mut Context) -> Poll<()> {
        if let Started::Running(work) = &mut self.started {
            self.started = Started::Done(ready!(work.as_mut().poll(cx)));
        }
        Poll::Ready(())
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(self.started, Started::Done(_))
    }

    pub(crate) fn take_reply(&mut self) -> Option<RpcResponse> {
        let Started::Done(reply) = &mut self.started else { return None };
        reply.take()
    }

    /// Gives it a task, unless it is done.
    pub(crate) fn spawn(&mut self) -> Work {
        match std::mem::replace(&mut self.started, Started::Done(None)) {
            Started::Done(reply) => Work::Done(reply),
            Started::Running(work) => {
                let tracked = self.tracked.take().unwrap_or_else(|| self.calls.track());
                let task = tokio::spawn(boxed(async move {
                    let _tracked = tracked;
                    work.await
                }));
                Work::Running { task, stops_with_client: self.stops_with_client }
            }
        }
    }
}

impl Drop for Unspawned<'_> {
    fn drop(&mut self) {
        if !self.is_done() && !self.stops_with_client && Handle::try_current().is_ok() {
            self.spawn();
        }
    }
}
