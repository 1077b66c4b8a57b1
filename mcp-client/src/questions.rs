//! Answers the requests that a server sends to its client.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex};

use mcpfn_wire::error::RpcError;
use mcpfn_wire::json;
use mcpfn_wire::shared::lock;
use tokio_util::sync::CancellationToken;

use crate::attribution::Relay;
use crate::clock::Clock;
use crate::handlers::Handlers;
use crate::incoming::Message;
use crate::outbox::Outbox;
use crate::util::{member, spawn_until};

/// The specification's code for a request that the user has rejected.
const USER_DECLINED: i32 = -1;
const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
const ANSWERS_REMEMBERED: usize = 64;

pub(crate) struct Questions {
    most_open: usize,
    handlers: Handlers,
    clock: Clock,
    outbox: Arc<Outbox>,
    /// Ends every handler that is still running.
    closed: CancellationToken,
    /// Those that are being answered, by the JSON text of their ids.
    open: Mutex<HashMap<String, CancellationToken>>,
    /// The digests of our latest responses.
    answers: Mutex<VecDeque<u64>>,
}

impl Questions {
    pub(crate) fn new(
        most_open: usize,
        handlers: Handlers,
        clock: Clock,
        outbox: Arc<Outbox>,
        closed: CancellationToken,
    ) -> Arc<Questions> {
        Arc::new(Questions {
            most_open,
            handlers,
            clock,
            outbox,
            closed,
            open: Mutex::default(),
            answers: Mutex::default(),
        })
    }

    /// Has `relay` answer, or else the user's handler, in a task of its own.
    pub(crate) fn answer(
        self: &Arc<Self>,
        id: String,
        method: String,
        question: Message,
        relay: Option<Arc<dyn Relay>>,
    ) {
        if method == "ping" {
            return self.respond(response(&id, "{}"));
        }
        let mut all = lock(&self.open);
        if all.len() >= self.most_open || all.contains_key(&id) {
            drop(all);
            let why = "Too many questions are open (`client::Limits::max_open_questions`).";
            return self.respond(RpcError::internal(why).response(Some(&id)).text);
        }
        let answering = self.closed.child_token();
        all.insert(id.clone(), answering.clone());
        drop(all);
        let mut open = OpenQuestion { questions: self.clone(), id, response: None };
        spawn_until(answering, async move {
            let _pause = open.questions.clock.pause();
            let params = question.params();
            match open.questions.handlers.answer(&method, params, relay.as_deref()).await {
                Ok(result) => {
                    open.response = Some(response(&open.id, &tied_to_task(result, params)))
                }
                Err(error) if error.is_declined() => {
                    let refusal = RpcError::new(USER_DECLINED, error.to_string());
                    open.response = Some(refusal.response(Some(&open.id)).text)
                }
                // The reason is the user's own, and may hold a secret, so the server is not told it.
                Err(error) => {
                    tracing::debug!(target: "mcpfn::client", %error, "a question got no answer")
                }
            }
            drop(open);
        });
    }

    /// Stops answering a question that the server has given up.
    pub(crate) fn withdraw(&self, id: &str) {
        if let Some(answering) = lock(&self.open).remove(id) {
            answering.cancel();
        }
    }

    /// None of the open questions will get a response.
    pub(crate) fn forget_all(&self) {
        lock(&self.open).clear();
    }

    /// Whether `text` is one of our latest responses.
    pub(crate) fn is_recent_answer(&self, text: &str) -> bool {
        lock(&self.answers).contains(&digest(text))
    }

    fn respond(&self, text: String) {
        let mut answers = lock(&self.answers);
        answers.truncate(ANSWERS_REMEMBERED);
        answers.push_front(digest(&text));
        drop(answers);
        self.outbox.send(text);
    }
}

/// Sends its response when it is dropped, so that even a handler that panics leaves none owing.
struct OpenQuestion {
    questions: Arc<Questions>,
    id: String,
    response: Option<String>,
}

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        let is_wanted = lock(&self.questions.open).remove(&self.id).is_some();
        let failure =
            || RpcError::internal("The client could not answer.").response(Some(&self.id)).text;
        if is_wanted {
            self.questions.respond(self.response.take().unwrap_or_else(failure));
        }
    }
}

fn digest(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(text.as_bytes());
    hasher.finish()
}

fn response(id: &str, result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

/// At 2025-11-25, the answer to a task's question names that task too.
fn tied_to_task(result: String, params: &str) -> String {
    let task = member(params, "_meta").and_then(|meta| member(meta, RELATED_TASK));
    let (Some(task), Some(mut members)) = (task, json::members(&result)) else { return result };
    let meta = json::object([(RELATED_TASK, task)]);
    members.retain(|(key, _)| key != "_meta");
    members.push(("_meta".into(), &meta));
    json::object(members)
}
