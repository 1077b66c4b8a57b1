//! Sends commands in order, on a connection that is made again whenever it fails.

use std::time::{Duration, Instant};

use mcpfn_core::Throttle;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Pipeline, Value, cmd};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::limits::{QUEUE, TIMEOUT};

/// A connection that was quiet this long may have been closed meanwhile, so it is tried first. A
/// command that fails cannot be sent again: it may have taken effect.
const QUIET: Duration = Duration::from_millis(500);

/// Redis is there, but has no memory left for a write.
pub struct Full;

/// Dropping `reply` reports that Redis could not be reached.
pub struct Job {
    pub commands: Pipeline,
    pub reply: oneshot::Sender<Result<Value, Full>>,
}

/// Returns when the backend is dropped.
pub async fn serve(client: &Client, mut jobs: mpsc::Receiver<Job>) {
    let mut retry_at = Instant::now();
    let mut unsent = None;
    loop {
        let Some(first) = (if unsent.is_some() { unsent.take() } else { jobs.recv().await }) else {
            return;
        };
        // Commands that queued up behind a failed attempt fail at once, not one timeout each.
        if Instant::now() < retry_at {
            continue;
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        match client.get_multiplexed_async_connection_with_config(&config).await {
            Ok(connection) => unsent = use_until_broken(connection, first, &mut jobs).await,
            Err(error) => {
                static FAILURES: Throttle = Throttle::new();
                if let Some(count) = FAILURES.pass() {
                    tracing::warn!(target: "mcpfn", %error, count, "cannot connect to Redis");
                }
                retry_at = Instant::now() + TIMEOUT / 4;
            }
        }
    }
}

/// Returns the job that found the connection dead, if that job was not sent.
async fn use_until_broken(
    mut connection: MultiplexedConnection,
    first: Job,
    jobs: &mut mpsc::Receiver<Job>,
) -> Option<Job> {
    // Tasks on this one thread start in the order that they are spawned.
    let mut sent = JoinSet::new();
    let mut used_at = Instant::now();
    sent.spawn(send(connection.clone(), first));
    let unsent = loop {
        let job = tokio::select! {
            biased;
            Some(outcome) = sent.join_next() => if matches!(outcome, Ok(true)) { continue } else { break None },
            job = jobs.recv(), if sent.len() < QUEUE => job,
        };
        let Some(job) = job else { break None };
        if used_at.elapsed() > QUIET
            && cmd("PING").query_async::<()>(&mut connection).await.is_err()
        {
            break Some(job);
        }
        sent.spawn(send(connection.clone(), job));
        used_at = Instant::now();
    };
    sent.join_all().await;
    unsent
}

/// Returns whether the connection is still good.
async fn send(mut connection: MultiplexedConnection, job: Job) -> bool {
    match job.commands.query_async(&mut connection).await {
        Ok(value) => {
            let _ = job.reply.send(Ok(value));
            true
        }
        Err(error) => {
            static FAILURES: Throttle = Throttle::new();
            if let Some(count) = FAILURES.pass() {
                tracing::warn!(target: "mcpfn", %error, count, "a Redis command failed");
            }
            // Transactions and scripts each wrap this error in one of their own.
            let is_full = error.to_string().contains("'maxmemory'");
            if is_full {
                let _ = job.reply.send(Err(Full));
            }
            is_full
        }
    }
}
