//! Keeps the newest build running, and the older ones for as long as a client needs them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use mcpfn_wire::shared::lock;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::cargo::Project;
use crate::message::Message;
use crate::server::{Ending, Server, Transport};
use crate::sources::{Snapshot, Sources, Stamp, stamp};
use crate::stderr::say;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// A client may never come back for a task or a question, so only so many old builds wait for that.
const MOST_OLD_BUILDS: usize = 4;
const MOST_TICKETS: usize = 10_000;

/// The server, or a text for the model that says why there is none.
pub(crate) type Outcome = Result<Arc<Server>, String>;

/// The last good build. Holding this does not keep it running.
#[derive(Clone, Default)]
pub(crate) struct Current {
    pub server: Weak<Server>,
    /// It is the same when the same program is started again.
    pub program: Option<Stamp>,
}

pub(crate) struct Builds {
    pub name: String,
    pub current: watch::Receiver<Current>,
    asks: mpsc::Sender<oneshot::Sender<Outcome>>,
    tickets: Mutex<VecDeque<(String, Arc<Server>)>>,
}

impl Builds {
    /// The task ends after `stop`, once every process has.
    pub(crate) fn start(
        project: Project,
        transport: Transport,
        stop: CancellationToken,
    ) -> (Arc<Builds>, JoinHandle<()>) {
        let ((asks, asked), (published, current)) =
            (mpsc::channel(64), watch::channel(Current::default()));
        let builds = Builds { name: project.name(), current, asks, tickets: Mutex::default() };
        let mut keeper = Keeper {
            project,
            transport,
            stop: stop.clone(),
            published,
            server: None,
            endings: Vec::new(),
        };
        let keeping = async move {
            stop.run_until_cancelled(keeper.run(asked)).await;
            keeper.server = None;
            for ending in keeper.endings {
                ending.wait().await;
            }
        };
        (Arc::new(builds), tokio::spawn(keeping))
    }

    /// The build of the sources as they are now. It waits for that.
    pub(crate) async fn newest(&self) -> Outcome {
        let (ask, outcome) = oneshot::channel();
        let _ = self.asks.send(ask).await;
        outcome.await.unwrap_or_else(|_| Err("`mcpfn dev` is stopping.".to_owned()))
    }

    pub(crate) fn last_good(&self) -> Option<Arc<Server>> {
        self.current.borrow().server.upgrade().filter(|server| !server.ending.has_come())
    }

    /// The build that has the task or the call which `request` goes on with.
    pub(crate) fn begun_by(&self, request: &Message) -> Option<Arc<Server>> {
        let ticket = request.params.ticket()?;
        lock(&self.tickets).iter().find(|(one, _)| one == ticket).map(|(_, server)| server.clone())
    }

    /// Keeps `server` while a client may come back to it after this response.
    pub(crate) fn note(&self, server: &Arc<Server>, request: &Message, response: &Message) {
        // Only before 2026-07-28 is a task's result fetched apart from its status.
        let is_ended = ["completed", "failed", "cancelled"]
            .iter()
            .any(|status| response.result.status == *status)
            && !request.params.meta.version.is_null();
        let goes_on =
            !is_ended && request.method.starts_with("tasks/") && request.method != "tasks/result";
        let mut tickets = lock(&self.tickets);
        if let Some(used) = request.params.ticket().filter(|_| !goes_on) {
            tickets.retain(|(one, _)| one != used);
        }
        let given = response.result.ticket().filter(|_| !request.method.starts_with("tasks/"));
        let Some(given) = given else { return };
        tickets.push_back((given.to_owned(), server.clone()));
        let builds = |tickets: &VecDeque<(_, Arc<Server>)>| {
            let mut all = Vec::from_iter(tickets.iter().map(|(_, server)| Arc::as_ptr(server)));
            all.sort();
            all.dedup();
            all.len()
        };
        while tickets.len() > MOST_TICKETS || builds(&tickets) > MOST_OLD_BUILDS + 1 {
            tickets.pop_front();
        }
    }
}

struct Keeper {
    project: Project,
    transport: Transport,
    stop: CancellationToken,
    published: watch::Sender<Current>,
    server: Option<Arc<Server>>,
    endings: Vec<Ending>,
}

async fn snapshot(sources: &Sources) -> Snapshot {
    let sources = sources.clone();
    spawn_blocking(move || sources.snapshot()).await.unwrap_or_default()
}

impl Keeper {
    async fn run(&mut self, mut asked: mpsc::Receiver<oneshot::Sender<Outcome>>) {
        let mut sources = self.project.sources();
        let (mut built, mut built_at) = (Snapshot::default(), SystemTime::UNIX_EPOCH);
        let (mut program, mut waiting) = (Err(String::new()), Vec::new());
        loop {
            // Whoever has asked by now saved their files before this look at them.
            waiting.retain(|ask: &oneshot::Sender<_>| !ask.is_closed());
            waiting.extend(std::iter::from_fn(|| asked.try_recv().ok()));
            let (time, mut seen) = (SystemTime::now(), snapshot(&sources).await);
            if seen != built {
                seen.touch_restored(&built, built_at);
                program = self.project.build(&mut sources).await;
                let after = snapshot(&sources).await;
                (built, built_at) =
                    (if after.is_unchanged_since(&seen, time) { after } else { seen }, time);
                continue;
            }
            let is_new =
                program.as_ref().is_ok_and(|path| stamp(path) != self.published.borrow().program);
            if is_new || !waiting.is_empty() {
                let outcome = match &program {
                    Ok(path) => self.running(path).await,
                    Err(why) => Err(why.clone()),
                };
                waiting.drain(..).for_each(|ask| drop(ask.send(outcome.clone())));
            }
            match timeout(LOOK_INTERVAL, asked.recv()).await {
                Ok(None) => return,
                Ok(ask) => waiting.extend(ask),
                Err(_) => {}
            }
        }
    }

    async fn running(&mut self, path: &std::path::Path) -> Outcome {
        let (program, before) = (stamp(path), self.published.borrow().clone());
        // After `cargo clean`, the process that we have is still right.
        let is_same = program.is_none() || program == before.program;
        if let Some(server) =
            self.server.clone().filter(|server| is_same && !server.ending.has_come())
        {
            return Ok(server);
        }
        // One that has no work gives up its files and ports before the next asks for them.
        let ending = self.server.take().map(|old| old.ending.clone());
        if let Some(ending) = ending.filter(|_| before.server.upgrade().is_none()) {
            ending.wait().await;
        }
        let starting = Server::start(
            path,
            &self.project.arguments,
            self.transport.clone(),
            self.stop.child_token(),
        );
        let outcome = starting.await.map(Arc::new);
        self.server = outcome.clone().ok();
        self.endings.retain(|ending| !ending.has_come());
        self.endings.extend(self.server.iter().map(|server| server.ending.clone()));
        let server = self.server.as_ref().map(Arc::downgrade).unwrap_or_default();
        self.published.send_replace(Current { server, program });
        if outcome.is_ok() && !is_same {
            say("The new build is being served.");
        }
        outcome
    }
}
