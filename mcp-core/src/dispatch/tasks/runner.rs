//! Turns a call into a task, and runs it until it ends or is handed over.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::response::{ResultType, ResultWriter, RpcResponse};
use mcpfn_wire::shared::boxed;
use mcpfn_wire::task::{Status, Task};
use mcpfn_wire::{json, scan};
use serde_json::json;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::record::{Ending, timestamp};
use super::resumption;
use super::sync::{Interruption, Resumable, RunningTask};
use crate::base::error::Cause;
use crate::base::pool::Held;
use crate::base::{lock, now};
use crate::dispatch::render;
use crate::handler::run::{Handler, TimeLimit};
use crate::handler::start::start;
use crate::handler::watch::Watch;
use crate::model::item_info::ItemInfo;
use crate::model::output::Output;
use crate::model::request::Request;
use crate::session::journal::Journal;
use crate::store::seal::random_id;

const RETRY: Duration = Duration::from_secs(1);

/// An ending holds the result one level down, and must be readable.
const MAX_RESULT_DEPTH: usize = json::MAX_DEPTH - 1;

/// A task that this replica has claimed.
pub(crate) struct Resumed {
    pub id: String,
    pub expires: Duration,
    /// As `tasks/get` last gave it.
    pub view: Task,
    pub journal: Arc<Journal>,
    pub call: String,
    pub attempts: usize,
}

/// Has `handler` go on as a task, and returns the response that says so.
pub(crate) async fn create(
    request: &Arc<Request>,
    info: &Arc<ItemInfo>,
    handler: Handler<Output>,
    watch: &mut Watch,
) -> Result<RpcResponse, RpcError> {
    let server = &request.server;
    let within_share = info.share().map(|share| server.admission().admit_upstream_task(share));
    let admitted = (within_share.transpose()?, server.admission().admit_task(request.holder())?);
    let mut task = RunningTask::new(request.clone(), info.clone())?;
    task.save_journal().await?;
    task.save().await?;
    let response = request.result(&json!(task.view), ResultType::Task);
    task.spawn(handler, std::mem::take(watch), admitted);
    Ok(response)
}

/// Runs a task again from its start. Its steps and answers are in the conversation of `request`.
pub(crate) fn resume(request: Arc<Request>, info: Arc<ItemInfo>, resumed: Resumed, admitted: Held) {
    let Resumed { id, expires, mut view, journal, call, attempts } = resumed;
    view.status = Status::Working;
    view.message = None;
    view.questions.clear();
    view.updated_at = timestamp();
    request.item.get_or_init(|| info.clone());
    request.conversation().journal = Some(journal.clone());
    request.conversation().become_task();
    let mut watch = Watch::start(&request);
    let handler = Handler::new(&request, |ctx| match watch.admit() {
        Ok(()) => start(ctx, &info),
        Err(refusal) => Box::pin(async { Err(Cause::Rpc(refusal).into()) }),
    });
    let resumable = Some(Resumable { journal, call, attempts });
    let task = RunningTask { request, info, id, expires, view, is_news: true, resumable };
    task.spawn(handler, watch, admitted);
}

impl RunningTask {
    fn new(request: Arc<Request>, info: Arc<ItemInfo>) -> Result<RunningTask, RpcError> {
        let id = random_id();
        let ttl = request.server.limits().task_ttl;
        let expires = now() + ttl;
        let mut view = Task::with_status(Status::Working);
        view.id = id.clone();
        view.created_at = timestamp();
        view.updated_at = view.created_at.clone();
        view.ttl_millis = Some(ttl.as_millis() as u64);
        view.poll_millis = Some(info.item().poll_interval.min(ttl).as_millis() as u64);
        let mut resumable = None;
        if info.item().resumes && request.server.bus().has_replicas() {
            let journal = Arc::new(Journal::new(request.store(), &id, expires, false));
            request.conversation().journal = Some(journal.clone());
            let call = resumption::seal_call(&request, &info, &id)?;
            resumable = Some(Resumable { journal, call, attempts: 1 });
        }
        Ok(RunningTask { request, info, id, expires, view, is_news: false, resumable })
    }

