//! A handler's view of its request.

use std::sync::Arc;

use mcpfn_wire::client_info::ClientInfo;
use mcpfn_wire::field::Field;
use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::method::Method;
use mcpfn_wire::notification::notification;
use mcpfn_wire::revision::{Revision, RevisionFeatures};
use mcpfn_wire::syntax::is_scope;
use serde_json::{Value, json};

use super::link::Link;
use super::notifier::Notifier;
use super::progress::{Amount, Total};
use super::request::{Request, own_envelope};
use super::resolve;
use super::server::{Runtime, Server};
use crate::base::caller::{Caller, local_caller};
use crate::base::error::{Cause, Error, Result};
use crate::session::SessionKind;
use crate::session::control::Controlled;

/// The context of the call that a function is serving. Take it as a parameter to report progress,
/// to log, to ask the user questions, or to learn about the client. It is cheap to clone.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Index some files.
/// #[tool]
/// fn index(ctx: Ctx, paths: Vec<String>) -> usize {
///     for (done, path) in paths.iter().enumerate() {
///         ctx.progress_with(done, paths.len(), path);
///     }
///     ctx.log(LogLevel::Info, "The index is ready.");
///     paths.len()
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(index).build()?).await;
/// client.call("index", json!({"paths": ["a.txt", "b.txt"]})).await?;
/// let log = client.notification("notifications/message").await.unwrap();
/// assert_eq!(log["data"], "The index is ready.");
/// # Ok(()) }) }
/// ```
#[derive(Clone)]
pub struct Ctx {
    request: Arc<Request>,
}

impl Ctx {
    /// Reports progress: `done` out of `total`, which is `None` if it is unknown. They can be
    /// integers or floats.
    ///
    /// It is sent only if the client asked for progress and `done` has grown. In a task it becomes
    /// the status message.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Render some frames.
    /// #[tool]
    /// fn render(ctx: Ctx, frames: u32) {
    ///     for frame in 1..=frames {
    ///         ctx.progress(frame, frames);
    ///     }
    /// }
    /// ```
    pub fn progress<N: Amount>(&self, done: N, total: impl Total<N>) {
        self.progress_with(done, total, "");
    }

    /// Like [`progress`](Ctx::progress), with a short message about what is being done.
    pub fn progress_with<N: Amount>(&self, done: N, total: impl Total<N>, message: &str) {
        self.report_progress(done.to_float(), total.to_float(), message);
    }

