//! The calls that had to wait, by the session or task that can interrupt them.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use serde_json::Value;

use crate::base::lock;
use crate::session::control::Controlled;

type Call = Arc<dyn Controlled>;

/// Clones share the one table.
#[derive(Clone, Default)]
pub(crate) struct RunningCalls {
    by_owner: Arc<Mutex<HashMap<Arc<str>, Owned>>>,
}

struct Owned {
    /// The key again, so that one lookup gives both.
    owner: Arc<str>,
    calls: Vec<Call>,
}

/// Keeps a call in the table until it is dropped.
pub(crate) struct Registration {
    table: RunningCalls,
    owner: Arc<str>,
    /// Where the call lies. The table keeps it there.
    address: usize,
}

fn address_of(call: &Call) -> usize {
    Arc::as_ptr(call).addr()
}

impl RunningCalls {
    /// `owner` is the id of a session or of a task.
    pub(crate) fn register(&self, owner: &str, call: Call) -> Registration {
        let (table, address) = (self.clone(), address_of(&call));
        let mut by_owner = lock(&self.by_owner);
        if let Some(Owned { owner, calls }) = by_owner.get_mut(owner) {
            calls.push(call);
            return Registration { table, owner: owner.clone(), address };
        }
        let (owner, mut calls) = (Arc::<str>::from(owner), Vec::with_capacity(8));
        calls.push(call);
        by_owner.insert(owner.clone(), Owned { owner: owner.clone(), calls });
        Registration { table, owner, address }
    }

    pub(crate) fn owners(&self) -> Vec<String> {
        lock(&self.by_owner).keys().map(|owner| owner.to_string()).collect()
    }

    fn owned_by(&self, owner: &str) -> Vec<Call> {
        lock(&self.by_owner).get(owner).map(|owned| owned.calls.clone()).unwrap_or_default()
    }

    pub(crate) fn cancel_all(&self, session: &str) {
        for call in self.owned_by(session) {
            call.control().cancel();
        }
    }

    /// Returns whether a request with this id is running here.
    pub(crate) fn cancel(&self, session: &str, request_id: &str) -> bool {
        let mut named = self.owned_by(session);
        named.retain(|call| call.has_id(request_id));
        for call in &named {
            call.control().cancel();
        }
        !named.is_empty()
    }

    /// Returns whether the question was waiting here.
    pub(crate) fn answer(
        &self,
        session: &str,
        question: &str,
        answer: &Result<Value, String>,
    ) -> bool {
        for call in self.owned_by(session) {
            if call.control().conversation().answer(question, answer) {
                return true;
            }
        }
        false
    }

    /// The call that asked the URL question with this id, if it is still running here.
    pub(crate) fn asker_of(&self, session: &str, elicitation_id: &str) -> Option<Call> {
        self.owned_by(session).into_iter().find(|call| {
            let conversation = call.control().conversation();
            conversation.elicitation_ids.values().any(|id| id == elicitation_id)
        })
    }

    /// Fails the questions that a session's client can no longer answer.
    pub(crate) fn abandon_questions(&self, session: &str) {
        for call in self.owned_by(session).iter().filter(|call| call.asks_on_session()) {
            call.control().conversation().end();
        }
    }

    /// Has a task's runner look at its record, if it runs here.
    pub(crate) fn wake_task(&self, task: &str) {
        for call in self.owned_by(task) {
            call.control().request_attention();
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut by_owner = lock(&self.table.by_owner);
        let Some(Owned { calls, .. }) = by_owner.get_mut(&self.owner) else { return };
        let index = calls.iter().position(|call| address_of(call) == self.address);
        let call = index.map(|index| calls.swap_remove(index));
        if calls.is_empty() {
            by_owner.remove(&self.owner);
        }
        // This may be the last hold on the call, whose end must not run under the lock.
        drop(by_owner);
        drop(call);
    }
}