    fn spawn(self, handler: Handler<Output>, watch: Watch, admitted: impl Send + 'static) {
        let server = self.request.server.clone();
        let id = self.id.clone();
        let registration = server.bus().running.register(&id, self.request.clone());
        let tracked = self.resumable.as_ref().map(|_| server.drain().resumable.track());
        if tracked.is_none() {
            lock(&server.drain().others).insert(id.clone(), self.info.name().to_owned());
        }
        let next_poll = self.info.item().poll_interval.min(server.limits().shutdown_timeout) * 2;
        let work = async move {
            self.run(handler, watch).await;
            let drain = server.drain();
            lock(&drain.others).remove(&id);
            let mut fetched_by = lock(&drain.fetched_by);
            *fetched_by = fetched_by.max(Some(Instant::now() + next_poll));
            drop((tracked, registration, admitted));
        };
        tokio::spawn(boxed(work.in_current_span()));
    }

    async fn run(mut self, mut handler: Handler<Output>, mut watch: Watch) {
        let server = self.request.server.clone();
        let duration = server.limits().task_ttl;
        let limit = TimeLimit { duration, setting: "`Limits::task_ttl`" }.or_own(&self.info);
        self.request.conversation().become_task();
        // Questions may have been asked already.
        self.request.control().request_attention();
        let is_resumable = self.resumable.is_some();
        let outcome = tokio::select! {
            biased;
            outcome = handler.run(limit) => Ok(outcome),
            interruption = self.keep_in_sync() => Err(interruption),
            () = server.drain().is_due.cancelled(), if is_resumable => Err(Interruption::HandOver),
        };
        drop(handler);
        let interruption = match outcome {
            Ok(outcome) => {
                let result =
                    render::outcome(&self.request, &self.info, outcome, ResultWriter::new(None));
                let result = match result {
                    Ok(whole) => Ok(render::first_page(&self.request, whole).await),
                    Err(error) => Err(error),
                };
                self.finish(watch.end_with(result)).await
            }
            Err(interruption) => interruption,
        };
        if is_resumable {
            // If this fails, the others still find that its heartbeat has stopped.
            let _ = self.leave(interruption).await;
        }
    }

    async fn leave(&self, interruption: Interruption) -> Result<(), RpcError> {
        let server = &self.request.server;
        let task = &self.id;
        match interruption {
            Interruption::Ended => resumption::forget(server, task).await,
            Interruption::HandOver if self.has_claim().await? => {
                tracing::info!(target: "mcpfn", task, "a task is left for another replica to resume");
                resumption::give_up(server, task).await
            }
            _ => {
                tracing::warn!(target: "mcpfn", task, "another replica has claimed a task, so it stops here");
                Ok(())
            }
        }
    }

    async fn finish(&mut self, outcome: Result<RpcResponse, RpcError>) -> Interruption {
        let unstorable = |why: &str| {
            Ending::failed(&RpcError::internal(format!("The result cannot be stored. {why}")))
        };
        let mut ending = match outcome {
            Ok(result) if scan::whole(&result.text, MAX_RESULT_DEPTH).is_err() => {
                unstorable(&format!("It nests more than {MAX_RESULT_DEPTH} levels deep."))
            }
            Ok(result) => Ending::new(Status::Completed, Some(result.text)),
            Err(error) => Ending::failed(&error),
        };
        let mut refusals = 0;
        while now() < self.expires {
            let is_whole = self.resumable.is_none() || self.read().await.is_ok();
            if is_whole && self.save().await.is_ok() {
                let error = match self.write(ending.write(self.expires)).await {
                    Ok(true) => break,
                    Ok(false) => match self.why_refused().await {
                        Ok(Some(interruption)) => return interruption,
                        _ => continue,
                    },
                    Err(error) => error,
                };
                // Twice, the store has taken a small write and then not this one.
                refusals += 1;
                if refusals == 2 {
                    ending = unstorable(&error.message);
                }
                if refusals <= 2 {
                    continue;
                }
            }
            sleep(RETRY).await;
        }
        self.request.server.bus().stored(&self.id);
        Interruption::Ended
    }
}
