//! Turns a call into a task, and keeps the task's record while it runs.
//!
//! Only the runner writes the record's `task` field. Any replica may write `ending` and
//! `answer:KEY`, but only the first to do so counts, so a final status never changes.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::{Map, Value, json};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::render;
use super::request::Request;
use super::run::Handler;
use crate::catalog::item::TaskMode;
use crate::state::backend::{Record, Table, Write};
use crate::state::client::TASKS;
use crate::state::event::Event;
use crate::state::seal::random_id;
use crate::state::{Registration, now};
use crate::wire::reply::{Reply, ResultType, ResultWriter, RpcError};
use crate::{Ctx, ItemInfo, Kind, Output, Server};

/// A task whose lease has not been renewed for this long has lost its replica.
const LEASE: Duration = Duration::from_secs(15);
const HEARTBEAT: Duration = Duration::from_secs(3);
/// The least time between two writes of a task's progress.
const PACE: Duration = Duration::from_millis(50);

impl Ctx {
    /// Turns this tool call into a task: the client gets a handle now and fetches the result
    /// later. Ask first whatever should be settled before that.
    ///
    /// For a client that does not support tasks, and in a prompt or a resource, the call just
    /// goes on.
    pub async fn detach(&self) {
        let request = &self.0;
        let is_tool = request.entry.get().is_some_and(|entry| entry.kind() == Kind::Tool);
        let (created, creation) = oneshot::channel();
        {
            let mut conversation = request.conversation();
            if !is_tool
                || conversation.is_task
                || request.is_over()
                || require_support(request).is_err()
            {
                return;
            }
            conversation.detaching = Some(created);
        }
        request.attention.notify_one();
        let _ = creation.await;
    }

    /// Detaches a tool that is marked `task`, once its arguments have been accepted.
    #[doc(hidden)]
    pub async fn begin_task(&self) {
        if self.0.entry.get().is_some_and(|entry| entry.prepared.item.task != TaskMode::Never) {
            self.detach().await;
        }
    }
}

pub fn require_support(request: &Request) -> Result<(), RpcError> {
    if request.revision.is_stateless() && request.client().has_tasks() {
        return Ok(());
    }
    let why = format!("This needs a client that supports the `{TASKS}` extension.");
    Err(match request.revision.is_stateless() {
        true => RpcError::missing_capability(why, json!({"extensions": {TASKS: {}}})),
        false => RpcError::invalid_params(why),
    })
}

fn timestamp() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

struct Task {
    request: Arc<Request>,
    id: String,
    expires: Duration,
    /// What never changes, as `tasks/get` shows it.
    head: Value,
    state: Value,
    updated: String,
}

pub async fn create(
    request: &Arc<Request>,
    entry: &Arc<ItemInfo>,
    mut handler: Handler<Output>,
) -> Result<Reply, RpcError> {
    let (server, limits) = (&request.server.0, request.server.limits());
    let room = server.tasks.clone().try_acquire_owned().map_err(|_| {
        RpcError::unavailable(format!(
            "{} tasks are running already (`Limits::max_tasks`).",
            limits.max_tasks
        ))
    })?;
    let (id, created, ttl) = (random_id(), timestamp(), limits.task_ttl);
    let head = json!({"taskId": id, "createdAt": created, "ttlMs": ttl.as_millis() as u64, "pollIntervalMs": 500});
    let mut task = Task {
        request: request.clone(),
        id,
        expires: now() + ttl,
        head,
        state: json!({"status": "working"}),
        updated: created,
    };
    task.save().await?;
    let reply = request.result(&task.view(), ResultType::Task);

    let registration = Registration::new(&task.id, request);
    let (request, entry) = (request.clone(), entry.clone());
    let work = async move {
        let _held = (room, registration);
        let (limit, setting) = entry
            .prepared
            .item
            .timeout
            .map_or((ttl, "`Limits::task_ttl`"), |own| (own, "the tool's `timeout`"));
        {
            let mut conversation = request.conversation();
            conversation.is_task = true;
            conversation.detaching = None;
        }
        // Questions may have been asked already.
        request.attention.notify_one();
        let outcome = tokio::select! {
            outcome = handler.run(limit, setting) => outcome,
            () = task.keep() => return,
        };
        drop(handler);
        task.finish(render::outcome(&request, &entry, outcome, ResultWriter::new(None))).await;
    };
    tokio::spawn(work.in_current_span());
    Ok(reply)
}

