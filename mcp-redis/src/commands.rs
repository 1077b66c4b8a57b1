//! Sends commands in order, on a connection that is made again whenever it fails.

use std::time::Instant;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Pipeline, Value};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::{QUEUE, TIMEOUT};

/// Dropping `reply` reports a failure.
pub struct Job {
    pub commands: Pipeline,
    pub reply: oneshot::Sender<Value>,
}

/// Returns when the backend is dropped.
pub async fn serve(client: &Client, mut jobs: mpsc::Receiver<Job>) {
    let mut retry_at = Instant::now();
    while let Some(first) = jobs.recv().await {
        // Commands that queued up behind a failed attempt fail at once, not one timeout each.
        if Instant::now() < retry_at {
            continue;
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        match client.get_multiplexed_async_connection_with_config(&config).await {
            Ok(connection) => use_until_broken(connection, first, &mut jobs).await,
            Err(error) => {
                tracing::warn!(target: "mcpfn", %error, "cannot connect to Redis");
                retry_at = Instant::now() + TIMEOUT / 4;
            }
        }
    }
}

async fn use_until_broken(
    connection: MultiplexedConnection,
    first: Job,
    jobs: &mut mpsc::Receiver<Job>,
) {
    // Tasks on this one thread start in the order that they are spawned.
    let mut sent = JoinSet::new();
    sent.spawn(send(connection.clone(), first));
    loop {
        tokio::select! {
            biased;
            Some(outcome) = sent.join_next() => if !matches!(outcome, Ok(true)) { break },
            job = jobs.recv(), if sent.len() < QUEUE => match job {
                Some(job) => drop(sent.spawn(send(connection.clone(), job))),
                None => break,
            },
        }
    }
    sent.join_all().await;
}

async fn send(mut connection: MultiplexedConnection, job: Job) -> bool {
    let outcome = job.commands.query_async(&mut connection).await;
    let value =
        outcome.map_err(|error| tracing::warn!(target: "mcpfn", %error, "a Redis command failed"));
    value.map(|value| job.reply.send(value)).is_ok()
}
