//! A resumable task's way into its record, which is shut once another replica has claimed the task.
//!
//! The record's `claim` field names the one run that may write. Every write is conditional on it, so
//! a replica that was only paused finds that it has lost the task before it has changed anything.

use std::time::Duration;

use mcpfn_store::backend::{Condition, Record, Table, Write};
use mcpfn_wire::error::RpcError;

use super::request_state::RequestState;
use crate::base::now;
use crate::store::Store;
use crate::store::seal::random_id;

pub(crate) const CLAIM: &str = "claim";
const QUESTIONS: &str = "questions";
const STEP: &str = "step:";
const RETRY: Duration = Duration::from_millis(250);

pub(crate) struct Journal {
    store: Store,
    task: String,
    /// Counted from 1970.
    expires: Duration,
    pub claim: String,
    /// An earlier run has been through the same middleware.
    pub is_resumed: bool,
}

impl Journal {
    pub(crate) fn new(store: Store, task: &str, expires: Duration, is_resumed: bool) -> Journal {
        Journal { store, task: task.to_owned(), expires, claim: random_id(), is_resumed }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.expires.saturating_sub(now())
    }

    /// Takes the claim from the run that is named. Returns whether that one still had it.
    pub(crate) async fn take_over(&self, earlier: Option<String>) -> Result<bool, RpcError> {
        let is_unchanged = Condition::Equals { field: CLAIM.to_owned(), value: earlier };
        self.store
            .write_if(
                Table::Tasks,
                &self.task,
                is_unchanged,
                self.setting(CLAIM, self.claim.clone()),
            )
            .await
    }

    /// Returns whether it was written, which is whether this run has the claim.
    pub(crate) async fn write(&self, write: Write) -> Result<bool, RpcError> {
        let is_ours =
            Condition::Equals { field: CLAIM.to_owned(), value: Some(self.claim.clone()) };
        self.store.write_if(Table::Tasks, &self.task, is_ours, write).await
    }

    pub(crate) async fn set(&self, field: &str, value: String) -> Result<bool, RpcError> {
        self.write(self.setting(field, value)).await
    }

    fn setting(&self, field: &str, value: String) -> Write {
        Write::Set { field: field.to_owned(), value, ttl: self.time_left() }
    }

    /// Returns once this run is known to have the claim.
    pub(crate) async fn confirm(&self) {
        self.insist(CLAIM, &self.claim).await;
    }

    /// Returns once a step's output is stored.
    pub(crate) async fn keep_step(&self, key: &str, output: &str) {
        self.insist(&format!("{STEP}{key}"), output).await;
    }

    /// The function waits here while the store is down. If the claim is lost, its runner drops it.
    async fn insist(&self, field: &str, value: &str) {
        while !matches!(self.set(field, value.to_owned()).await, Ok(true)) {
            tokio::time::sleep(RETRY).await;
        }
    }

    /// The fields that would bring `record` up to date with `state`.
    pub(crate) fn missing_from(record: &Record, state: &RequestState) -> Vec<(String, String)> {
        let steps = state.steps.iter().map(|(key, output)| (format!("{STEP}{key}"), output));
        let steps = steps
            .filter(|(field, _)| !record.contains_key(field))
            .map(|(field, output)| (field, output.clone()));
        let questions = Some(state.questions_to_json())
            .filter(|questions| record.get(QUESTIONS) != Some(questions));
        steps.chain(questions.map(|questions| (QUESTIONS.to_owned(), questions))).collect()
    }

    /// The keys of the questions that some run has asked, and that have no answer yet.
    pub(crate) fn unanswered_in(record: &Record) -> Vec<String> {
        record
            .get(QUESTIONS)
            .map_or(Vec::new(), |questions| RequestState::with_questions(questions).unanswered())
    }

    /// The steps and answers of the earlier runs.
    pub(crate) fn state_in(record: &Record) -> RequestState {
        let mut state =
            RequestState::with_questions(record.get(QUESTIONS).map_or("{}", String::as_str));
        let step = |(field, output): (&String, &String)| {
            Some((field.strip_prefix(STEP)?.to_owned(), output.clone()))
        };
        state.steps = record.iter().filter_map(step).collect();
        state
    }

    /// Whether a field is of no use once the task has ended.
    pub(crate) fn is_own_field(field: &str) -> bool {
        field == QUESTIONS || field.starts_with(STEP)
    }
}