impl Task {
    fn view(&self) -> Value {
        let members = self.head.as_object().into_iter().chain(self.state.as_object()).flatten();
        let mut view =
            Value::Object(members.map(|(key, value)| (key.clone(), value.clone())).collect());
        view["lastUpdatedAt"] = self.updated.as_str().into();
        view
    }

    fn set_state(&mut self, state: Value) {
        if state != self.state {
            (self.state, self.updated) = (state, timestamp());
        }
    }

    /// Writes the whole of it, so that it comes back even if the store lost it.
    async fn save(&self) -> Result<(), RpcError> {
        let shared = &self.request.server.0.shared;
        let stored = json!({"owner": self.request.link.subject(), "scopes": self.request.entry.get().map(|entry| entry.scopes()), "expires": self.expires.as_millis() as u64, "view": self.view()});
        shared.set(Table::Leases, &self.id, "replica", shared.replica.clone(), LEASE).await?;
        shared
            .set(
                Table::Tasks,
                &self.id,
                "task",
                stored.to_string(),
                self.expires.saturating_sub(now()),
            )
            .await
    }

    /// Brings the task and its record up to date. Returns whether the task is still wanted.
    async fn sync(&mut self) -> Result<bool, RpcError> {
        let record = self.request.server.0.shared.read(Table::Tasks, &self.id).await?;
        if record.contains_key("ending") {
            return Ok(false);
        }
        self.set_state(self.catch_up(&record));
        self.save().await.map(|()| true)
    }

    /// Hands over the answers that have come, and returns the state that the handler is then in.
    fn catch_up(&self, record: &Record) -> Value {
        let mut conversation = self.request.conversation();
        for (field, answer) in record {
            if let Some((key, answer)) = field.strip_prefix("answer:").zip(answer.parse().ok()) {
                conversation.answer(key, &Ok(answer));
            }
        }
        let questions: Map<_, _> = conversation
            .pending()
            .map(|question| (question.id.clone(), question.request.clone()))
            .collect();
        let mut state = match questions.is_empty() {
            true => json!({"status": "working"}),
            false => json!({"status": "input_required", "inputRequests": questions}),
        };
        if let Some(status) = &conversation.status {
            state["statusMessage"] = status.as_str().into();
        }
        state
    }

    /// Returns when the task is cancelled, given up for lost, or expired.
    async fn keep(&mut self) {
        while now() < self.expires {
            let _ = tokio::time::timeout(HEARTBEAT, self.request.attention.notified()).await;
            // While the store is down the work goes on.
            if let Ok(false) = self.sync().await {
                return;
            }
            tokio::time::sleep(PACE).await;
        }
    }

    async fn finish(self, outcome: Result<Reply, RpcError>) {
        let ending = match outcome {
            Ok(result) => match result.text.parse::<Value>() {
                Ok(result) => json!({"status": "completed", "result": result}),
                Err(error) => {
                    failed(&RpcError::internal(format!("The result cannot be stored: {error}.")))
                }
            },
            Err(error) => failed(&error),
        };
        let store = async || {
            self.save().await?;
            end(&self.request.server, &self.id, ending.clone(), self.expires).await
        };
        while store().await.is_err() && now() < self.expires {
            tokio::time::sleep(HEARTBEAT / 3).await;
        }
    }
}

/// Gives a task its final status, unless it has one.
pub async fn end(
    server: &Server,
    id: &str,
    mut ending: Value,
    expires: Duration,
) -> Result<(), RpcError> {
    ending["lastUpdatedAt"] = timestamp().into();
    tell(server, id, "ending".to_owned(), &ending, expires).await
}

/// Adds a field to a task's record, and wakes its runner.
pub async fn tell(
    server: &Server,
    id: &str,
    field: String,
    value: &Value,
    expires: Duration,
) -> Result<(), RpcError> {
    let write =
        Write::SetOnce { field, value: value.to_string(), ttl: expires.saturating_sub(now()) };
    server.0.shared.write(Table::Tasks, id, write).await?;
    // If this is lost, the runner still finds the change at its next heartbeat.
    drop(server.0.shared.broadcast(Event::TaskChanged { task: id.to_owned() }));
    Ok(())
}

pub fn failed(error: &RpcError) -> Value {
    json!({"status": "failed", "statusMessage": error.message, "error": error.to_value()})
}
