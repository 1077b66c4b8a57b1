//! Makes the page's calls, reads and gets, and records how each goes.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use mcpfn_client::{Call, Error, Reply, WatchRequest, Watched};
use mcpfn_wire::json::excerpt;
use mcpfn_wire::shared::lock;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::connection::Inspector;
use crate::journal::{Journal, Topic};
use crate::util::{Result, random_id};

const MOST_RUNNING: usize = 64;
const MOST_EVENTS: usize = 20;
const LARGEST_EVENT: usize = 32 << 10;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Request {
    verb: Verb,
    /// A name, or a URI.
    target: String,
    arguments: Value,
    /// The item under which the page shows it.
    item: String,
    #[serde(default)]
    is_from_app: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Call,
    Read,
    Prompt,
    Watch,
}

#[derive(Default)]
pub(crate) struct Runs {
    /// Dropping one of these cancels its run.
    running: Mutex<HashMap<String, oneshot::Sender<()>>>,
}

impl Runs {
    /// Gives the run's key in the journal.
    pub(crate) fn start(
        self: &Arc<Self>,
        inspector: Arc<Inspector>,
        request: Request,
    ) -> Result<String> {
        let client = inspector.client()?;
        if lock(&self.running).len() >= MOST_RUNNING {
            return Err(format!(
                "The inspector has {MOST_RUNNING} requests running, which is its limit. Cancel one."
            )
            .into());
        }
        let call = match request.verb {
            Verb::Call => Ok(client.call(&request.target, &request.arguments)),
            Verb::Read => Ok(client.read(&request.target)),
            Verb::Prompt => Ok(client.prompt(&request.target, &request.arguments)),
            Verb::Watch => Err(client.watch(&request.target, &request.arguments)),
        };
        let id = random_id();
        let record = Arc::new(Record {
            journal: inspector.journal.clone(),
            id: id.clone(),
            fields: Mutex::new(json!({})),
        });
        record.set(json!({"request": request, "state": "running"}));
        let (running, cancelled) = oneshot::channel();
        lock(&self.running).insert(id.clone(), running);
        let runs = self.clone();
        tokio::spawn(async move {
            let start = Instant::now();
            let outcome = match call {
                Ok(call) => follow(call, record.clone(), cancelled).await,
                Err(events) => tokio::select! {
                    outcome = watch(events, &record) => outcome,
                    _ = cancelled => Ok(None),
                },
            };
            let mut ending = match outcome {
                Ok(Some(reply)) if reply.is_error() => {
                    json!({"state": "error", "result": reply.json(), "size": reply.json().len()})
                }
                Ok(Some(reply)) => {
                    json!({"state": "done", "result": reply.json(), "size": reply.json().len()})
                }
                Ok(None) => json!({"state": "cancelled"}),
                Err(error) => {
                    inspector.notice(&client, &error);
                    json!({"state": "error", "error": {"message": error.to_string(), "code": error.code(), "data": error.data()}})
                }
            };
            ending["milliseconds"] = json!(start.elapsed().as_secs_f64() * 1000.0);
            record.set(ending);
            runs.cancel(&record.id);
        });
        Ok(id)
    }

    pub(crate) fn cancel(&self, id: &str) {
        lock(&self.running).remove(id);
    }
}

/// Gives `None` if it was cancelled.
async fn follow(
    call: Call,
    record: Arc<Record>,
    mut cancelled: oneshot::Receiver<()>,
) -> Result<Option<Reply>, Error> {
    let watched = record.clone();
    let call = call.on_progress(move |progress| {
        watched.set(json!({"progress": {"done": progress.done, "total": progress.total, "message": progress.message}}));
    });
    let task = tokio::select! {
        task = call.start() => task?,
        _ = &mut cancelled => return Ok(None),
    };
    if let Some(id) = task.id() {
        record.set(json!({"task": id}));
    }
    tokio::select! {
        biased;
        reply = task.wait() => reply.map(Some),
        _ = cancelled => task.cancel().await.map(|()| None),
    }
}

/// Keeps the latest events in the record, newest first.
async fn watch(request: WatchRequest, record: &Record) -> Result<Option<Reply>, Error> {
    let (mut watch, mut events) = (request.await?, VecDeque::new());
    loop {
        record.set(json!({"events": events}));
        let event = match watch.next().await? {
            Watched::Event(event) if event.data.to_string().len() <= LARGEST_EVENT => json!(event),
            Watched::Event(event) => {
                json!({"eventId": excerpt(&event.id), "data": "It is too large to show here."})
            }
            Watched::Gap => json!({"data": "Some events may have been missed here."}),
        };
        events.push_front(event);
        events.truncate(MOST_EVENTS);
    }
}

/// A run's entry in the journal.
struct Record {
    journal: Arc<Journal>,
    id: String,
    fields: Mutex<Value>,
}

impl Record {
    fn set(&self, changes: Value) {
        let mut fields = lock(&self.fields);
        if let (Value::Object(fields), Value::Object(changes)) = (&mut *fields, changes) {
            fields.extend(changes);
        }
        self.journal.put(Topic::Run, &self.id, fields.clone());
    }
}
