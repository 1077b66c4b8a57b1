//! A handler's view of its request.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dispatch::request::Request;
use crate::wire::envelope::Field;
use crate::wire::reply::notification;
use crate::{Caller, ClientInfo, Notifier, Server};

/// The call that a function is serving: its client, and the ways to talk to that client.
/// It is cheap to clone.
#[derive(Clone)]
pub struct Ctx(pub(crate) Arc<Request>);

/// How much a log message matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LogLevel {
    /// Detail for debugging.
    Debug,
    /// Ordinary progress.
    Info,
    /// Normal, but worth noticing.
    Notice,
    /// Something may be wrong.
    Warning,
    /// Something failed.
    Error,
    /// A component failed.
    Critical,
    /// Someone must act now.
    Alert,
    /// The system cannot be used.
    Emergency,
}

impl Ctx {
    /// Reports that `done` of `total` is done. It is sent only if the client asked for progress
    /// and `done` has grown. In a task it becomes the status message.
    pub fn progress(&self, done: f64, total: impl Into<Option<f64>>) {
        self.progress_with(done, total, "");
    }

    /// Like [`progress`](Ctx::progress), with a few words on what is being done.
    pub fn progress_with(&self, done: f64, total: impl Into<Option<f64>>, message: &str) {
        let (request, total) = (&self.0, total.into().filter(|total| total.is_finite()));
        // Sent under the lock, so that reports from several threads stay in order.
        let mut conversation = request.conversation();
        if !done.is_finite() || conversation.progress.is_some_and(|last| done <= last) {
            return;
        }
        conversation.progress = Some(done);
        if conversation.is_task {
            let amount = total.map_or(done.to_string(), |total| format!("{done}/{total}"));
            conversation.status = Some(format!("{amount} {message}").trim_end().to_owned());
            request.attention.notify_one();
        } else if let Some(token) = request.message.token(Field::ProgressToken) {
            let mut params =
                json!({"progressToken": token.parse::<Value>().ok(), "progress": done});
            if let Some(total) = total {
                params["total"] = total.into();
            }
            if !message.is_empty() {
                params["message"] = message.into();
            }
            request.notify(notification("notifications/progress", params));
        }
    }

    /// Sends a log message to the client, if it wants that level. A task's messages go nowhere.
    pub fn log(&self, level: LogLevel, data: impl Into<Value>) {
        if self.0.log_level().is_some_and(|least| level >= least) && !self.0.conversation().is_task
        {
            self.0.notify(notification(
                "notifications/message",
                json!({"level": level, "data": data.into()}),
            ));
        }
    }

    /// Whether nobody is waiting for the result any more: the call was cancelled, timed out or
    /// has been answered. An `async fn` is simply dropped; a plain `fn` should poll this.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_over()
    }

    /// What the client says it is and can do.
    pub fn client(&self) -> &ClientInfo {
        self.0.client()
    }

    /// Who is calling, if that is known.
    pub fn caller(&self) -> Option<&Caller> {
        self.0.link.caller.as_ref()
    }

    /// An entry of the request's `_meta`.
    pub fn meta(&self, key: &str) -> Option<Value> {
        self.0.message.params().ok()?["_meta"].get(key).cloned()
    }

    /// The server that the function belongs to. For a mounted function, that is the mounted one.
    pub fn server(&self) -> &Server {
        self.0.entry.get().and_then(|entry| entry.home()).unwrap_or(&self.0.server)
    }

    /// The notifier of [`server`](Ctx::server).
    pub fn notifier(&self) -> Notifier {
        self.server().notifier()
    }

    #[doc(hidden)]
    pub fn transport_data<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.0.link.data.clone()?.downcast().ok()
    }
}

impl std::fmt::Debug for Ctx {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Ctx").finish_non_exhaustive()
    }
}
