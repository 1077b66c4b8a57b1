//! Follows a task to its end: one of the extension for 2026-07-28, or one of 2025-11-25 itself.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::json::{self, excerpt};
use mcpfn_wire::method::Method;
use mcpfn_wire::task::{Status, Task};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::attribution::Relay;
use crate::error::{Error, ErrorKind, Result};
use crate::handshake::Connection;
use crate::link::Link;
use crate::reply::Reply;
use crate::request::Request;
use crate::router::Observer;
use crate::util::{back_off, field, member};
use crate::{rounds, session};

/// The waits between polls: if the server names none, and the least that it may name.
const USUAL_INTERVAL: Duration = Duration::from_millis(500);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(20);
/// With their waits, these take about half a minute.
const MOST_FAILURES: u32 = 8;

pub(crate) async fn ask(link: &Arc<Link>, method: Method, id: &str) -> Result<Reply> {
    session::exchange(link, &Request::on(method, id), None).await
}

pub(crate) fn id_of(task: &str) -> Result<String> {
    field(task, "taskId")
        .ok_or_else(|| Error::protocol("The server made a task, but gave it no id."))
}

/// The same as [`follow`], for a call whose caller knows of no task: dropping it cancels the task.
pub(crate) async fn follow_or_cancel(
    connection: Arc<Connection>,
    id: String,
    observer: Option<Observer>,
    relay: Option<Arc<dyn Relay>>,
) -> Result<Reply> {
    // Between polls the task still runs, and what it says must not be taken for another's.
    let held = relay.clone().map(|relay| connection.link.router.hold(relay));
    let mut unfinished = Unfinished { connection, id: Some(id.clone()), held };
    let outcome = follow(&unfinished.connection.link, &id, observer, relay).await;
    if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Server) {
        unfinished.id = None;
        if let Some(held) = unfinished.held.take() {
            unfinished.connection.link.router.settle(held, Err(Error::closed()));
        }
    }
    outcome
}

struct Unfinished {
    connection: Arc<Connection>,
    id: Option<String>,
    held: Option<u64>,
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(held) = self.held {
            self.connection.link.router.forget(held);
        }
        let Some(id) = self.id.take() else { return };
        let connection = self.connection.clone();
        let cancel = async move { ask(&connection.link, Method::CancelTask, &id).await.map(drop) };
        self.connection.link.background.run(cancel);
    }
}

/// Asking after a task is safe to repeat, so a passing failure does not cost the task.
async fn read<F: Future<Output = Result<Reply>>>(
    link: &Link,
    attempt: impl Fn() -> F,
) -> Result<Reply> {
    for failures in 0..MOST_FAILURES {
        match attempt().await {
            Err(error) if error.is_passing() && !link.router.closed.is_cancelled() => {
                sleep(back_off(failures)).await
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

/// The observer gets each new status message, as progress.
pub(crate) async fn follow(
    link: &Arc<Link>,
    id: &str,
    observer: Option<Observer>,
    relay: Option<Arc<dyn Relay>>,
) -> Result<Reply> {
    let limit = link.router.limits.total_timeout;
    let outcome = timeout(limit, poll(link, id, observer, relay)).await;
    outcome.unwrap_or_else(|_| Err(Error::timeout("The task", limit, "total_timeout")))
}

async fn poll(
    link: &Arc<Link>,
    id: &str,
    observer: Option<Observer>,
    relay: Option<Arc<dyn Relay>>,
) -> Result<Reply> {
    let mut answered = Answered::default();
    let mut last_message: Option<String> = None;
    let mut messages = 0;
    loop {
        let reply = read(link, || ask(link, Method::GetTask, id)).await?;
        let (task, result) = Task::read(reply.json());
        let message = task.message;
        if let Some(observer) =
            observer.as_ref().filter(|_| message.is_some() && message != last_message)
        {
            messages += 1;
            observer(
                "notifications/progress",
                &json!({"progress": messages, "message": message}).to_string(),
            );
        }
        last_message = message;
        match (task.status, result, member(reply.json(), "error")) {
            (Status::Working, ..) => {}
            (Status::Cancelled, ..) => {
                return Err(Error::new(ErrorKind::Server, "The task was cancelled."));
            }
            _ if !link.is_stateless() => {
                // This waits for the end, and the task's questions come as requests meanwhile.
                let request =
                    Request { relay, ..Request::new("tasks/result").with_text("taskId", id) };
                return read(link, || link.exchange_untimed(&request, None)).await;
            }
            (Status::InputRequired, ..) => {
                answered.answer(link, id, reply.json(), relay.as_deref()).await?
            }
            (Status::Completed, Some(result), _) => return Ok(Reply::of(result)),
            (.., Some(error)) => return Err(Error::from_server(error)),
            _ => {
                return Err(Error::protocol(format!(
                    "The task is `{}`, with no result.",
                    excerpt(&field::<String>(reply.json(), "status").unwrap_or_default())
                )));
            }
        }
        let asked = task.poll_millis.or(task.old_poll_millis).map(Duration::from_millis);
        let interval = asked.unwrap_or(USUAL_INTERVAL).min(link.router.limits.max_poll_interval);
        sleep(interval.max(SHORTEST_INTERVAL)).await;
    }
}

/// The keys of the questions that have had their answers, which a poll may still show.
#[derive(Default)]
struct Answered {
    keys: HashSet<String>,
    rounds: usize,
}

impl Answered {
    async fn answer(
        &mut self,
        link: &Arc<Link>,
        id: &str,
        task: &str,
        relay: Option<&dyn Relay>,
    ) -> Result<()> {
        let mut questions =
            member(task, "inputRequests").and_then(json::members).unwrap_or_default();
        questions.retain(|(key, _)| self.keys.insert(key.to_string()));
        if questions.is_empty() {
            return Ok(());
        }
        self.rounds += 1;
        let most = link.router.limits.max_rounds;
        if self.rounds > most {
            return Err(Error::limit(
                format!("The task asked for input more than {most} times"),
                "max_rounds",
            ));
        }
        let answers = rounds::answers(link, questions, relay).await?;
        let update = Request::on(Method::UpdateTask, id).with("inputResponses", &answers);
        link.exchange(&update, None).await.map(drop)
    }
}
