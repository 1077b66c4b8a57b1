//! Gets one question answered: from an earlier round, by a request, or by pausing.

use std::sync::atomic::{AtomicU64, Ordering};

use mcpfn_wire::error::RpcError;
use mcpfn_wire::notification::notification;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::step::is_inside_step;
use crate::model::request::Request;
use crate::session::ask_error::{AskError, Problem};
use crate::session::outbox::{Outbox, Outgoing};

/// The client's result, or the message of its error.
type Outcome = Result<Value, String>;

/// What a kind of question needs of the client.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Form,
    Url,
    Sampling,
    SamplingWithTools,
    Roots,
}

/// Fails unless the client can be asked this kind of question.
pub(super) fn require(request: &Request, key: &str, need: Need) -> Result<(), AskError> {
    let client = request.client();
    let (is_met, name, capability) = match need {
        Need::Form => (client.can_ask(), "elicitation", json!({"elicitation": {"form": {}}})),
        Need::Url => (client.can_ask_url(), "URL elicitation", json!({"elicitation": {"url": {}}})),
        Need::Sampling => (client.can_sample(), "sampling", json!({"sampling": {}})),
        Need::SamplingWithTools => {
            require(request, key, Need::Sampling)?;
            let is_met = client.capabilities()["sampling"]["tools"].is_object();
            (is_met, "sampling with tools", json!({"sampling": {"tools": {}}}))
        }
        Need::Roots => (client.has_roots(), "roots", json!({"roots": {}})),
    };
    let is_stateless = request.revision.is_stateless();
    // A request goes out on a stream, and its answer comes back on a session.
    let can_exchange = request.link.outbox.is_some() && request.link.session.is_some();
    if is_met && (is_stateless || can_exchange) {
        return Ok(());
    }
    let error = AskError::new(key, Problem::Unsupported(name));
    if is_stateless {
        let missing = RpcError::missing_capability(error.to_string(), capability);
        request.conversation().refusal = Some(missing);
    }
    Err(error)
}

/// Reserves a question's key, if a question may be asked here.
pub(super) fn claim(request: &Request, key: &str) -> Result<(), AskError> {
    if is_inside_step() {
        return Err(AskError::new(key, Problem::InsideStep));
    }
    request.conversation().claim(&request.full_key(key))
}

/// The client's result for `method`.
pub(super) async fn ask(
    request: &Request,
    key: &str,
    method: &str,
    params: Value,
) -> Result<Value, AskError> {
    let fail = |problem| AskError::new(key, problem);
    claim(request, key)?;
    let key = &*request.full_key(key);
    let outbox = request.link.outbox.as_ref().filter(|_| !request.revision.is_stateless());
    let id = if outbox.is_some() { next_request_id(request) } else { key.to_owned() };
    let question = json!({"method": method, "params": params});
    let answer = {
        let mut conversation = request.conversation();
        if let Some(known) = conversation.request_state.recall(key, &question).map_err(fail)? {
            return Ok(known);
        }
        if conversation.has_ended() || request.is_over() {
            return Err(fail(Problem::Ended));
        }
        conversation.ask(id.clone(), question)
    };
    request.control().request_attention();
    let answered = async {
        match outbox {
            Some(outbox) => {
                let message =
                    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
                exchange(request, outbox, message, answer).await
            }
            // Whatever drives the handler pauses it, or puts the question in its task.
            None => answer.await.ok(),
        }
    };
    match tokio::time::timeout(request.server.limits().answer_timeout, answered).await {
        Ok(Some(Ok(result))) => Ok(result),
        Ok(Some(Err(why))) => Err(fail(Problem::Refused(why))),
        Ok(None) => Err(fail(Problem::Ended)),
        Err(_) => Err(fail(Problem::TimedOut)),
    }
}

/// An id that no other request of any replica has.
fn next_request_id(request: &Request) -> String {
    static SENT: AtomicU64 = AtomicU64::new(0);
    format!("{}-{}", request.server.bus().replica_id, SENT.fetch_add(1, Ordering::Relaxed))
}

/// Sends a request to the client, and waits for its answer.
async fn exchange(
    request: &Request,
    outbox: &Outbox,
    message: Value,
    answer: oneshot::Receiver<Outcome>,
) -> Option<Outcome> {
    let text = message.to_string();
    match request.budget().charge_reply(text.len()) {
        Ok(charge) => outbox.send(Outgoing { text, charge }).await.ok()?,
        Err(no_room) => return Some(Err(no_room.message)),
    }
    let mut sent = Sent { outbox, id: &message["id"], is_open: true };
    // With the stream gone no result can be delivered, and the call's slot is needed.
    let answer = tokio::select! {
        answer = answer => answer.ok(),
        () = outbox.closed() => None,
    };
    sent.is_open = false;
    answer
}

/// A request that the client has been sent. Giving up on it tells the client to close its dialog.
struct Sent<'a> {
    outbox: &'a Outbox,
    id: &'a Value,
    is_open: bool,
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        if self.is_open {
            let params = json!({"requestId": self.id});
            let _ = self.outbox.try_send(notification("notifications/cancelled", params).into());
        }
    }
}
