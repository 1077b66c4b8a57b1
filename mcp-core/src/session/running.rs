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
    by_owner: Arc<Mutex<HashMap<Arc<str>, Vec<Call>>>>,
}

/// Keeps a call in the table until it is dropped.
pub(crate) struct Registration {
    table: RunningCalls,
    owner: Arc<str>,
    call: Call,
}

impl RunningCalls {
    /// `owner` is the id of a session or of a task.
    pub(crate) fn register(&self, owner: &str, call: Call) -> Registration {
        let mut by_owner = lock(&self.by_owner);
        let owner =
            by_owner.get_key_value(owner).map_or_else(|| owner.into(), |(known, _)| known.clone());
        by_owner.entry(Arc::clone(&owner)).or_default().push(call.clone());
        Registration { table: self.clone(), owner, call }
    }

    pub(crate) fn owners(&self) -> Vec<String> {
        lock(&self.by_owner).keys().map(|owner| owner.to_string()).collect()
    }

    fn owned_by(&self, owner: &str) -> Vec<Call> {
        lock(&self.by_owner).get(owner).cloned().unwrap_or_default()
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
        let Some(calls) = by_owner.get_mut(&self.owner) else { return };
        if let Some(index) = calls.iter().position(|call| Arc::ptr_eq(call, &self.call)) {
            calls.swap_remove(index);
        }
        if calls.is_empty() {
            by_owner.remove(&self.owner);
        }
    }
}
