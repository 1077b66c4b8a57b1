//! Counts each user's calls, and reports them to the tracker in batches.

use std::collections::BTreeMap;
use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::{Call, Server, sleep, spawn};
use tokio::sync::Mutex;

use super::api::Api;

#[derive(Default)]
pub struct Usage {
    /// The calls that are not yet reported, by subject.
    calls: Mutex<BTreeMap<String, u64>>,
    /// It is held while a report is sent, so that the last flush waits for one under way.
    sending: Mutex<()>,
}

impl Usage {
    async fn add(&self, subject: String, calls: u64) {
        *self.calls.lock().await.entry(subject).or_default() += calls;
    }
}

pub async fn count(call: Call) -> Result<Output> {
    let usage = call.ctx().server().state::<Usage>()?;
    if let Some(caller) = call.caller() {
        usage.add(caller.subject().to_owned(), 1).await;
    }
    call.run().await
}

pub async fn flush_every_minute(server: Server) -> Result<()> {
    spawn(async move {
        loop {
            sleep(Duration::from_secs(60)).await;
            if let Err(error) = flush(server.clone()).await {
                tracing::warn!(%error, "usage is kept for the next report");
            }
        }
    });
    Ok(())
}

/// Reports what has been counted. If that fails, the counts are kept.
pub async fn flush(server: Server) -> Result<()> {
    let api = server.state::<Api>()?;
    let usage = server.state::<Usage>()?;
    let _sending = usage.sending.lock().await;
    let batch = std::mem::take(&mut *usage.calls.lock().await);
    if batch.is_empty() {
        return Ok(());
    }
    if let Err(error) = api.service().post::<Value>(&["usage"], &batch).await {
        for (subject, calls) in batch {
            usage.add(subject, calls).await;
        }
        return Err(error);
    }
    Ok(())
}
