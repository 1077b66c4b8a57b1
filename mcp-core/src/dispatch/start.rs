//! Where a transport hands over what it has read.

use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use serde_json::Value;
use tokio::task::JoinSet;

use super::request::{Link, Request};
use super::telemetry;
use crate::Server;
use crate::handler::BoxFuture;
use crate::state::Registration;
use crate::state::event::Event;
use crate::wire::envelope::{Field, Incoming, Message, Method, tree};
use crate::wire::json::{excerpt, members};
use crate::wire::reply::{Reply, RpcError, Status};

/// Work that could not finish at once. It yields the reply, if one is due, and dropping it
/// cancels it.
pub type Running = BoxFuture<Option<Reply>>;

/// What came of a message.
#[allow(missing_docs)]
pub enum Started {
    Done(Option<Reply>),
    Running(Running),
}

/// Polls once. Most requests finish here, and never cost a task or an entry in a table.
fn poll_once<T>(future: &mut BoxFuture<T>) -> Poll<T> {
    future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
}

/// The transports' way in.
#[doc(hidden)]
impl Server {
    pub fn start(&self, incoming: Incoming, link: Link) -> Started {
        match incoming {
            Incoming::One(message) if message.is_request() => self.start_request(message, link),
            Incoming::One(message) => self.take_note(&message, link),
            Incoming::Batch(messages) => self.start_batch(messages, link),
        }
    }

    fn start_request(&self, message: Message, link: Link) -> Started {
        let request = match Request::new(self, message, link) {
            Ok(request) => request,
            Err(refusal) => return Started::Done(Some(refusal)),
        };
        let mut work = telemetry::observed(request.clone());
        if let Poll::Ready(reply) = poll_once(&mut work) {
            return Started::Done(Some(reply));
        }
        let registration =
            request.link.session.as_ref().map(|session| Registration::new(&session.id, &request));
        Started::Running(Box::pin(async move {
            let _registration = registration;
            tokio::select! {
                biased;
                () = request.cancellation.notified() => None,
                reply = work => Some(reply),
            }
        }))
    }

    /// Takes in a notification or a response. Only a failure to pass it on is reported.
    fn take_note(&self, message: &Message, link: Link) -> Started {
        let Some(session) = link.session else { return Started::Done(None) };
        let event = match (message.method(), message.key(Field::RequestId), message.text(Field::Id))
        {
            (Some(Method::Cancelled), Some(request), _) => {
                Event::Cancel { session: session.id.clone(), request }
            }
            (None, _, Some(question)) => Event::Answer {
                session: session.id.clone(),
                question: question.into_owned(),
                answer: answer(message),
            },
            _ => return Started::Done(None),
        };
        let server = self.clone();
        let mut work: Running = Box::pin(async move {
            session.signal(&server.0.shared, event).await.err().map(|error| error.reply(None))
        });
        match poll_once(&mut work) {
            Poll::Ready(outcome) => Started::Done(outcome),
            Poll::Pending => Started::Running(work),
        }
    }

    fn start_batch(&self, messages: Vec<Result<Message, Reply>>, link: Link) -> Started {
        let revision = link.standing_revision();
        if !revision.has_batches() {
            return Started::Done(Some(RpcError::no_batches(revision).reply(None)));
        }
        let (mut replies, mut running) = (
            Replies { text: String::new(), limit: self.limits().max_message_size },
            JoinSet::new(),
        );
        for message in messages {
            match message {
                Err(refusal) => replies.add(Some(refusal)),
                Ok(message)
                    if message.method() == Some(Method::Initialize)
                        || message.raw(Field::Version).is_some() =>
                {
                    let why = "Neither `initialize` nor a request that names its own revision can be in a batch.";
                    replies.add(Some(RpcError::invalid_request(why).reply(message.id())));
                }
                Ok(message) => match self.start(Incoming::One(message), link.clone()) {
                    Started::Done(reply) => replies.add(reply),
                    Started::Running(work) => drop(running.spawn(work)),
                },
            }
        }
        if running.is_empty() {
            return Started::Done(replies.finish());
        }
        Started::Running(Box::pin(async move {
            while let Some(outcome) = running.join_next().await {
                replies.add(outcome.ok().flatten());
            }
            replies.finish()
        }))
    }

    /// Ends every stream of notifications.
    pub fn stop(&self) {
        self.0.stopping.send_replace(true);
    }

    pub async fn stopped(&self) {
        let _ = self.0.stopping.subscribe().wait_for(|stopping| *stopping).await;
    }

    /// Waits until no call is running, nor any task whose result would outlive this process.
    pub async fn drained(&self) {
        loop {
            let has_tasks = self.0.shared.has_replicas
                && self.0.tasks.available_permits() < self.limits().max_tasks;
            let is_idle = self.0.in_flight.load(Ordering::Relaxed) == 0 && !has_tasks;
            // The last wait lets the last replies be handed to their streams.
            tokio::time::sleep(Duration::from_millis(10)).await;
            if is_idle {
                return;
            }
        }
    }

    pub fn has_free_slot(&self) -> bool {
        self.0.in_flight.load(Ordering::Relaxed) < self.limits().max_in_flight
    }
}

/// A response's result, or why there is none.
fn answer(response: &Message) -> Result<Value, String> {
    if let Some(result) = response.raw(Field::Result) {
        return result.parse().map_err(|error| format!("its result cannot be read: {error}"));
    }
    let error = response.raw(Field::Error).and_then(|raw| tree(raw).ok()).unwrap_or_default();
    Err(excerpt(error["message"].as_str().unwrap_or("it gave no result")))
}

/// The replies to a batch, which are all held until the last is ready.
struct Replies {
    text: String,
    limit: usize,
}

impl Replies {
    fn add(&mut self, reply: Option<Reply>) {
        let Some(mut reply) = reply else { return };
        if self.text.len() > self.limit {
            let members = members(&reply.text).unwrap_or_default();
            let id = members.iter().find(|(key, _)| key == "id").map(|(_, id)| *id);
            reply = RpcError::invalid_request(
                "This ran, but the batch's replies are over `Limits::max_message_size`.",
            )
            .reply(id);
        }
        self.text.extend([if self.text.is_empty() { "[" } else { "," }, &reply.text]);
    }

    fn finish(self) -> Option<Reply> {
        (!self.text.is_empty()).then(|| Reply { text: self.text + "]", status: Status::Ok })
    }
}
