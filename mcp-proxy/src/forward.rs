//! Sees a call, a read or a get through to an upstream, whatever revision each side speaks.
//!
//! Each stretch between two questions is a step. So when a stateless client comes back with an
//! answer, and this runs again from its start, nothing is sent upstream twice.

use std::borrow::Cow;
use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use mcpfn_client::relay::{Forward, Forwarded, Relaying};
use mcpfn_core::catalog::{Relayed, foreign_output};
use mcpfn_core::{AskError, Ctx, Error, Kind, Output, Result};
use mcpfn_wire::client_info::TASKS;
use mcpfn_wire::error::MISSING_CAPABILITY;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::{self, find_member, quoted};
use mcpfn_wire::method::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::linking;
use crate::links::{with_our_links, with_uris};
use crate::pool::{Asker, InUse};
use crate::route::Target;
use crate::upstream_call::{Stop, UpstreamCall};

/// In a result's `_meta`, for programs.
const STATE_LOST: &str = "mcpfn/stateLost";

fn uri_asked(ctx: &Ctx) -> Cow<'_, str> {
    ctx.raw_field(Field::Uri).and_then(json::text).unwrap_or_default()
}

/// A host may match contents to its request by their URI, which may be another here.
fn with_uri_asked<'a>(result: &'a str, target: &Target, ctx: &Ctx) -> Cow<'a, str> {
    let ours = uri_asked(ctx);
    let theirs = target.their_uri(&ours);
    if ours == theirs {
        return result.into();
    }
    let mut uris = Vec::new();
    json::each_item(find_member(result, "contents").unwrap_or_default(), &mut |contents| {
        uris.extend(find_member(contents, "uri"));
    });
    with_uris(result, uris, |uri| if uri == theirs { &ours } else { uri }.to_owned())
}

fn connection_for(ctx: &Ctx, target: &Target) -> Result<InUse> {
    let route = &target.route;
    route
        .pool
        .carrying(&route.origin, Asker::of(ctx, route.origin.upstream.is_per_session))
        .map_err(|refusal| Error::msg(refusal.message))
}

/// Why a step ended before the call did. It travels in the sealed `requestState`.
#[derive(Serialize, Deserialize)]
enum Pause {
    /// The JSON text of an `input_required` result.
    InputRequired(String),
    Task(String),
    /// `parked` is the call's id, unless this request holds on to it.
    Asked {
        questions: Vec<(String, String)>,
        parked: Option<String>,
    },
}

