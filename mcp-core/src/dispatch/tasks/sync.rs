//! Keeps a running task and its record in step.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_store::backend::{Record, Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::task::{Status, Task};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::record::{ENDING, TaskField, answers_in, is_answer_field, timestamp};
use super::resumption::{self, ATTEMPTS, CALL};
use crate::base::now;
use crate::model::drain::Draining;
use crate::model::item_info::ItemInfo;
use crate::model::request::Request;
use crate::session::journal::Journal;

/// The least time between two writes of a task's progress.
const MIN_WRITE_INTERVAL: Duration = Duration::from_millis(50);

/// A task that this replica is running.
pub(super) struct RunningTask {
    pub request: Arc<Request>,
    pub info: Arc<ItemInfo>,
    pub id: String,
    /// Counted from 1970.
    pub expires: Duration,
    /// What `tasks/get` gives.
    pub view: Task,
    /// Its subscribers have yet to hear of `view`.
    pub is_news: bool,
    pub resumable: Option<Resumable>,
}

/// What only a resumable task has.
pub(super) struct Resumable {
    pub journal: Arc<Journal>,
    /// The call, sealed.
    pub call: String,
    pub attempts: usize,
}

/// Why a task stops before its function has returned.
pub(super) enum Interruption {
    /// It was cancelled or given up for lost, or has expired.
    Ended,
    /// Another replica has claimed it.
    Claimed,
    /// The server is stopping, and another replica should go on with it.
    HandOver,
}

impl RunningTask {
    pub(super) async fn has_claim(&self) -> Result<bool, RpcError> {
        let Some(Resumable { journal, attempts, .. }) = &self.resumable else { return Ok(true) };
        journal.set(ATTEMPTS, attempts.to_string()).await
    }

    /// Changes its record. Returns whether it did, which is false once another replica has the task.
    pub(super) async fn write(&self, write: Write) -> Result<bool, RpcError> {
        match &self.resumable {
            Some(resumable) => resumable.journal.write(write).await,
            None => self.request.store().write(Table::Tasks, &self.id, write).await.map(|()| true),
        }
    }

    /// Writes all that another replica would need, unless some run has a claim in the record.
    pub(super) async fn save_journal(&self) -> Result<(), RpcError> {
        let Some(Resumable { journal, call, attempts }) = &self.resumable else { return Ok(()) };
        journal.take_over(None).await?;
        let mut fields =
            Journal::missing_from(&Record::new(), &self.request.conversation().request_state);
        // The call comes last, since it shows that the rest is there.
        fields
            .extend([(ATTEMPTS.to_owned(), attempts.to_string()), (CALL.to_owned(), call.clone())]);
        for (field, value) in fields {
            journal.set(&field, value).await?;
        }
        Ok(())
    }

    /// Writes the whole of it, so that it comes back even if the store lost it. Returns as `write` does.
    pub(super) async fn save(&mut self) -> Result<bool, RpcError> {
        let server = &self.request.server;
        let stored = TaskField {
            owner: self.request.subject().to_owned(),
            scopes: Some(self.info.scopes().to_vec()),
            expires: self.expires.as_millis() as u64,
            view: self.view.clone(),
        };
        if !self.has_claim().await? {
            return Ok(false);
        }
        let ttl = self.expires.saturating_sub(now());
        // The lease comes first, as any replica fails a task that it finds without one.
        if self.resumable.is_none() {
            let replica = server.bus().replica_id.clone();
            let lease = server.limits().lease;
            self.request.store().set(Table::Leases, &self.id, "replica", replica, lease).await?;
        }
        if !self.write(stored.write(ttl)).await? {
            return Ok(false);
        }
        if self.resumable.is_some() {
            resumption::beat(server, &self.id).await?;
        }
        if std::mem::take(&mut self.is_news) {
            server.bus().stored(&self.id);
        }
        Ok(true)
    }

    /// Reads its record, having put back whatever the store has lost of the journal.
    pub(super) async fn read(&self) -> Result<Record, RpcError> {
        let record = self.request.server.store().read(Table::Tasks, &self.id).await?;
        if !record.contains_key(CALL) && !record.contains_key(ENDING) {
            self.save_journal().await?;
        }
        Ok(record)
    }

    /// Brings the task and its record up to date, unless it should stop.
    async fn sync(&mut self) -> Result<Option<Interruption>, RpcError> {
        let record = self.read().await?;
        if record.contains_key(ENDING) {
            return Ok(Some(Interruption::Ended));
        }
        let answers = answers_in(&record);
        if !self.update_journal(&record, &answers).await? {
            return self.why_refused().await;
        }
        self.catch_up(answers);
        if !self.save().await? {
            return self.why_refused().await;
        }
        // The handler has these now, and the record no longer shows their questions.
        for field in record.into_keys().filter(|field| is_answer_field(field)) {
            self.write(Write::Unset { field }).await?;
        }
        Ok(None)
    }

    /// A write is also refused if the store has just lost the record, and then the task goes on.
    pub(super) async fn why_refused(&self) -> Result<Option<Interruption>, RpcError> {
        self.read().await?;
        Ok((!self.has_claim().await?).then_some(Interruption::Claimed))
    }

    /// A later run must find each question that was shown and each answer that was acted on, and also
    /// any step that the store lost in a failover.
    async fn update_journal(
        &self,
        record: &Record,
        answers: &[(&str, Value)],
    ) -> Result<bool, RpcError> {
        let Some(resumable) = &self.resumable else { return Ok(true) };
        let missing = {
            let state = &mut self.request.conversation().request_state;
            answers.iter().for_each(|(key, answer)| state.answer(key, answer.clone()));
            Journal::missing_from(record, state)
        };
        for (field, value) in missing {
            if !resumable.journal.set(&field, value).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Hands over the answers that have come, and shows the state that the handler is then in.
    fn catch_up(&mut self, answers: Vec<(&str, Value)>) {
        let mut conversation = self.request.conversation();
        for (key, answer) in answers {
            conversation.answer(key, &Ok(answer));
        }
        let questions = conversation.input_requests();
        let view = &mut self.view;
        if view.questions != questions || view.message != conversation.status {
            view.status =
                if questions.is_empty() { Status::Working } else { Status::InputRequired };
            view.questions = questions;
            view.message = conversation.status.clone();
            view.updated_at = timestamp();
            self.is_news = true;
        }
    }

    pub(super) async fn keep_in_sync(&mut self) -> Interruption {
        let request = self.request.clone();
        let server = &request.server;
        while now() < self.expires {
            let awaits_drain = self.resumable.is_some() && !server.is_draining();
            tokio::select! {
                _ = timeout(server.limits().heartbeat(), request.control().attention_requested()) => {}
                () = server.draining().cancelled(), if awaits_drain => {}
            }
            // While the store is down the work goes on.
            if let Ok(Some(interruption)) = self.sync().await {
                return interruption;
            }
            if self.resumable.is_some()
                && server.is_draining()
                && request.conversation().can_be_handed_over()
            {
                return Interruption::HandOver;
            }
            sleep(MIN_WRITE_INTERVAL).await;
        }
        Interruption::Ended
    }
}
