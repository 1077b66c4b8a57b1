//! The methods of [`Ctx`] that wait: questions, steps, detaching, handles and other tools.

use mcpfn_wire::kind::Kind;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::elicit::{self, Answer};
use super::handle::Handle;
use super::kept::Owner;
use super::roots::{self, Root};
use super::sample::{self, Sampled, Sampling};
use super::{nested, step};
use crate::base::error::Result;
use crate::model::ctx::Ctx;
use crate::model::item::TaskMode;
use crate::model::output::Output;
use crate::session::ask_error::AskError;

/// Asking. Each question needs a `key` of its own within the call.
///
/// On a stateless revision an unanswered question does not return: the function is dropped, and
/// **runs again from its start** once the client has the answer. See [`step`](Ctx::step).
impl Ctx {
    /// Asks the user to agree. Declining and dismissing are both `false`.
    pub async fn confirm(&self, key: &str, message: impl Into<String>) -> Result<bool, AskError> {
        elicit::confirm(self.request(), key, message.into()).await
    }

    /// Asks the user to fill in a `T`: text, a number, a boolean, an enum, a list of an enum, or
    /// a struct of those. The answer is held to the type's bounds.
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: impl Into<String>,
    ) -> Result<Answer<T>, AskError> {
        elicit::ask(self.request(), key, message.into()).await
    }

    /// Asks with a form's schema as the specification gives it, and checks the answer against it.
    pub async fn ask_schema(
        &self,
        key: &str,
        message: impl Into<String>,
        schema: Value,
    ) -> Result<Answer<Value>, AskError> {
        elicit::ask_schema(self.request(), key, message.into(), schema).await
    }

    /// Asks the user to open a page, for what must not pass through the client, such as a
    /// password. Accepting means only that they agreed to go: check for yourself that they
    /// finished, and that it was the same user.
    pub async fn ask_url(
        &self,
        key: &str,
        message: impl Into<String>,
        url: impl Into<String>,
    ) -> Result<Answer<()>, AskError> {
        elicit::ask_url(self.request(), key, message.into(), url.into()).await
    }

    /// The id of the [`ask_url`](Ctx::ask_url) with this key, whether or not that is asked yet.
    /// When the user has finished on the page, pass it to `Notifier::elicitation_complete`.
    ///
    /// Only clients of 2025-11-25 can be told; for others this is `None`.
    pub fn elicitation_id(&self, key: &str) -> Option<String> {
        elicit::elicitation_id(self.request(), key)
    }

    /// Asks the client's model for a reply. It pauses the call as [`ask`](Ctx::ask) does.
    pub async fn sample(
        &self,
        key: &str,
        sampling: impl Into<Sampling>,
    ) -> Result<Sampled, AskError> {
        sample::sample(self.request(), key, sampling.into()).await
    }

    /// Asks the client for its roots. It pauses the call as [`ask`](Ctx::ask) does.
    ///
    /// A client on a session that declares `roots.listChanged` is asked once, and then only after
    /// it says that they have changed.
    pub async fn roots(&self, key: &str) -> Result<Vec<Root>, AskError> {
        roots::roots(self.request(), key).await
    }

    /// Awaits `work`, unless an earlier round of this call already did, and gives its output, as it
    /// comes back from JSON.
    ///
    /// A function that asks questions may run again from its start after each answer. Put in a
    /// step whatever is costly, has an effect, or would come out differently. This is not an
    /// exactly-once guarantee: a client that repeats a round, or starts over, runs the step again.
    pub async fn step<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, AskError> {
        self.try_step(key, async { Ok(work.await) }).await
    }

    /// Like [`step`](Ctx::step), for work that can fail. Only a success is carried.
    pub async fn try_step<T, E>(
        &self,
        key: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<AskError>,
    {
        step::run(self.request(), key, work).await
    }

    /// Turns this tool call into a task: the client gets a handle now and fetches the result
    /// later. Ask first whatever should be settled before that.
    ///
    /// For a client that does not support tasks, in a prompt or a resource, and in a tool that
    /// another has [called](Ctx::call), the call just goes on.
    pub async fn detach(&self) {
        let request = self.request();
        let is_tool = request.item.get().is_some_and(|info| info.kind() == Kind::Tool);
        if !is_tool || request.depth() > 0 || request.require_tasks().is_err() {
            return;
        }
        let detached = {
            let mut conversation = request.conversation();
            if conversation.is_task || request.is_over() {
                return;
            }
            conversation.ask_to_detach()
        };
        request.control().request_attention();
        let _ = detached.await;
    }

    /// Detaches a tool that is marked `task`, once its arguments have been accepted.
    #[doc(hidden)]
    pub async fn begin_task(&self) {
        if self.request().item.get().is_some_and(|info| info.item().task != TaskMode::Never) {
            self.detach().await;
        }
    }
}

impl Ctx {
    /// Calls another tool of [`server`](Ctx::server) as this caller: through its visibility,
    /// scopes, middleware and checks, just as the client's own call would go.
    ///
    /// The tool's error is an `Err`. It can log and ask questions, but its progress goes nowhere,
    /// and it does not become a task. Calls may nest 16 deep.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Output> {
        nested::call(self.request(), name, arguments).await
    }

    /// Keeps `value` for this caller, and gives the [`Handle`] by which later calls find it.
    ///
    /// In a function that asks questions, do this after them or in a [`step`](Ctx::step).
    pub async fn keep<T>(&self, value: T) -> Result<Handle<T>>
    where
        T: Serialize + DeserializeOwned + JsonSchema,
    {
        Handle::create(Owner::of(self.request()), value).await
    }
}