/// What the next step does.
enum Next {
    /// Sends the request, with these members added to its parameters.
    Send(Vec<(&'static str, String)>),
    Follow(String),
    Answer {
        answers: Vec<Option<String>>,
        parked: Option<String>,
    },
    End(mcpfn_client::Result<Forwarded>),
}

/// How far a call has come.
enum Progress {
    Paused(Pause),
    Ended(mcpfn_client::Result<Forwarded>),
}

/// The end of the call. As a step's error, it is not carried to another round.
struct End(Result<Output>);

impl From<Error> for End {
    fn from(error: Error) -> End {
        End(Err(error))
    }
}

impl From<AskError> for End {
    fn from(error: AskError) -> End {
        End(Err(error.into()))
    }
}

struct Call {
    ctx: Ctx,
    target: Arc<Target>,
    connection: InUse,
    call: Option<UpstreamCall>,
    /// The keys of the questions so far. An upstream may use one again in a later round.
    keys: HashSet<String>,
}

pub(crate) async fn invoke(ctx: Ctx, target: Arc<Target>) -> Result<Output> {
    if target.route.origin.linking_tools.is_none() {
        return see_through(ctx, target).await;
    }
    let route = target.route.clone();
    let check = async || match Box::pin(linking::is_ready(&route, ctx.caller())).await? {
        true => Ok(()),
        false => Err(Error::msg(linking::invitation(&ctx, &route)?)),
    };
    check().await?;
    let outcome = Box::pin(see_through(ctx.clone(), target)).await;
    // The issuer may have ended the link just now.
    if outcome.is_err() {
        check().await?;
    }
    outcome
}

async fn see_through(ctx: Ctx, target: Arc<Target>) -> Result<Output> {
    let connection = connection_for(&ctx, &target)?;
    let mut call = Call { ctx: ctx.clone(), target, connection, call: None, keys: HashSet::new() };
    let mut next = Next::Send(Vec::new());
    // One subscription polls many times, and nobody is there to answer a question.
    if call.target.kind == Kind::Event {
        let End(outcome) = Box::pin(call.advance(next)).await.err().unwrap_or_else(|| {
            Error::msg("The upstream answered a poll with a question or a task.").into()
        });
        return outcome;
    }
    let most = ctx.server().limits().max_rounds;
    for number in 0..=most {
        let key = if number == 0 { "mcpfn-proxy/0" } else { &format!("mcpfn-proxy/{number}") };
        // Pinned here, it is not copied into each future that the step passes it through.
        let outcome = ctx.try_step(key, pin!(call.advance(next))).await;
        let pause = match outcome {
            Ok(pause) => pause,
            Err(End(outcome)) => return outcome,
        };
        next = Box::pin(call.resolve(pause, number)).await?;
    }
    Err(Error::msg(format!(
        "The upstream still has questions after {most} rounds (`Limits::max_rounds`)."
    )))
}

impl Call {
    async fn advance(&mut self, next: Next) -> Result<Pause, End> {
        let outcome = match next {
            Next::Send(more) => {
                let has_tasks = self.ctx.is_stateless()
                    && self.ctx.client().capabilities()["extensions"][TASKS].is_object();
                let first = self.send(&more, has_tasks).await?;
                match self.run_on(first).await? {
                    // The call has not run. An old client has no tasks, so we follow this one for it.
                    Progress::Ended(Err(error))
                        if asks_for_tasks(&error) && !self.ctx.is_stateless() =>
                    {
                        let second = self.send(&more, true).await?;
                        self.run_on(second).await?
                    }
                    outcome => outcome,
                }
            }
            Next::Follow(id) => {
                let client = self.connection.client().await?;
                self.run_on(UpstreamCall::start(&self.ctx, &self.connection, |relay| {
                    client.follow(id, relay)
                }))
                .await?
            }
            Next::Answer { answers, parked } => {
                let mut call = match self.call.take() {
                    Some(call) => call,
                    None => {
                        self.target.route.parked.claim(&parked.unwrap_or_default(), &self.ctx)?
                    }
                };
                call.answer(answers);
                self.run_on(call).await?
            }
            Next::End(outcome) => Progress::Ended(outcome),
        };
        match outcome {
            Progress::Paused(pause) => Ok(pause),
            Progress::Ended(Ok(Forwarded::InputRequired(reply))) => {
                Ok(Pause::InputRequired(reply.json().to_owned()))
            }
            Progress::Ended(Ok(Forwarded::Task(id))) => Ok(Pause::Task(id)),
            Progress::Ended(Ok(Forwarded::Complete(reply))) => {
                Err(End(self.output_of(reply.json())))
            }
            Progress::Ended(Err(error)) => Err(self.connection.failed(&error).into()),
        }
    }

    fn output_of(&self, result: &str) -> Result<Output> {
        let Call { ctx, target, connection, .. } = self;
        let origin = &target.route.origin;
        let output = foreign_output(&match target.kind {
            Kind::Resource => with_uri_asked(result, target, ctx),
            Kind::Event => return foreign_output(result),
            _ => with_our_links(result, &target.route, ctx.caller()),
        })?;
        if origin.upstream.is_shared || !connection.take_loss() {
            return Ok(output);
        }
        let notice = format!(
            "Note: the upstream `{}` has been started afresh since you last used it. Any state that it kept in memory for you is gone.",
            origin.label
        );
        Ok(output.and(notice).with_meta(STATE_LOST, true))
    }

    /// Goes on until the call has a question, or else gives how it ended.
    async fn run_on(&mut self, mut call: UpstreamCall) -> Result<Progress> {
        let questions = match call.next().await {
            Stop::Ended(outcome) => return Ok(Progress::Ended(outcome)),
            Stop::Asked(questions) => questions,
        };
        let mut parked = None;
        if self.ctx.pauses_to_ask() {
            parked = Some(
                self.target.route.parked.park(call, self.ctx.server().limits().answer_timeout)?,
            );
        } else {
            self.call = Some(call);
        }
        Ok(Progress::Paused(Pause::Asked { questions, parked }))
    }

    async fn send(
        &mut self,
        more: &[(&'static str, String)],
        has_tasks: bool,
    ) -> Result<UpstreamCall> {
        let client = self.connection.client().await?;
        let ctx = &self.ctx;
        let Target { kind, theirs, .. } = &*self.target;
        let mut members = Vec::from_iter(more.iter().map(|(key, raw)| (*key, raw.as_str())));
        let their_uri;
        let (method, target) = match kind {
            Kind::Tool => (Method::CallTool, theirs),
            Kind::Prompt => (Method::GetPrompt, theirs),
            Kind::Event => {
                members.extend(given(ctx, &["cursor", "maxEvents", "maxAgeMs"]));
                (Method::PollEvents, theirs)
            }
            _ => {
                their_uri = self.target.their_uri(&uri_asked(ctx));
                (Method::ReadResource, &their_uri)
            }
        };
        if *kind != Kind::Resource {
            members.push(("arguments", ctx.raw_arguments()));
        }
        let mut meta = ctx.raw_field(Field::Meta).and_then(json::members).unwrap_or_default();
        let wants_progress = meta.iter().any(|(key, _)| key == "progressToken");
        meta.retain(|(key, _)| {
            key != "progressToken" && !key.starts_with("io.modelcontextprotocol/")
        });
        let forward = Forward {
            method,
            target,
            members: &members,
            meta: &meta,
            capabilities: &capabilities(ctx, has_tasks),
            log_level: ctx.log_level(),
            wants_progress,
        };
        Ok(UpstreamCall::start(ctx, &self.connection, |relay| client.forward(forward, relay)))
    }

    /// Does what the upstream is waiting for.
    async fn resolve(&mut self, pause: Pause, number: usize) -> Result<Next> {
        let ctx = &self.ctx;
        match pause {
            Pause::Task(id) => {
                ctx.detach().await;
                Ok(Next::Follow(id))
            }
            Pause::Asked { questions, parked } => {
                // A caller who cannot answer is the upstream's to deal with.
                let ask = |(index, (method, params)): (usize, (String, String))| async move {
                    let key = format!("question{}.{}", number + 1, index + 1);
                    let answer = ctx.ask_foreign(&key, &method, params.parse().ok()?).await;
                    Some(answer.ok()?.to_string())
                };
                let asking = join_all(questions.into_iter().enumerate().map(ask));
                let ended = async { Some(self.call.as_mut()?.ended().await) };
                tokio::select! {
                    biased;
                    answers = asking => Ok(Next::Answer { answers, parked }),
                    Some(outcome) = ended => Ok(Next::End(outcome)),
                }
            }
            Pause::InputRequired(result) => {
                let questions = find_member(&result, "inputRequests")
                    .and_then(json::members)
                    .unwrap_or_default();
                let ask = |(key, question): (&str, &str)| {
                    let ours = if self.keys.insert(key.to_owned()) {
                        key.to_owned()
                    } else {
                        format!("{key}/{number}")
                    };
                    let key = key.to_owned();
                    let question = question.parse::<Value>();
                    async move {
                        let question = question?;
                        let params = question.get("params").cloned().unwrap_or(json!({}));
                        let answer = ctx
                            .ask_foreign(
                                &ours,
                                question["method"].as_str().unwrap_or_default(),
                                params,
                            )
                            .await?;
                        Ok::<_, Error>((key, answer.to_string()))
                    }
                };
                let asking: Vec<_> =
                    questions.iter().map(|(key, question)| (&**key, *question)).map(ask).collect();
                let answers = try_join_all(asking).await?;
                let answers =
                    (!answers.is_empty()).then(|| ("inputResponses", json::object(answers)));
                let state = find_member(&result, "requestState").filter(|state| *state != "null");
                Ok(Next::Send(
                    answers
                        .into_iter()
                        .chain(state.map(|state| ("requestState", state.to_owned())))
                        .collect(),
                ))
            }
        }
    }
}

/// Those of these members of `params` that the caller has sent.
fn given<'a>(
    ctx: &'a Ctx,
    keys: &'a [&'static str],
) -> impl Iterator<Item = (&'static str, &'a str)> {
    keys.iter().filter_map(|key| Some((*key, find_member(ctx.raw_params(), key)?)))
}

fn asks_for_tasks(error: &mcpfn_client::Error) -> bool {
    let names_tasks = |data: Value| data["requiredCapabilities"]["extensions"][TASKS].is_object();
    error.code() == Some(i64::from(MISSING_CAPABILITY)) && error.data().is_some_and(names_tasks)
}

/// The JSON text of what the caller can do.
fn capabilities(ctx: &Ctx, has_tasks: bool) -> String {
    let stated = ctx.client().capabilities();
    let is_about_tasks = has_tasks || stated.get("tasks").or(stated.get("extensions")).is_some();
    if stated.is_object()
        && !is_about_tasks
        && let Ok(text) = serde_json::to_string(stated)
    {
        return text;
    }
    let mut capabilities = stated.as_object().cloned().unwrap_or_default();
    let mut extensions = capabilities
        .remove("extensions")
        .and_then(|all| all.as_object().cloned())
        .unwrap_or_default();
    // An old client's `tasks` is another thing.
    capabilities.remove("tasks");
    extensions.remove(TASKS);
    extensions.extend(has_tasks.then(|| (TASKS.to_owned(), json!({}))));
    capabilities
        .extend((!extensions.is_empty()).then(|| ("extensions".to_owned(), extensions.into())));
    Value::from(capabilities).to_string()
}

/// The JSON text of the result of `completion/complete`.
pub(crate) async fn complete(ctx: Ctx, target: Arc<Target>) -> Result<String> {
    let connection = connection_for(&ctx, &target)?;
    let client = connection.client().await?;
    if client.server_capabilities().completions.is_none()
        && client.revision() > mcpfn_core::Revision::V2024_11_05
    {
        return Ok(r#"{"completion":{"values":[]}}"#.to_owned());
    }
    let reference = match target.kind {
        Kind::Prompt => {
            json::object([("type", quoted("ref/prompt")), ("name", quoted(&target.theirs))])
        }
        _ => json::object([("type", quoted("ref/resource")), ("uri", quoted(&target.theirs))]),
    };
    let mut members = vec![("ref", reference.as_str())];
    members.extend(given(&ctx, &["argument", "context"]));
    let forward = Forward {
        method: Method::Complete,
        target: "",
        members: &members,
        meta: &Vec::new(),
        capabilities: "{}",
        log_level: None,
        wants_progress: false,
    };
    // As an `UpstreamCall`, it counts as this caller's, so that what the upstream says reaches no other.
    let mut call = UpstreamCall::start(&ctx, &connection, |relay| client.forward(forward, relay));
    loop {
        match call.next().await {
            Stop::Asked(_) => call.answer(Vec::new()),
            Stop::Ended(Ok(Forwarded::Complete(reply))) => {
                return Ok(json::on_one_line(reply.json().to_owned()));
            }
            Stop::Ended(Ok(_)) => return Err(Error::msg("The upstream gave no completions.")),
            Stop::Ended(Err(error)) => return Err(connection.failed(&error)),
        }
    }
}
