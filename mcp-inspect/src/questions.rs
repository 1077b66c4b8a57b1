//! Puts the server's questions to the page, and waits for the developer's answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mcpfn_client::{ClientBuilder, Declined};
use mcpfn_wire::shared::lock;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::journal::{Journal, Topic};
use crate::util::random_id;

pub(crate) struct Questions {
    journal: Arc<Journal>,
    open: Mutex<HashMap<String, oneshot::Sender<Value>>>,
}

impl Questions {
    pub(crate) fn new(journal: Arc<Journal>) -> Questions {
        Questions { journal, open: Mutex::default() }
    }

    pub(crate) fn answer_for(self: &Arc<Self>, builder: ClientBuilder) -> ClientBuilder {
        let questions = self.clone();
        builder.on_question(move |method, params| {
            let (questions, kind) = (questions.clone(), method.split('/').next().unwrap_or(method));
            async move { questions.ask(kind, params).await.ok_or(Declined.into()) }
        })
    }

    async fn ask(&self, kind: &str, params: Value) -> Option<Value> {
        let question = Open { questions: self, id: random_id() };
        let (sender, answer) = oneshot::channel();
        lock(&self.open).insert(question.id.clone(), sender);
        self.journal.put(Topic::Question, &question.id, json!({"kind": kind, "params": params}));
        let answer = answer.await.ok().filter(Value::is_object)?;
        if kind == "roots" {
            self.journal.put(Topic::Roots, "", answer.clone());
        }
        Some(answer)
    }

    /// `result` is what the server is sent, or null to refuse.
    pub(crate) fn answer(&self, id: &str, result: Value) {
        if let Some(asker) = lock(&self.open).remove(id) {
            let _ = asker.send(result);
        }
    }
}

/// Takes a question off the page, whether it was answered or withdrawn.
struct Open<'a> {
    questions: &'a Questions,
    id: String,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        lock(&self.questions.open).remove(&self.id);
        self.questions.journal.put(Topic::Question, &self.id, Value::Null);
    }
}
