//! The one thread that touches the file. Jobs that wait together share a transaction, and none is
//! answered before that has been committed.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use mcpfn_store::backend::{Inbox, Outcome, StoreError};
use rusqlite::{Connection, Error, Result};
use tokio::sync::oneshot;

use crate::events::{self, Listener};
use crate::failure::unavailable;
use crate::records::Sweeper;

const QUEUE: usize = 16_384;
const MOST_IN_TRANSACTION: usize = 256;
/// A job that has waited this long is refused, so that a locked file does not cost each its own wait.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const EVENT_INTERVAL: Duration = Duration::from_millis(25);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// One sweep looks at this many records. There is also one for every half as many writes, so sweeping
/// keeps ahead of any load.
const SWEPT: u32 = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// Sends a job's result, unless the transaction's own outcome undoes it.
type Answer = Box<dyn FnOnce(Result<(), StoreError>) + Send>;
/// Also gives whether it succeeded.
type Work = Box<dyn FnOnce(Result<&Connection, StoreError>) -> (bool, Answer) + Send>;

struct Job {
    access: Access,
    queued: Instant,
    work: Work,
}

pub(crate) struct Worker(SyncSender<Job>);

fn overloaded() -> StoreError {
    StoreError::unavailable(
        "The server's SQLite file has more work than it can do. Try again shortly.",
    )
}

impl Worker {
    /// The thread ends when this is dropped.
    pub(crate) fn start(
        database: Connection,
        server: &str,
        inbox: Inbox,
    ) -> Result<Worker, StoreError> {
        let (jobs, waiting) = mpsc::sync_channel(QUEUE);
        let listener = Listener::start(&database, server, inbox).map_err(StoreError::setup)?;
        let thread = std::thread::Builder::new().name("mcpfn-sqlite".to_owned());
        thread.spawn(move || serve(&database, &waiting, listener)).map_err(StoreError::setup)?;
        Ok(Worker(jobs))
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Outcome<T> {
        let (reply, outcome) = oneshot::channel();
        let work: Work = Box::new(|database| {
            let result =
                database.and_then(|database| work(database).map_err(|error| unavailable(&error)));
            let has_succeeded = result.is_ok();
            (
                has_succeeded,
                Box::new(|committed| {
                    drop(reply.send(result.and_then(|value| committed.map(|()| value))))
                }),
            )
        });
        // A job that is not queued is dropped, and its reply with it.
        let _ = self.0.try_send(Job { access, queued: Instant::now(), work });
        Box::pin(async { outcome.await.unwrap_or_else(|_| Err(overloaded())) })
    }
}

fn serve(database: &Connection, waiting: &Receiver<Job>, mut listener: Listener) {
    let mut sweeper = Sweeper::default();
    let (mut heard, mut swept, mut writes) = (Instant::now(), Instant::now(), 0);
    loop {
        match waiting.recv_timeout(EVENT_INTERVAL) {
            Ok(first) => {
                let more = waiting.try_iter().take(MOST_IN_TRANSACTION - 1);
                let mut jobs = Vec::from_iter([first].into_iter().chain(more));
                jobs.retain(|job| job.queued.elapsed() < LONGEST_WAIT);
                writes += jobs.iter().filter(|job| job.access == Access::Write).count() as u32;
                run_together(database, jobs);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if heard.elapsed() >= EVENT_INTERVAL {
            heard = Instant::now();
            let _ = listener.hear(database).inspect_err(|error| drop(unavailable(error)));
        }
        if swept.elapsed() >= SWEEP_INTERVAL || writes >= SWEPT / 2 {
            (swept, writes) = (Instant::now(), 0);
            let _ = sweep(database, &mut sweeper).inspect_err(|error| drop(unavailable(error)));
        }
    }
}

fn execute(database: &Connection, sql: &str) -> Result<()> {
    database.prepare_cached(sql)?.execute([]).map(drop)
}

/// Reads join a transaction for writing, but go on by themselves if there is none to be had.
fn run_together(database: &Connection, jobs: Vec<Job>) {
    let mut jobs = jobs.into_iter().peekable();
    while let Some(access) = jobs.peek().map(|job| job.access) {
        let begin = if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" };
        let begun = execute(database, begin).map_err(|error| unavailable(&error));
        let (mut answers, mut outcome) = (Vec::new(), Ok(()));
        while let Some(job) =
            jobs.next_if(|job| job.access == access || (access == Access::Write && begun.is_ok()))
        {
            // The first needs no savepoint, as its failure ends the transaction.
            let is_first = answers.is_empty();
            let marked = begun.clone().and_then(|()| match is_first {
                true => Ok(()),
                false => execute(database, "SAVEPOINT job").map_err(|error| unavailable(&error)),
            });
            let (has_succeeded, answer) = (job.work)(marked.map(|()| database));
            answers.push(answer);
            if begun.is_err() || (is_first && has_succeeded) {
                continue;
            }
            let undone = if has_succeeded { Ok(()) } else { execute(database, "ROLLBACK TO job") };
            // A full disk may have undone the whole transaction, and then this fails too.
            if is_first || undone.and_then(|()| execute(database, "RELEASE job")).is_err() {
                outcome = Err(StoreError::unavailable(
                    "The server's SQLite file could not be written. Try again shortly.",
                ));
                break;
            }
        }
        let outcome = begun
            .and(outcome)
            .and_then(|()| execute(database, "COMMIT").map_err(|error| unavailable(&error)));
        roll_back(database);
        answers.into_iter().for_each(|answer| answer(outcome.clone()));
    }
}

fn roll_back(database: &Connection) {
    if !database.is_autocommit() {
        let _ = execute(database, "ROLLBACK");
    }
}

fn sweep(database: &Connection, sweeper: &mut Sweeper) -> Result<(), Error> {
    let (expired, first_event) =
        (sweeper.look(database, SWEPT)?, events::oldest_to_keep(database)?);
    if expired.is_empty() && first_event.is_none() {
        return Ok(());
    }
    let outcome = execute(database, "BEGIN IMMEDIATE").and_then(|()| {
        expired.iter().try_for_each(|name| Sweeper::remove(database, name))?;
        first_event.map_or(Ok(()), |id| events::remove_before(database, id))?;
        execute(database, "COMMIT")
    });
    roll_back(database);
    outcome
}
