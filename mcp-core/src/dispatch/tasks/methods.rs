//! `tasks/get`, `tasks/update` and `tasks/cancel`, which any replica can serve.

use mcpfn_store::backend::Write;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::method::Method;
use mcpfn_wire::response::{ResultType, RpcResponse};
use mcpfn_wire::task::Status;
use serde_json::json;

use super::record::{self, Ending, TaskView, answer_field};
use crate::base::now;
use crate::dispatch::rounds;
use crate::model::request::Request;

pub(crate) async fn serve(request: &Request) -> Result<RpcResponse, RpcError> {
    request.require_tasks()?;
    let id = request.envelope.require(Field::TaskId)?;
    let task = TaskView::current(request, &id).await?;
    match request.method() {
        Method::GetTask => {
            let mut writer = request.writer().with(&json!(task.view));
            if let Some(result) = &task.result {
                writer.member("result").push_str(result);
            }
            return Ok(request.finish(writer, ResultType::Complete));
        }
        Method::CancelTask => {
            let ending = Ending::new(Status::Cancelled, None);
            record::change(&request.server, &id, ending.write(task.expires)).await?;
        }
        _ => {
            for (key, answer) in rounds::responses(request)? {
                if task.awaits_answer(&key) {
                    let ttl = task.expires.saturating_sub(now());
                    let write = Write::SetOnce {
                        field: answer_field(&key),
                        value: answer.to_string(),
                        ttl,
                    };
                    record::change(&request.server, &id, write).await?;
                }
            }
        }
    }
    Ok(request.acknowledge())
}
