//! A request that is under way upstream, and may stop to ask a question.
//!
//! An old upstream asks in the middle of a call, and holds the call open. A stateless client is
//! instead sent the question as a result, and comes back in a new request. Between the two, the
//! call is parked here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_client::relay::{Forwarded, Relay};
use mcpfn_core::catalog::{Relayed, ReplyMeter, random_id};
use mcpfn_core::{Ctx, Error, LogLevel, Result};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::shared::{BoxFuture, lock};
use serde_json::Value;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::pool::InUse;

/// For each upstream.
const MOST_PARKED: usize = 1024;
const MOST_PARKED_FOR_ONE: usize = MOST_PARKED / 4;
/// The questions of one call that may wait their turn.
const MOST_WAITING: usize = 16;

pub(crate) struct Question {
    pub method: String,
    pub params: String,
    answer: oneshot::Sender<String>,
}

/// Takes what an upstream says during a call to whichever request is serving that call.
struct CallRelay {
    owner: Option<String>,
    /// See `Ctx::holder_subject`.
    caller: Option<String>,
    ctx: Mutex<Option<Ctx>>,
    /// Not a channel, which takes more to make than most calls do to pass on. `None` once the call is dropped.
    questions: Mutex<Option<Vec<Question>>>,
    has_questions: Notify,
    meter: Mutex<ReplyMeter>,
}

impl Relay for CallRelay {
    fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    fn count(&self, size: usize) -> Result<(), RpcError> {
        lock(&self.meter).count(size)
    }

    fn notify(&self, method: &str, params: &str) {
        let Some(ctx) = lock(&self.ctx).clone() else { return };
        let Ok(mut params @ Value::Object(_)) = params.parse() else { return };
        match method {
            "notifications/progress" => {
                let message = params["message"].as_str().unwrap_or_default();
                ctx.progress_with(
                    params["progress"].as_f64().unwrap_or(f64::NAN),
                    params["total"].as_f64(),
                    message,
                );
            }
            "notifications/message" => {
                let level =
                    serde_json::from_value(params["level"].take()).unwrap_or(LogLevel::Info);
                if ctx.log_level().is_some_and(|least| level >= least) {
                    params["level"] = serde_json::json!(level);
                    ctx.notify(method, params);
                }
            }
            _ => ctx.notify(method, params),
        }
    }

    fn ask(&self, method: &str, params: &str) -> BoxFuture<Option<String>> {
        let (answer, answered) = oneshot::channel();
        let mut questions = lock(&self.questions);
        if let Some(waiting) = questions.as_mut().filter(|waiting| waiting.len() < MOST_WAITING) {
            waiting.push(Question { method: method.to_owned(), params: params.to_owned(), answer });
            self.has_questions.notify_one();
        }
        Box::pin(async { answered.await.ok() })
    }
}

/// Dropping it cancels the request.
pub(crate) struct UpstreamCall {
    relay: Arc<CallRelay>,
    outcome: BoxFuture<mcpfn_client::Result<Forwarded>>,
    open_questions: Vec<oneshot::Sender<String>>,
    _connection: InUse,
}

impl Drop for UpstreamCall {
    fn drop(&mut self) {
        // The relay may be held for longer, and the upstream must hear that no answer is coming.
        lock(&self.relay.questions).take();
    }
}

pub(crate) enum Stop {
    Ended(mcpfn_client::Result<Forwarded>),
    /// The method and parameters of each question.
    Asked(Vec<(String, String)>),
}

impl UpstreamCall {
    pub(crate) fn start(
        ctx: &Ctx,
        connection: &InUse,
        send: impl FnOnce(Arc<dyn Relay>) -> BoxFuture<mcpfn_client::Result<Forwarded>>,
    ) -> UpstreamCall {
        let caller = ctx.holder_subject();
        let of_session = ctx.session_id().map(|id| ["session ", id].concat());
        let owner =
            of_session.or_else(|| caller.as_ref().map(|subject| ["caller ", subject].concat()));
        let relay = Arc::new(CallRelay {
            caller,
            owner,
            ctx: Mutex::new(Some(ctx.clone())),
            questions: Mutex::new(Some(Vec::new())),
            has_questions: Notify::new(),
            meter: Mutex::new(ctx.reply_meter()),
        });
        let outcome = send(relay.clone());
        UpstreamCall { outcome, relay, open_questions: Vec::new(), _connection: connection.clone() }
    }

    pub(crate) async fn next(&mut self) -> Stop {
        loop {
            tokio::select! {
                biased;
                outcome = &mut self.outcome => return Stop::Ended(outcome),
                () = self.relay.has_questions.notified() => {}
            }
            let mut asked = Vec::new();
            for question in lock(&self.relay.questions).iter_mut().flat_map(std::mem::take) {
                self.open_questions.push(question.answer);
                asked.push((question.method, question.params));
            }
            if !asked.is_empty() {
                return Stop::Asked(asked);
            }
        }
    }

    /// Waits for the end, which may come while a question is still open.
    pub(crate) async fn ended(&mut self) -> mcpfn_client::Result<Forwarded> {
        (&mut self.outcome).await
    }

    /// `None` tells the upstream that there is no answer.
    pub(crate) fn answer(&mut self, answers: Vec<Option<String>>) {
        for (question, answer) in self.open_questions.drain(..).zip(answers) {
            if let Some(answer) = answer {
                let _ = question.send(answer);
            }
        }
    }
}

/// By random ids, which reach a client only inside its sealed `requestState`.
#[derive(Clone, Default)]
pub(crate) struct Parked(Arc<Mutex<HashMap<String, (UpstreamCall, DropGuard)>>>);

impl Parked {
    pub(crate) fn park(&self, call: UpstreamCall, longest: Duration) -> Result<String> {
        let mut all = lock(&self.0);
        if all.len() >= MOST_PARKED {
            return Err(Error::msg(format!(
                "{MOST_PARKED} calls are waiting for answers already. Try again shortly."
            )));
        }
        let caller = &call.relay.caller;
        let own = all.values().filter(|(other, _)| other.relay.caller == *caller);
        if caller.is_some() && own.count() >= MOST_PARKED_FOR_ONE {
            return Err(Error::msg(format!(
                "{MOST_PARKED_FOR_ONE} of your calls are waiting for answers already. Answer those first."
            )));
        }
        *lock(&call.relay.ctx) = None;
        let id = random_id();
        let claimed = CancellationToken::new();
        all.insert(id.clone(), (call, claimed.clone().drop_guard()));
        drop(all);
        let parked = self.clone();
        let expiring = id.clone();
        tokio::spawn(claimed.run_until_cancelled_owned(async move {
            tokio::time::sleep(longest).await;
            let expired = lock(&parked.0).remove(&expiring);
            drop(expired);
        }));
        Ok(id)
    }

    pub(crate) fn claim(&self, id: &str, ctx: &Ctx) -> Result<UpstreamCall> {
        let gone = || {
            Error::msg(
                "The upstream's call is no longer waiting on this replica. Start the call again.",
            )
        };
        let (call, _) = lock(&self.0).remove(id).ok_or_else(gone)?;
        *lock(&call.relay.ctx) = Some(ctx.clone());
        Ok(call)
    }
}
