//! The events of a stream: a call's messages, then its reply.

use std::convert::identity;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mcpfn_core::transport::Outgoing;
use mcpfn_wire::events;
use mcpfn_wire::response::RpcResponse;
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep, sleep};

use crate::work::{Unspawned, Work};

/// Messages as they are sent, then the reply if there is one, with comments in any silence.
pub(crate) struct Events {
    /// Text that goes before all else.
    pub opening: Option<Outgoing>,
    /// Makes an event of a message.
    pub frame: Box<dyn FnMut(Outgoing) -> Outgoing + Send + Sync>,
    messages: mpsc::Receiver<Outgoing>,
    work: Work,
    ends_with_sender: bool,
    keep_alive: Duration,
    silence: Pin<Box<Sleep>>,
}

impl Events {
    pub(crate) fn new(
        messages: mpsc::Receiver<Outgoing>,
        work: Work,
        keep_alive: Duration,
    ) -> Events {
        Events {
            opening: None,
            frame: Box::new(event),
            messages,
            work,
            ends_with_sender: false,
            keep_alive,
            silence: Box::pin(sleep(keep_alive)),
        }
    }

    /// Events that are written already. They end when their sender is dropped.
    pub(crate) fn framed(events: mpsc::Receiver<Outgoing>, keep_alive: Duration) -> Events {
        Events {
            frame: Box::new(identity),
            ends_with_sender: true,
            ..Events::new(events, Work::Done(None), keep_alive)
        }
    }

    /// Waits for the first thing that `call` has to send. If that is its reply, it needs no stream, and its
    /// status code can still be chosen. Otherwise the stream takes `call` over. This task must have just
    /// polled it.
    pub(crate) async fn sole_reply(&mut self, call: &mut Unspawned<'_>) -> Option<RpcResponse> {
        let mut is_woken = false;
        std::future::poll_fn(|cx| {
            if std::mem::replace(&mut is_woken, true) {
                let _ = call.poll(cx);
            }
            if call.is_done() && self.messages.is_empty() {
                return Poll::Ready(call.take_reply());
            }
            self.opening = ready!(self.poll_waiting(cx));
            self.work = call.spawn();
            Poll::Ready(None)
        })
        .await
    }

    pub(crate) fn into_messages(self) -> mpsc::Receiver<Outgoing> {
        self.messages
    }

    fn poll_waiting(&mut self, cx: &mut Context) -> Poll<Option<Outgoing>> {
        let text = match self.messages.poll_recv(cx) {
            Poll::Ready(Some(message)) => (self.frame)(message),
            Poll::Ready(None) if self.ends_with_sender => return Poll::Ready(None),
            _ => {
                ready!(self.silence.as_mut().poll(cx));
                events::KEEP_ALIVE.to_owned().into()
            }
        };
        self.silence.as_mut().reset(Instant::now() + self.keep_alive);
        Poll::Ready(Some(text))
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context) -> Poll<Option<Outgoing>> {
        if self.opening.is_some() {
            return Poll::Ready(self.opening.take());
        } else if self.ends_with_sender {
            return self.poll_waiting(cx);
        }
        if let Work::Running { task, .. } = &mut self.work
            && let Poll::Ready(outcome) = Pin::new(task).poll(cx)
        {
            self.work = Work::Done(outcome.ok().flatten());
        }
        let Work::Done(reply) = &mut self.work else { return self.poll_waiting(cx) };
        self.messages.close();
        let next = self.messages.try_recv().ok().or_else(|| reply.take().map(Outgoing::from));
        Poll::Ready(next.map(&mut self.frame))
    }
}

/// The event that carries a message.
pub(crate) fn event(message: Outgoing) -> Outgoing {
    Outgoing { text: events::message(&message.text), ..message }
}
