//! Sees a request through the rounds in which a server asks for input.

use std::time::Duration;

use mcpfn_wire::error::HEADER_MISMATCH;
use mcpfn_wire::json::{self, excerpt};
use mcpfn_wire::method::Method;
use tokio::time::{sleep, timeout};

use crate::attribution::Relay;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::link::Link;
use crate::reply::Reply;
use crate::request::Request;
use crate::router::Observer;
use crate::util::member;
use crate::{mirror, session};

/// The wait before a round in which the server asked nothing, and only wants to be called again.
const EMPTY_ROUND_WAIT: Duration = Duration::from_millis(100);

pub(crate) enum Outcome {
    Complete(Reply),
    /// The JSON text of the task that the call has become.
    Task(String),
}

pub(crate) async fn run(
    catalog: &Catalog,
    mut request: Request,
    observer: Option<Observer>,
) -> Result<Outcome> {
    let link = &catalog.link;
    let original_length = request.members.len();
    let mut miss = None;
    if request.is(Method::ReadResource) && request.meta.is_empty() {
        match catalog.cached(&request) {
            Ok(reply) => return Ok(Outcome::Complete(reply)),
            Err(missed) => miss = Some(missed),
        }
    }
    let most = link.router.limits.max_rounds;
    for _ in 0..=most {
        let reply = send(catalog, &mut request, observer.clone()).await?;
        let result_type = link.is_stateless().then(|| member(reply.json(), "resultType")).flatten();
        match result_type {
            None | Some(r#""complete""#) => {
                if let Some(miss) = miss {
                    link.router.cache.insert(&request, &reply, miss);
                }
                return Ok(Outcome::Complete(reply));
            }
            Some(r#""task""#) => return Ok(Outcome::Task(reply.json().to_owned())),
            Some(r#""input_required""#) => {}
            Some(other) => {
                return Err(Error::protocol(format!(
                    "The result's type, {}, is unknown.",
                    excerpt(other)
                )));
            }
        }
        miss = None;
        request.members.truncate(original_length);
        request = Box::pin(with_answers(link, request, reply.json())).await?;
    }
    Err(Error::limit(format!("The server asked for input more than {most} times"), "max_rounds"))
}

/// One round. A tool's definition says which headers its call needs. If the server refuses those,
/// it has run nothing, and the call is sent again with a fresh definition.
pub(crate) async fn send(
    catalog: &Catalog,
    request: &mut Request,
    observer: Option<Observer>,
) -> Result<Reply> {
    let link = &catalog.link;
    if !catalog.mirrors() || !(request.is(Method::CallTool) || request.is(Method::PollEvents)) {
        return session::exchange(link, request, observer).await;
    }
    add_headers(catalog, request);
    match Box::pin(link.exchange(request, observer.clone())).await {
        Err(error)
            if error.code() == Some(i64::from(HEADER_MISMATCH)) && error.status() == Some(400) =>
        {
            link.router.cache.clear();
            Box::pin(catalog.list(if request.is(Method::CallTool) {
                Method::ListTools
            } else {
                Method::ListEvents
            }))
            .await?;
            add_headers(catalog, request);
            Box::pin(link.exchange(request, observer)).await
        }
        outcome => outcome,
    }
}

pub(crate) fn add_headers(catalog: &Catalog, request: &mut Request) {
    let find = if request.is(Method::CallTool) { Catalog::tool } else { Catalog::event };
    let tool = request.target.as_deref().and_then(|name| find(catalog, name));
    request.headers = match tool.filter(|tool| !tool.mirrored.is_empty()) {
        Some(tool) => mirror::headers(&tool.mirrored, &format!("{{{}}}", request.members)),
        None => Vec::new(),
    };
}

async fn with_answers(link: &Link, mut request: Request, result: &str) -> Result<Request> {
    let questions = member(result, "inputRequests").and_then(json::members).unwrap_or_default();
    if questions.is_empty() {
        sleep(EMPTY_ROUND_WAIT).await;
    } else {
        request = request.with("inputResponses", &answers(link, questions, None).await?);
    }
    Ok(match member(result, "requestState") {
        Some(state) => request.with("requestState", state),
        None => request,
    })
}

/// The JSON text of `inputResponses`. The questions are put one at a time, as a person takes them.
pub(crate) async fn answers(
    link: &Link,
    questions: json::Members<'_>,
    relay: Option<&dyn Relay>,
) -> Result<String> {
    let limits = &link.router.limits;
    if questions.len() > limits.max_open_questions {
        return Err(Error::limit(
            format!("The server asked {} questions at once", questions.len()),
            "max_open_questions",
        ));
    }
    let answer = |question: &str| {
        let method = member(question, "method").and_then(json::text).unwrap_or_default();
        link.router.handlers.answer(&method, member(question, "params").unwrap_or("{}"), relay)
    };
    // A proxy passes them on together, as they came. A handler starts only when it is awaited.
    let asking: Vec<_> = questions.iter().map(|(_, question)| answer(question)).collect();
    let answer_all = async {
        let mut answers = Vec::new();
        for answer in asking {
            answers.push(answer.await?);
        }
        Ok(json::object(questions.iter().map(|(key, _)| key).zip(answers)))
    };
    let answered = timeout(limits.total_timeout, answer_all).await;
    answered
        .unwrap_or_else(|_| Err(Error::timeout("Answering", limits.total_timeout, "total_timeout")))
}
