//! What a transport gets back for a message: its response, or work that will give one.

use std::task::{Context, Poll, Waker};

use mcpfn_wire::response::RpcResponse;

use crate::base::BoxFuture;

/// Work that could not finish at once. It yields the response, if one is due, and dropping it
/// cancels it.
pub type Running = BoxFuture<Option<RpcResponse>>;

/// What came of a message.
#[allow(missing_docs)]
pub enum Started {
    Done(Option<RpcResponse>),
    Running(Running),
}

impl Started {
    /// Gives running work one more poll, which is all that a quick plain function needs. A
    /// transport first starts the other messages that it has at hand, so that those share a batch.
    pub fn resume(mut work: Running) -> Started {
        match poll_once(&mut work) {
            Poll::Ready(response) => Started::Done(response),
            Poll::Pending => Started::Running(work),
        }
    }
}

/// Polls once. Most requests finish here, and never cost a task or an entry in a table.
pub(crate) fn poll_once<T>(future: &mut BoxFuture<T>) -> Poll<T> {
    future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
}
