//! `tasks/get`, `tasks/update` and `tasks/cancel`, which any replica can serve.

use std::time::Duration;

use serde_json::{Value, json};

use super::request::Request;
use super::task_runner::{failed, require_support, timestamp};
use crate::conversation::rounds;
use crate::schema::remove;
use crate::state::backend::Table;
use crate::state::event::Event;
use crate::state::now;
use crate::wire::envelope::{Field, Method};
use crate::wire::reply::{Reply, ResultType, RpcError};

struct Stored<'a> {
    request: &'a Request,
    id: &'a str,
    expires: Duration,
    view: Value,
}

pub async fn serve(request: &Request) -> Result<Reply, RpcError> {
    require_support(request)?;
    let (id, shared) = (request.message.require(Field::TaskId)?, &request.server.0.shared);
    let mut task = Stored::load(request, &id).await?;
    if task.is_running() && shared.has_replicas && shared.read(Table::Leases, &id).await?.is_empty()
    {
        // It may have finished, and let its lease go, since it was read.
        task = Stored::load(request, &id).await?;
        task.stop(failed(&RpcError::internal(
            "The server that was running this task has stopped.",
        )))
        .await?;
    }
    match request.method() {
        Method::GetTask => return Ok(request.result(&task.view, ResultType::Complete)),
        Method::CancelTask => task.stop(json!({"status": "cancelled"})).await?,
        _ => {
            for (key, answer) in rounds::responses(request)? {
                if task.view["inputRequests"].get(&key).is_some() && answer.is_object() {
                    task.write(&format!("answer:{key}"), &answer).await?;
                }
            }
        }
    }
    Ok(request.acknowledge())
}

impl<'a> Stored<'a> {
    /// Another caller's task is as unknown as one that never was.
    async fn load(request: &'a Request, id: &'a str) -> Result<Stored<'a>, RpcError> {
        let unknown =
            || RpcError::invalid_params("Unknown task. It may have expired (`Limits::task_ttl`).");
        if id.len() > 64 {
            return Err(unknown());
        }
        let record = request.server.0.shared.read(Table::Tasks, id).await?;
        let field = |name: &str| record.get(name).and_then(|text| text.parse::<Value>().ok());
        let mut stored = field("task")
            .filter(|stored| stored["owner"] == request.link.subject())
            .ok_or_else(unknown)?;
        let expires = Duration::from_millis(stored["expires"].as_u64().unwrap_or_default());
        let mut task = Stored { request, id, expires, view: stored["view"].take() };
        if let Some(ending) = field("stopped") {
            task.end_with(ending);
        } else if let Some(Value::Object(questions)) = task.view.get_mut("inputRequests") {
            // The runner may not have seen these answers yet.
            questions.retain(|key, _| !record.contains_key(&format!("answer:{key}")));
            if questions.is_empty() {
                remove(&mut task.view, "inputRequests");
                task.view["status"] = "working".into();
            }
        }
        Ok(task)
    }

    fn is_running(&self) -> bool {
        matches!(self.view["status"].as_str(), Some("working" | "input_required"))
    }

    fn end_with(&mut self, ending: Value) {
        for member in ["inputRequests", "statusMessage", "result", "error"] {
            remove(&mut self.view, member);
        }
        for (member, value) in ending.as_object().into_iter().flatten() {
            self.view[member] = value.clone();
        }
    }

    async fn stop(&mut self, mut ending: Value) -> Result<(), RpcError> {
        if self.is_running() {
            ending["lastUpdatedAt"] = timestamp().into();
            self.write("stopped", &ending).await?;
            self.end_with(ending);
        }
        Ok(())
    }

    async fn write(&self, field: &str, value: &Value) -> Result<(), RpcError> {
        let shared = &self.request.server.0.shared;
        shared
            .set(
                Table::Tasks,
                self.id,
                field,
                value.to_string(),
                self.expires.saturating_sub(now()),
            )
            .await?;
        // If this is lost, the runner still finds the change at its next heartbeat.
        drop(shared.broadcast(Event::TaskChanged { task: self.id.to_owned() }));
        Ok(())
    }
}
