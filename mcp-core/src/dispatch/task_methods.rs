//! `tasks/get`, `tasks/update` and `tasks/cancel`, which any replica can serve.

use std::time::Duration;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::{Members, members};
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{ResultType, RpcResponse};
use serde_json::{Value, json};

use super::rounds;
use super::task_runner::{Ending, add_field, end, failed};
use crate::model::request::Request;
use crate::model::resolve::require_scopes;
use crate::schema::remove;
use crate::store::backend::Table;

struct Stored {
    expires: Duration,
    view: Value,
    /// The view's `result`, as JSON text.
    result: Option<String>,
}

pub async fn serve(request: &Request) -> Result<RpcResponse, RpcError> {
    request.require_tasks()?;
    let id = request.envelope.require(Field::TaskId)?;
    let server = &request.server;
    let mut task = Stored::load(request, &id).await?;
    let is_lost = task.is_running()
        && server.bus().has_replicas()
        && server.store().read(Table::Leases, &id).await?.is_empty();
    if is_lost {
        let lost = RpcError::internal("The server that was running this task has stopped.");
        end(request, &id, &failed(&lost), task.expires).await?;
        task = Stored::load(request, &id).await?;
    }
    match request.method() {
        Method::GetTask => {
            let mut writer = request.writer().with(&task.view);
            if let Some(result) = &task.result {
                writer.member("result").push_str(result);
            }
            return Ok(request.finish(writer, ResultType::Complete));
        }
        Method::CancelTask => {
            let ending = Ending { state: json!({"status": "cancelled"}), result: None };
            end(request, &id, &ending, task.expires).await?
        }
        _ => {
            for (key, answer) in rounds::responses(request)? {
                if task.view["inputRequests"].get(&key).is_some() {
                    add_field(
                        request,
                        &id,
                        format!("answer:{key}"),
                        answer.to_string(),
                        task.expires,
                    )
                    .await?;
                }
            }
        }
    }
    Ok(request.acknowledge())
}

impl Stored {
    /// Another caller's task is as unknown as one that never was.
    async fn load(request: &Request, id: &str) -> Result<Stored, RpcError> {
        let unknown =
            || RpcError::invalid_params("Unknown task. It may have expired (`Limits::task_ttl`).");
        if id.len() > 64 {
            return Err(unknown());
        }
        let record = request.server.store().read(Table::Tasks, id).await?;
        let field = |name: &str| record.get(name).and_then(|text| text.parse::<Value>().ok());
        let mut stored = field("task")
            .filter(|stored| stored["owner"] == request.subject())
            .ok_or_else(unknown)?;
        let scopes: Vec<String> =
            serde_json::from_value(stored["scopes"].take()).unwrap_or_default();
        require_scopes(request, &scopes, || "This task".to_owned())?;
        let expires = Duration::from_millis(stored["expires"].as_u64().unwrap_or_default());
        let mut task = Stored { expires, view: stored["view"].take(), result: None };
        if let Some(ending) = record.get("ending").and_then(|text| members(text)) {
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

    fn end_with(&mut self, ending: Members) {
        for member in ["inputRequests", "statusMessage", "result", "error"] {
            remove(&mut self.view, member);
        }
        for (member, raw) in ending {
            match &*member {
                "result" => self.result = Some(raw.to_owned()),
                member => self.view[member] = raw.parse().unwrap_or_default(),
            }
        }
    }
}
