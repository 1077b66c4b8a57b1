//! `requestState`: what a stateless client carries from one round of a call to the next. It is
//! sealed as it stands, so its fields are part of format 1.

use std::collections::HashMap;

use mcpfn_schema::conform::canonical;
use mcpfn_wire::weight::Prices;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::session::ask_error::Problem;
use crate::store::seal::digest;

/// How often a question may come out differently before that counts as the handler's fault.
const MAX_CHANGES: u8 = 2;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RequestState {
    /// In seconds since 1970.
    pub expires: u64,
    pub round: usize,
    questions: HashMap<String, Asked>,
    /// Each step's output, as JSON text.
    pub steps: HashMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Asked {
    /// Binds the answer to what was asked. An answer that came with no state has none.
    digest: Option<String>,
    answer: Option<Value>,
    changes: u8,
}

impl RequestState {
    /// Its questions and their answers, as a resumable task stores them.
    pub(crate) fn questions_to_json(&self) -> String {
        serde_json::to_string(&self.questions).unwrap_or_default()
    }

    pub(crate) fn with_questions(json: &str) -> RequestState {
        RequestState {
            questions: serde_json::from_str(json).unwrap_or_default(),
            ..RequestState::default()
        }
    }

    pub(crate) fn unanswered(self) -> Vec<String> {
        self.questions
            .into_iter()
            .filter(|(_, asked)| asked.answer.is_none())
            .map(|(key, _)| key)
            .collect()
    }

    /// Takes an answer on trust, for whatever question has this key.
    pub(crate) fn answer_in_advance(&mut self, key: String, answer: Value) {
        self.questions.insert(key, Asked { answer: Some(answer), ..Asked::default() });
    }

    /// Takes the answer to a question that was asked, unless that has one already.
    pub(crate) fn answer(&mut self, key: &str, answer: Value) {
        if let Some(asked) = self.questions.get_mut(key) {
            asked.answer.get_or_insert(answer);
        }
    }

    /// Whether the user has agreed to something.
    pub(crate) fn has_agreement(&self) -> bool {
        let mut answers = self.questions.values().filter_map(|asked| asked.answer.as_ref());
        answers.any(|answer| answer["action"] == "accept")
    }

    /// What its answers take in memory, beyond their text.
    pub(crate) fn weight(&self) -> usize {
        let answers = self.questions.values().filter_map(|asked| asked.answer.as_ref());
        answers.map(|answer| Prices::TREE.of(&answer.to_string())).sum()
    }

    /// Drops the answers that came in advance, for questions that were never asked.
    pub(crate) fn forget_unasked(&mut self) {
        self.questions.retain(|_, asked| asked.digest.is_some());
    }

    /// The answer to this very question, if there is one. Otherwise notes that it is being asked.
    pub(crate) fn recall(&mut self, key: &str, question: &Value) -> Result<Option<Value>, Problem> {
        let asked = self.questions.entry(key.to_owned()).or_default();
        let digest = digest(&canonical(&question.to_string()));
        if asked.digest.as_ref().is_some_and(|earlier| *earlier != digest) {
            asked.answer = None;
            asked.changes += 1;
        }
        asked.digest = Some(digest);
        if asked.changes > MAX_CHANGES { Err(Problem::Changing) } else { Ok(asked.answer.clone()) }
    }
}
