//! A task's record, as any replica reads it and ends it.
//!
//! Only the runner writes the `task` field. Any replica may write `ending` and `answer:KEY`, but
//! only the first to do so counts, so a final status never changes.

use std::time::{Duration, SystemTime};

use mcpfn_store::backend::{Record, Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::task::{Status, Task};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::resumption::CALL;
use crate::base::now;
use crate::model::request::Request;
use crate::model::resolve::require_scopes;
use crate::model::server::Server;
use crate::session::event::Event;
use crate::session::journal::Journal;

const TASK: &str = "task";
pub(super) const ENDING: &str = "ending";
const ANSWER_PREFIX: &str = "answer:";

pub(super) fn timestamp() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

/// The `task` field of a record.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskField {
    pub owner: String,
    /// The scopes that its tool needs. Format 1 allows null.
    pub scopes: Option<Vec<String>>,
    /// In milliseconds since 1970.
    pub expires: u64,
    /// What `tasks/get` gives until the task ends.
    pub view: Task,
}

impl TaskField {
    pub(super) fn of(record: &Record) -> Option<TaskField> {
        serde_json::from_str(record.get(TASK)?).ok()
    }

    pub(super) fn write(&self, ttl: Duration) -> Write {
        let value = serde_json::to_string(self).unwrap_or_default();
        Write::Set { field: TASK.to_owned(), value, ttl }
    }
}

/// The field for the answer to the question with this key.
pub(super) fn answer_field(key: &str) -> String {
    format!("{ANSWER_PREFIX}{key}")
}

pub(super) fn is_answer_field(field: &str) -> bool {
    field.starts_with(ANSWER_PREFIX)
}

/// Each with the key of its question.
pub(super) fn answers_in(record: &Record) -> Vec<(&str, Value)> {
    let answers = record.iter().filter_map(|(field, answer)| {
        Some((field.strip_prefix(ANSWER_PREFIX)?, answer.parse().ok()?))
    });
    answers.collect()
}

/// How a task ended.
pub(super) struct Ending {
    pub state: Task,
    /// As JSON text, since a `Value` would round an integer of more than 64 bits.
    pub result: Option<String>,
}

impl Ending {
    pub(super) fn new(status: Status, result: Option<String>) -> Ending {
        Ending { state: Task::with_status(status), result }
    }

    pub(super) fn failed(error: &RpcError) -> Ending {
        let mut ending = Ending::new(Status::Failed, None);
        ending.state.message = Some(error.message.clone());
        ending.state.error = Some(error.to_value());
        ending
    }

    /// The write that gives a task this status, unless it has a final one.
    pub(super) fn write(&self, expires: Duration) -> Write {
        let mut state = self.state.clone();
        state.updated_at = timestamp();
        let value = state.write(self.result.as_deref());
        Write::SetOnce { field: ENDING.to_owned(), value, ttl: expires.saturating_sub(now()) }
    }
}

/// Changes a task's record, and tells its runner and its subscribers.
pub(super) async fn change(server: &Server, id: &str, write: Write) -> Result<(), RpcError> {
    server.store().write(Table::Tasks, id, write).await?;
    // If this is lost, the runner still finds the change at its next heartbeat.
    let _sending = server.bus().broadcast(Event::TaskChanged { task: id.to_owned() });
    Ok(())
}

/// A task as its client sees it.
pub(super) struct TaskView {
    pub expires: Duration,
    pub view: Task,
    /// The view's `result`, as JSON text.
    pub result: Option<String>,
    /// The questions that a resumed task will come back to.
    unanswered: Vec<String>,
    is_resumable: bool,
}

impl TaskView {
    /// Fails the task first, if its replica has died and no other can resume it.
    pub(super) async fn current(request: &Request, id: &str) -> Result<TaskView, RpcError> {
        let server = &request.server;
        let task = TaskView::load(request, id).await?;
        let is_lost = task.is_running()
            && !task.is_resumable
            && server.bus().has_replicas()
            && server.store().read(Table::Leases, id).await?.is_empty();
        if !is_lost {
            return Ok(task);
        }
        let lost = RpcError::internal("The server that was running this task has stopped.");
        change(server, id, Ending::failed(&lost).write(task.expires)).await?;
        TaskView::load(request, id).await
    }

    /// Another caller's task is as unknown as one that never was.
    async fn load(request: &Request, id: &str) -> Result<TaskView, RpcError> {
        let unknown =
            || RpcError::invalid_params("Unknown task. It may have expired (`Limits::task_ttl`).");
        if id.len() > 64 {
            return Err(unknown());
        }
        let record = request.server.store().read(Table::Tasks, id).await?;
        let stored = TaskField::of(&record)
            .filter(|stored| stored.owner == request.subject())
            .ok_or_else(unknown)?;
        require_scopes(request, &stored.scopes.unwrap_or_default(), || "This task".to_owned())?;
        let mut task = TaskView {
            expires: Duration::from_millis(stored.expires),
            view: stored.view,
            result: None,
            unanswered: Journal::unanswered_in(&record),
            is_resumable: record.contains_key(CALL),
        };
        if let Some(ending) = record.get(ENDING) {
            task.end_with(ending);
        } else if !task.view.questions.is_empty() {
            // The runner may not have seen these answers yet.
            task.view.questions.retain(|key, _| !record.contains_key(&answer_field(key)));
            if task.view.questions.is_empty() {
                task.view.status = Status::Working;
            }
        }
        Ok(task)
    }

    pub(super) fn awaits_answer(&self, key: &str) -> bool {
        let is_asked = self.view.questions.contains_key(key)
            || self.unanswered.iter().any(|asked| asked == key);
        is_asked && self.is_running()
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.view.status, Status::Working | Status::InputRequired)
    }

    fn end_with(&mut self, ending: &str) {
        let (ending, result) = Task::read(ending);
        self.result = result.map(String::from);
        self.view.questions.clear();
        self.view.status = ending.status;
        self.view.message = ending.message;
        self.view.error = ending.error;
        self.view.updated_at = ending.updated_at;
    }
}
