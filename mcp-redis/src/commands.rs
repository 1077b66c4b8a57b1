//! Sends commands in order, on a connection that is made again whenever it fails.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use mcpfn_wire::throttle::Throttle;
use redis::{ErrorKind, Pipeline, Value, pipe};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::connection::{Connection, Destination, is_full, report};
use crate::limits::{QUEUE, TIMEOUT};
use crate::nodes::Nodes;

/// A connection that was quiet this long may have been closed meanwhile, so it is tried first. A
/// command that fails cannot be sent again: it may have taken effect.
const QUIET: Duration = Duration::from_millis(500);

pub(crate) enum Failure {
    /// Redis is there, but has no memory left for a write.
    Full,
    /// The commands were sent, and may have run.
    Unanswered,
}

/// Dropping `reply` reports that Redis could not be reached.
pub(crate) struct Job {
    pub commands: Pipeline,
    pub to: Destination,
    pub reply: oneshot::Sender<Result<Value, Failure>>,
}

/// Returns when the backend is dropped.
pub(crate) async fn serve(nodes: &Nodes, mut jobs: mpsc::Receiver<Job>) {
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
        match Connection::open(nodes).await {
            Ok((connection, node)) => {
                let replaced = nodes.replaced(node.as_ref());
                unsent = use_until_broken(connection, first, &mut jobs, replaced).await;
            }
            Err(error) => {
                static FAILURES: Throttle = Throttle::new();
                report(&FAILURES, "cannot connect to Redis", &error);
                retry_at = Instant::now() + TIMEOUT / 4;
            }
        }
    }
}

/// Returns the job that found the connection dead, if that job was not sent.
async fn use_until_broken(
    mut connection: Connection,
    first: Job,
    jobs: &mut mpsc::Receiver<Job>,
    replaced: impl Future<Output = ()>,
) -> Option<Job> {
    let mut replaced = std::pin::pin!(replaced);
    // Tasks on this one thread start in the order that they are spawned.
    let mut sent = JoinSet::new();
    let mut used_at = Instant::now();
    let mut turns = Turns::default();
    sent.spawn(turns.send(connection.clone(), first));
    let unsent = loop {
        let job = tokio::select! {
            biased;
            Some(outcome) = sent.join_next() => if matches!(outcome, Ok(true)) { continue } else { break None },
            () = &mut replaced => None,
            job = jobs.recv(), if sent.len() < QUEUE => job,
        };
        let Some(job) = job else { break None };
        if used_at.elapsed() > QUIET && connection.run(pipe().ping().clone(), None).await.is_err() {
            break Some(job);
        }
        sent.spawn(turns.send(connection.clone(), job));
        used_at = Instant::now();
    };
    sent.join_all().await;
    unsent
}

/// A Cluster's client may send commands in any order, so there each waits for the one before it with
/// the same destination. This has a signal from the latest job for each.
#[derive(Default)]
struct Turns(HashMap<Destination, oneshot::Receiver<()>>);

impl Turns {
    fn send(&mut self, connection: Connection, job: Job) -> impl Future<Output = bool> + use<> {
        let (finish, finished) = oneshot::channel();
        let is_cluster = matches!(connection, Connection::Cluster(_));
        let earlier = if is_cluster { self.0.insert(job.to, finished) } else { None };
        async move {
            // Jobs behind one that failed fail at once, not one timeout each.
            if let Some(earlier) = earlier
                && earlier.await.is_err()
            {
                return false;
            }
            let is_good = send(connection, job).await;
            if is_good {
                let _ = finish.send(());
            }
            is_good
        }
    }
}

/// Returns whether the connection is still good.
async fn send(mut connection: Connection, job: Job) -> bool {
    let route = match job.to {
        Destination::Key(_) => None,
        Destination::Node(route) => Some(route),
    };
    match connection.run(job.commands, route).await {
        Ok(value) => {
            let _ = job.reply.send(Ok(value));
            true
        }
        Err(error) => {
            static FAILURES: Throttle = Throttle::new();
            report(&FAILURES, "a Redis command failed", &error);
            if is_full(&error) {
                let _ = job.reply.send(Err(Failure::Full));
            } else if !matches!(error.kind(), ErrorKind::Server(_)) {
                let _ = job.reply.send(Err(Failure::Unanswered));
            }
            is_full(&error)
        }
    }
}
