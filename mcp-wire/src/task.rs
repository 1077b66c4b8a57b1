//! A task, as `tasks/get` describes it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json;

/// How far a task has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Status {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
    /// It has none, or one that no revision has.
    #[default]
    #[serde(skip)]
    Unknown,
}

crate::open_objects! {
    /// A task without its result, which stays JSON text so that it keeps every digit.
    Task {
        id: String = "taskId",
        created_at: String = "createdAt",
        ttl_millis: Option<u64> = "ttlMs",
        poll_millis: Option<u64> = "pollIntervalMs",
        /// Revision 2025-11-25 has this in place of `poll_millis`.
        old_poll_millis: Option<u64> = "pollInterval",
        status: Status = "status",
        message: Option<String> = "statusMessage",
        questions: Map<String, Value> = "inputRequests",
        error: Option<Value> = "error",
        updated_at: String = "lastUpdatedAt",
    }
}

impl Task {
    /// One of which only the status is known.
    pub fn with_status(status: Status) -> Task {
        Task { status, ..Task::default() }
    }

    /// Also gives the JSON text of its result.
    pub fn read(raw: &str) -> (Task, Option<&str>) {
        let members = json::members(raw).unwrap_or_default();
        let (result, rest): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|(key, _)| key == "result");
        let result = result.last().map(|(_, raw)| *raw).filter(|raw| *raw != "null");
        (json::decode(&json::object(rest)).unwrap_or_default(), result)
    }

    /// Its JSON text, with that of its result.
    pub fn write(&self, result: Option<&str>) -> String {
        let own = serde_json::to_string(self).unwrap_or_default();
        let result = result.map(|raw| ("result".into(), raw));
        json::object(result.into_iter().chain(json::members(&own).unwrap_or_default()))
    }
}
