//! A response's body: one piece of JSON, or a stream of events.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use mcpfn_core::transport::Reply;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, Sleep, sleep};

use crate::listener::Activity;

/// The body of a [`Service`](crate::Service)'s responses.
pub struct Body {
    whole: Bytes,
    events: Option<Box<Events>>,
    /// Marks the connection as in use, until the body has been sent.
    pub(crate) activity: Option<Arc<Activity>>,
}

impl Body {
    pub(crate) fn whole(text: String) -> Body {
        Body { whole: text.into(), events: None, activity: None }
    }

    pub(crate) fn events(events: Events) -> Body {
        Body { whole: Bytes::new(), events: Some(Box::new(events)), activity: None }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let data = match &mut self.events {
            Some(events) => ready!(events.poll_next(cx)).map(Bytes::from),
            None => Some(std::mem::take(&mut self.whole)).filter(|whole| !whole.is_empty()),
        };
        Poll::Ready(data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        self.events.is_none() && self.whole.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        if self.events.is_some() {
            SizeHint::new()
        } else {
            SizeHint::with_exact(self.whole.len() as u64)
        }
    }
}

/// The task that a stream lasts as long as.
pub enum Work {
    Running { task: JoinHandle<Option<Reply>>, stops_with_client: bool },
    Done(Option<Reply>),
}

impl Work {
    pub async fn finish(&mut self) -> Option<Reply> {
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

/// Messages as they are sent, then the reply if there is one, with comments in any silence.
pub struct Events {
    /// Text that goes before all else.
    pub opening: Option<String>,
    messages: mpsc::Receiver<String>,
    work: Work,
    keep_alive: Duration,
    silence: Pin<Box<Sleep>>,
}

/// Also makes proxies and clients see the headers at once.
pub const COMMENT: &str = ": keep-alive\n\n";

/// Messages are JSON on one line, so none can break out of its event.
pub fn event(message: &str) -> String {
    ["event: message\ndata: ", message, "\n\n"].concat()
}

impl Events {
    pub fn new(messages: mpsc::Receiver<String>, work: Work, keep_alive: Duration) -> Events {
        Events { opening: None, messages, work, keep_alive, silence: Box::pin(sleep(keep_alive)) }
    }

    /// Waits for the first thing to send. If that is the reply, it needs no stream, and its status
    /// code can still be chosen.
    pub async fn sole_reply(&mut self) -> Option<Reply> {
        std::future::poll_fn(|cx| {
            self.poll_work(cx);
            if let Work::Done(reply) = &mut self.work
                && self.messages.is_empty()
            {
                return Poll::Ready(reply.take());
            }
            self.opening = ready!(self.poll_waiting(cx));
            Poll::Ready(None)
        })
        .await
    }

    fn poll_work(&mut self, cx: &mut Context) {
        if let Work::Running { task, .. } = &mut self.work
            && let Poll::Ready(outcome) = Pin::new(task).poll(cx)
        {
            self.work = Work::Done(outcome.ok().flatten());
        }
    }

    fn poll_waiting(&mut self, cx: &mut Context) -> Poll<Option<String>> {
        let text = match self.messages.poll_recv(cx) {
            Poll::Ready(Some(message)) => event(&message),
            _ => {
                ready!(self.silence.as_mut().poll(cx));
                COMMENT.to_owned()
            }
        };
        self.silence.as_mut().reset(Instant::now() + self.keep_alive);
        Poll::Ready(Some(text))
    }

    fn poll_next(&mut self, cx: &mut Context) -> Poll<Option<String>> {
        if self.opening.is_some() {
            return Poll::Ready(self.opening.take());
        }
        self.poll_work(cx);
        let Work::Done(reply) = &mut self.work else { return self.poll_waiting(cx) };
        self.messages.close();
        Poll::Ready(
            self.messages
                .try_recv()
                .ok()
                .or_else(|| reply.take().map(|reply| reply.text))
                .as_deref()
                .map(event),
        )
    }
}
