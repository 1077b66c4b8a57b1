//! Gets one question answered: from an earlier round, by a request, or by pausing.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::Question;
use super::error::{AskError, Problem};
use super::step::is_inside_step;
use crate::Ctx;
use crate::wire::reply::{RpcError, notification};

/// A request that the client has been sent. Giving up on it tells the client to close its dialog.
struct Sent<'a> {
    outbox: &'a mpsc::Sender<String>,
    id: &'a Value,
    is_open: bool,
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        if self.is_open {
            let _ = self
                .outbox
                .try_send(notification("notifications/cancelled", json!({"requestId": self.id})));
        }
    }
}

impl Ctx {
    /// Fails unless the client has declared `capability`.
    pub(super) fn need(
        &self,
        key: &str,
        has: bool,
        what: &'static str,
        capability: Value,
    ) -> Result<(), AskError> {
        // A request goes out on a stream, and its answer comes back on a session.
        let can_exchange = self.0.link.outbox.is_some() && self.0.link.session.is_some();
        if has && (self.0.revision.is_stateless() || can_exchange) {
            return Ok(());
        }
        let error = AskError::new(key, Problem::Unsupported(what));
        if self.0.revision.is_stateless() {
            self.0.conversation().missing_capability =
                Some(RpcError::missing_capability(error.to_string(), capability));
        }
        Err(error)
    }

    pub(super) async fn question(
        &self,
        key: &str,
        method: &str,
        params: Value,
    ) -> Result<Value, AskError> {
        static SENT: AtomicU64 = AtomicU64::new(0);
        let (request, fail) = (&self.0, |problem| AskError::new(key, problem));
        if is_inside_step() {
            return Err(fail(Problem::InsideStep));
        }
        let outbox = request.link.outbox.as_ref().filter(|_| !request.revision.is_stateless());
        let id = match outbox {
            Some(_) => format!(
                "{}-{}",
                request.server.0.shared.replica,
                SENT.fetch_add(1, Ordering::Relaxed)
            ),
            None => key.to_owned(),
        };
        let message = outbox.map(|outbox| {
            (outbox, json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
        });
        let (reply, answer) = oneshot::channel();
        {
            let (mut conversation, question) =
                (request.conversation(), json!({"method": method, "params": params}));
            conversation.claim(key)?;
            if let Some(known) = conversation.carried.recall(key, &question).map_err(fail)? {
                return Ok(known);
            } else if conversation.ended || request.is_over() {
                return Err(fail(Problem::Ended));
            }
            conversation.pending.push(Question { id, request: question, reply });
        }
        request.attention.notify_one();
        let exchange = async {
            let Some((outbox, message)) = message else { return answer.await.ok() };
            outbox.send(message.to_string()).await.ok()?;
            let mut sent = Sent { outbox, id: &message["id"], is_open: true };
            // With the stream gone no result can be delivered, and the call's slot is needed.
            let answer = tokio::select! {
                answer = answer => answer.ok(),
                () = outbox.closed() => None,
            };
            sent.is_open = false;
            answer
        };
        let outcome = tokio::time::timeout(request.server.limits().answer_timeout, exchange).await;
        outcome
            .map_err(|_| fail(Problem::TimedOut))?
            .ok_or_else(|| fail(Problem::Ended))?
            .map_err(|why| fail(Problem::Refused(why)))
    }
}
