//! A handler's questions to the client, asked the same way in every revision.

pub mod elicit;
pub mod error;
mod question;
pub mod rounds;
pub mod sample;
mod step;

use std::collections::HashSet;

use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::wire::reply::RpcError;
use error::{AskError, Problem};
use rounds::Carried;

/// What a handler and the code that drives it share.
#[derive(Default)]
pub struct Conversation {
    /// What is known from earlier rounds.
    pub carried: Carried,
    used_keys: HashSet<String>,
    pending: Vec<Question>,
    running_steps: usize,
    pub answered_at: Option<Instant>,
    /// The error that a missing capability calls for, should the handler give up over it.
    pub missing_capability: Option<RpcError>,
    /// The handler waits on this to become a task.
    pub detaching: Option<oneshot::Sender<()>>,
    pub is_task: bool,
    pub progress: Option<f64>,
    pub status: Option<String>,
    ended: bool,
}

pub struct Question {
    /// The handler's key, or the request's id where the server sends a request.
    pub id: String,
    /// Its `method` and `params`.
    pub request: Value,
    reply: oneshot::Sender<Result<Value, String>>,
}

impl Conversation {
    /// The questions that something is still waiting on.
    pub fn pending(&self) -> impl Iterator<Item = &Question> {
        self.pending.iter().filter(|question| !question.reply.is_closed())
    }

    /// Whether the handler can be dropped now, to run again once there are answers.
    pub fn can_pause(&self) -> bool {
        self.running_steps == 0 && self.pending().next().is_some()
    }

    /// Returns whether the question was waiting.
    pub fn answer(&mut self, id: &str, answer: &Result<Value, String>) -> bool {
        let Some(index) = self.pending.iter().position(|question| question.id == id) else {
            return false;
        };
        self.answered_at = Some(Instant::now());
        self.pending.remove(index).reply.send(answer.clone()).is_ok()
    }

    /// Fails every question, now and to come.
    pub fn end(&mut self) {
        self.ended = true;
        self.pending.clear();
        self.detaching = None;
    }

    fn claim(&mut self, key: &str) -> Result<(), AskError> {
        match self.used_keys.insert(key.to_owned()) {
            true => Ok(()),
            false => Err(AskError::new(key, Problem::RepeatedKey)),
        }
    }
}
