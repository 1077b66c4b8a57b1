//! The questions that a call is waiting on, and what else it has told its client.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use serde_json::{Map, Value};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::session::ask_error::{AskError, Problem};
use crate::session::journal::Journal;
use crate::session::request_state::RequestState;

/// What a handler and the code that drives it share.
#[derive(Default)]
pub(crate) struct Conversation {
    /// What is known from earlier rounds.
    pub request_state: RequestState,
    used_keys: BTreeSet<String>,
    pending: Vec<Question>,
    /// The ids of URL questions, by key.
    pub elicitation_ids: HashMap<String, String>,
    /// How often each tool has been called with `Ctx::call`, by its name and arguments.
    pub nested_calls: HashMap<String, usize>,
    pub running_steps: usize,
    pub answered_at: Option<Instant>,
    /// The error that a missing capability or scope calls for, should the handler give up over it.
    pub refusal: Option<RpcError>,
    /// Present while the handler waits to become a task. Sending on it lets the handler go on.
    detaching: Option<oneshot::Sender<()>>,
    pub is_task: bool,
    /// Set for a task that another replica can run again.
    pub journal: Option<Arc<Journal>>,
    /// The server is stopping, and the handler waits before a step, to be handed over.
    pub is_between_steps: bool,
    pub progress: Option<f64>,
    pub status: Option<String>,
    ended: bool,
}

struct Question {
    /// The handler's key, or the request's id where the server sends a request.
    id: String,
    /// Its `method` and `params`.
    request: Value,
    reply: oneshot::Sender<Result<Value, String>>,
}

impl Conversation {
    /// Adds a question, whose answer will come on the returned channel.
    pub(crate) fn ask(
        &mut self,
        id: String,
        request: Value,
    ) -> oneshot::Receiver<Result<Value, String>> {
        let (reply, answer) = oneshot::channel();
        self.pending.push(Question { id, request, reply });
        answer
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.pending().next().is_some()
    }

    /// The questions that are waiting, as the specification's `inputRequests`.
    pub(crate) fn input_requests(&self) -> Map<String, Value> {
        self.pending().map(|question| (question.id.clone(), question.request.clone())).collect()
    }

    /// The questions that something is still waiting on.
    fn pending(&self) -> impl Iterator<Item = &Question> {
        self.pending.iter().filter(|question| !question.reply.is_closed())
    }

    /// Whether the handler can be dropped now, to run again once there are answers.
    pub(crate) fn can_pause(&self) -> bool {
        self.running_steps == 0 && self.is_waiting()
    }

    /// Whether another replica could go on with it, and repeat no step.
    pub(crate) fn can_be_handed_over(&self) -> bool {
        self.running_steps == 0 && (self.is_between_steps || self.is_waiting())
    }

    /// Returns whether the question was waiting.
    pub(crate) fn answer(&mut self, id: &str, answer: &Result<Value, String>) -> bool {
        let Some(index) = self.pending.iter().position(|question| question.id == id) else {
            return false;
        };
        self.answered_at = Some(Instant::now());
        self.pending.remove(index).reply.send(answer.clone()).is_ok()
    }

    /// Fails every question, now and to come.
    pub(crate) fn end(&mut self) {
        self.ended = true;
        self.pending.clear();
        self.resume_handler();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// Asks for the call to become a task. The returned channel says when the handler may go on.
    pub(crate) fn ask_to_detach(&mut self) -> oneshot::Receiver<()> {
        let (resume, resumed) = oneshot::channel();
        self.detaching = Some(resume);
        resumed
    }

    pub(crate) fn wants_to_detach(&self) -> bool {
        self.detaching.is_some()
    }

    pub(crate) fn become_task(&mut self) {
        self.is_task = true;
        self.resume_handler();
    }

    fn resume_handler(&mut self) {
        if let Some(resume) = self.detaching.take() {
            let _ = resume.send(());
        }
    }

    /// Reserves the key of a question or a step.
    pub(crate) fn claim(&mut self, key: &str) -> Result<(), AskError> {
        let is_new = self.used_keys.insert(key.to_owned());
        if is_new { Ok(()) } else { Err(AskError::new(key, Problem::RepeatedKey)) }
    }
}
