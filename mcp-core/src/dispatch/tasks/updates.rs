//! `notifications/tasks`, for a client that listens for its tasks.

use std::collections::{BTreeSet, HashMap};

use mcpfn_wire::error::RpcError;
use serde_json::{Value, json};

use super::record::TaskView;
use crate::base::pool::Held;
use crate::model::request::Request;
use crate::session::outbox::{Outbox, Outgoing};
use crate::session::stream::SUBSCRIPTION_ID;
use crate::store::seal::digest;

/// What following one task takes in memory.
const ENTRY_SIZE: usize = 512;

/// The tasks that one stream follows.
pub(crate) struct Followed {
    pub ids: BTreeSet<String>,
    _held: Held,
}

impl Followed {
    /// Those of `asked` that are the caller's own.
    pub(crate) async fn among(request: &Request, asked: &[Value]) -> Result<Followed, RpcError> {
        request.server.limits().allow_subscriptions(asked.len())?;
        let mut ids = BTreeSet::new();
        for id in asked.iter().filter_map(Value::as_str) {
            match TaskView::current(request, id).await {
                Ok(_) => {
                    ids.insert(id.to_owned());
                }
                Err(error) if error.is_forbidden() || error.is_unavailable() => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok(Followed { _held: request.budget().keep(ids.len() * ENTRY_SIZE)?, ids })
    }

    /// Sends each task as it is now, and again whenever it changes. It never returns.
    pub(crate) async fn send_updates(
        &self,
        request: &Request,
        outbox: &Outbox,
        subscription: &Value,
    ) {
        let server = &request.server;
        let watch = server.bus().watchers.watch(self.ids.iter().cloned().collect());
        // For each task that has not ended, a digest of what was last sent.
        let mut sent: HashMap<_, _> =
            self.ids.iter().map(|id| (id.clone(), String::new())).collect();
        let mut changed = self.ids.clone();
        while !sent.is_empty() {
            for id in changed {
                let Some(last) = sent.get_mut(&id) else { continue };
                let Ok(task) = TaskView::current(request, &id).await else { continue };
                let text = notification(&task, subscription);
                let now = digest(&task.view.write(None));
                if *last != now
                    && let Ok(charge) = request.budget().charge_reply(text.len())
                {
                    *last = now;
                    let _ = outbox.send(Outgoing { text, charge }).await;
                    if !task.is_running() {
                        sent.remove(&id);
                    }
                }
            }
            // A replica that has died announces nothing.
            changed = watch.changed(server.limits().lease).await;
        }
        std::future::pending().await
    }
}

fn notification(task: &TaskView, subscription: &Value) -> String {
    let mut params = task.view.clone();
    params.other.insert("_meta".to_owned(), json!({SUBSCRIPTION_ID: subscription}));
    let params = params.write(task.result.as_deref());
    format!(r#"{{"jsonrpc":"2.0","method":"notifications/tasks","params":{params}}}"#)
}
