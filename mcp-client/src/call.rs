//! A request that is about to be made.

use std::sync::Arc;

use mcpfn_wire::method::Method;
use mcpfn_wire::shared::BoxFuture;
use serde_json::Value;

use crate::catalog::Catalog;
use crate::error::Result;
use crate::handshake::Connection;
use crate::notice::Progress;
use crate::polling;
use crate::reply::Reply;
use crate::request::{Request, push_member};
use crate::rounds::{self, Outcome};
use crate::router::Observer;
use crate::task::{State, Task};
use crate::util::member;

/// A request that has not been sent yet: a call of a tool, a read of a resource, or any other.
///
/// Awaiting it sends it, answers the server's questions, follows any task that it becomes, and
/// gives the [`Reply`]. Dropping that future cancels it.
///
/// ```no_run
/// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
/// let call = client.call("reindex", ());
/// let reply = call.on_progress(|progress| println!("{}", progress.done)).await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing is sent until it is awaited"]
pub struct Call {
    pub(crate) connection: Arc<Connection>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) request: Result<Request>,
    pub(crate) observer: Option<Observer>,
}

impl Call {
    /// Asks the server to report progress, and passes each report to `handler`, which must not
    /// block. [`Progress`] has an example.
    pub fn on_progress(self, handler: impl Fn(Progress) + Send + Sync + 'static) -> Call {
        let observer: Observer = Arc::new(move |method, params| {
            if let Some(progress) =
                Progress::read(params).filter(|_| method == "notifications/progress")
            {
                handler(progress);
            }
        });
        Call { observer: Some(observer), ..self }
    }

    /// Adds an entry to the request's `_meta`, such as a `traceparent`.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    /// let reply = client.call("reindex", ()).with_meta("traceparent", trace).await?;
    /// # Ok(()) }
    /// ```
    pub fn with_meta(mut self, key: &str, value: impl Into<Value>) -> Call {
        if let Ok(request) = &mut self.request {
            push_member(&mut request.meta, key, &value.into().to_string());
        }
        self
    }

    /// Sends the request, and returns once the server has made it a [`Task`], or else has answered
    /// it.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let task = client.call("reindex", ()).start().await?;
    /// if let Some(id) = task.id() {
    ///     std::fs::write("task-id.txt", id)?;
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn start(self) -> Result<Task> {
        let state = begin(&self.catalog, self.request?, self.observer.clone(), true).await?;
        Ok(Task { connection: self.connection, state, observer: self.observer })
    }
}

impl IntoFuture for Call {
    type Output = Result<Reply>;
    type IntoFuture = BoxFuture<Result<Reply>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let Call { connection, catalog, request, observer } = self;
            match begin(&catalog, request?, observer.clone(), false).await? {
                State::Answered(reply) => Ok(reply),
                State::Started(id) => {
                    Box::pin(polling::follow_or_cancel(connection, id, observer, None)).await
                }
            }
        })
    }
}

async fn begin(
    catalog: &Catalog,
    mut request: Request,
    observer: Option<Observer>,
    prefers_task: bool,
) -> Result<State> {
    let asks_for_task = ask_for_old_task(catalog, &mut request, prefers_task).await;
    match rounds::run(catalog, request, observer).await? {
        Outcome::Task(task) => polling::id_of(&task).map(State::Started),
        Outcome::Complete(reply) => {
            match asks_for_task.then(|| member(reply.json(), "task")).flatten() {
                Some(task) => polling::id_of(task).map(State::Started),
                None => Ok(State::Answered(reply)),
            }
        }
    }
}

/// At 2025-11-25 it is the client that asks for a task, where the tool's definition allows one.
/// Returns whether the request now does.
pub(crate) async fn ask_for_old_task(
    catalog: &Catalog,
    request: &mut Request,
    prefers_task: bool,
) -> bool {
    let has_old_tasks =
        !catalog.link.is_stateless() && catalog.link.offers(|server| server.tasks.is_some());
    let asks = has_old_tasks && Box::pin(should_ask_for_task(catalog, request, prefers_task)).await;
    if asks {
        push_member(&mut request.members, "task", "{}");
    }
    asks
}

async fn should_ask_for_task(catalog: &Catalog, request: &Request, prefers_task: bool) -> bool {
    let Some(name) = request.target.as_deref().filter(|_| request.is(Method::CallTool)) else {
        return false;
    };
    if !catalog.has_listed_tools() {
        // Without the list, an ordinary call is the best guess.
        let _ = catalog.list(Method::ListTools).await;
    }
    catalog.tool(name).is_some_and(|tool| match tool.task_support.as_deref() {
        Some("required") => true,
        Some("optional") => prefers_task,
        _ => false,
    })
}