    fn report_progress(&self, done: f64, total: Option<f64>, message: &str) {
        let request = &self.request;
        let total = total.filter(|total| total.is_finite());
        // The client asked for the progress of the outer call, which has its own scale.
        if request.depth() > 0 {
            return;
        }
        // Sent under the lock, so that reports from several threads stay in order.
        let mut conversation = request.conversation();
        if !done.is_finite() || conversation.progress.is_some_and(|last| done <= last) {
            return;
        }
        conversation.progress = Some(done);
        if conversation.is_task {
            let amount = total.map_or(done.to_string(), |total| format!("{done}/{total}"));
            conversation.status = Some(format!("{amount} {message}").trim_end().to_owned());
            request.control().request_attention();
        } else if let Some(token) = request.envelope.token(Field::ProgressToken) {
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

    /// Sends a log message to the client, if it wants that level. The message is text or any other
    /// JSON. In a task, nothing is sent.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// fn report_retry(ctx: &Ctx, attempt: u32) {
    ///     ctx.log(LogLevel::Warning, "The database is slow.");
    ///     ctx.log_as("database", LogLevel::Debug, json!({"attempt": attempt}));
    /// }
    /// ```
    pub fn log(&self, level: LogLevel, data: impl Into<Value>) {
        if self.wants_log(level) {
            self.notify("notifications/message", json!({"level": level, "data": data.into()}));
        }
    }

    /// Like [`log`](Ctx::log), with a logger name that says which part of your server the message
    /// is from.
    pub fn log_as(&self, logger: &str, level: LogLevel, data: impl Into<Value>) {
        if self.wants_log(level) {
            let params = json!({"level": level, "logger": logger, "data": data.into()});
            self.notify("notifications/message", params);
        }
    }

    fn wants_log(&self, level: LogLevel) -> bool {
        self.request.log_level().is_some_and(|least| level >= least)
    }

    /// Sends the client a custom notification, for an extension of your own, ahead of this call's
    /// reply. `params` must be an object. In a task, nothing is sent.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Export the audit log.
    /// #[tool]
    /// fn export(ctx: Ctx, since: u64) {
    ///     ctx.notify("com.example/audit/started", json!({"since": since}));
    /// }
    /// ```
    pub fn notify(&self, method: &str, params: Value) {
        if !params.is_object() {
            tracing::error!(target: "mcpfn", ?method, "a notification's `params` must be an object");
        } else if !self.request.conversation().is_task {
            self.request.notify(notification(method, params));
        }
    }

    /// Closes the connection that the client is waiting on, so that a long call does not hold one
    /// open. The client reconnects shortly for the rest.
    ///
    /// It does nothing unless the call's stream can be replayed (`http::Options::replay`) and its
    /// client is of 2025-11-25.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Think for five minutes.
    /// #[tool]
    /// async fn think(ctx: Ctx) -> String {
    ///     ctx.close_stream();
    ///     mcpfn::sleep(std::time::Duration::from_secs(300)).await;
    ///     "Done.".to_owned()
    /// }
    /// ```
    pub fn close_stream(&self) {
        if self.request.link.is_replayed && self.request.revision.has_primed_streams() {
            self.request.notify(String::new());
        }
    }

    /// Whether nobody is waiting for the result any more, because the call was cancelled, timed out
    /// or has been answered.
    ///
    /// An `async fn` is simply dropped then. A plain `fn` cannot be, so a long one should poll
    /// this.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Add up the sizes of some files.
    /// #[tool]
    /// fn total_size(ctx: Ctx, paths: Vec<String>) -> Result<u64> {
    ///     let mut total = 0;
    ///     for path in paths {
    ///         if ctx.is_cancelled() {
    ///             bail!("Cancelled.");
    ///         }
    ///         total += std::fs::metadata(path)?.len();
    ///     }
    ///     Ok(total)
    /// }
    /// ```
    pub fn is_cancelled(&self) -> bool {
        self.request.is_over()
    }

    /// The name, version and capabilities that the client reports.
    pub fn client(&self) -> &ClientInfo {
        self.request.client()
    }

    /// The authenticated caller, if there is one.
    pub fn caller(&self) -> Option<&Caller> {
        self.request.caller()
    }

    /// Fails unless the caller holds these scopes. Use it when the scopes that are needed depend on
    /// the arguments.
    ///
    /// Over HTTP the error is a 403 that names them, so that the client can log in for more and
    /// call again. Call it before any effect, and before any progress or question, which would have
    /// begun the reply.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Delete a note.
    /// #[tool(scopes = ["notes:write"])]
    /// fn delete(ctx: Ctx, id: u64, is_shared: bool) -> Result<String> {
    ///     if is_shared {
    ///         ctx.require_scopes(["notes:admin"])?;
    ///     }
    ///     Ok(format!("Deleted note {id}."))
    /// }
    /// ```
    pub fn require_scopes(
        &self,
        scopes: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<()> {
        // A client may ask for only what the challenge names, so that has the item's own too.
        let mut needed =
            self.request.outermost().item.get().map_or(Vec::new(), |info| info.scopes().to_vec());
        for scope in scopes.into_iter().map(Into::into) {
            if !is_scope(&scope) {
                return Err(Error::msg(format!("{scope:?} cannot be a scope.")));
            } else if !needed.contains(&scope) {
                needed.push(scope);
            }
        }
        let checked = resolve::require_scopes(&self.request, &needed, || "This request".to_owned());
        checked.map_err(|refusal| {
            self.request.note_refusal();
            self.request.conversation().refusal = Some(refusal.clone());
            Cause::Rpc(refusal).into()
        })
    }

    /// Returns an entry of the request's `_meta`, where a client puts data that is not an argument.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Greet the user in their language.
    /// #[tool]
    /// fn greet(ctx: Ctx) -> String {
    ///     let is_french = ctx.meta("com.example/locale").is_some_and(|locale| locale == "fr");
    ///     String::from(if is_french { "Bonjour !" } else { "Hello!" })
    /// }
    /// ```
    pub fn meta(&self, key: &str) -> Option<Value> {
        self.request.outermost().envelope.params().ok()?["_meta"].get(key).cloned()
    }

    /// The server that the function belongs to. If that server is mounted in another, this is still
    /// the mounted one.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Take the tool `reset` away from every client.
    /// #[tool]
    /// fn lock_down(ctx: Ctx) -> bool {
    ///     ctx.server().remove(mcpfn::Kind::Tool, "reset")
    /// }
    /// ```
    pub fn server(&self) -> &Server {
        self.request.item.get().and_then(|info| info.home()).unwrap_or(&self.request.server)
    }

    /// The [`Notifier`] of [`server`](Ctx::server), which tells subscribed clients of changes.
    pub fn notifier(&self) -> Notifier {
        self.server().notifier()
    }

    pub(crate) fn new(request: Arc<Request>) -> Ctx {
        Ctx { request }
    }

    pub(crate) fn request(&self) -> &Arc<Request> {
        &self.request
    }
}

impl std::fmt::Debug for Ctx {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Ctx").finish_non_exhaustive()
    }
}

/// Whatever the transport offers to handlers.
pub fn transport_data<T: Send + Sync + 'static>(ctx: &Ctx) -> Option<Arc<T>> {
    ctx.request.link.data.clone()?.downcast().ok()
}

/// A context outside any request, whose questions have these answers and no others.
pub fn stand_in_ctx(server: &Server, answers: Vec<(String, Value)>) -> Option<Ctx> {
    let capabilities = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
    let meta = json!({
        Field::Version.key(): Revision::LATEST.as_str(),
        Field::Capabilities.key(): capabilities,
    });
    let envelope = own_envelope(server, Method::CallTool, json!({"_meta": meta}))?;
    let caller = Some(local_caller());
    let session = Some(server.sessions().create(SessionKind::Connection, caller.as_ref()));
    let link = Link { caller, session, is_developer: true, ..Link::default() };
    let request = Request::new(server, envelope, link).ok()?;
    for (key, answer) in answers {
        request.conversation().request_state.answer_in_advance(key, answer);
    }
    request.conversation().end();
    Some(Ctx { request })
}
