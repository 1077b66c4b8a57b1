//! Makes the page's calls, reads and gets, and records how each goes.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use mcpfn_client::{Call, Client, Error, Reply, WatchRequest, Watched};
use mcpfn_wire::json::{excerpt, shorten};
use mcpfn_wire::shared::lock;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::connection::Inspector;
use crate::journal::{Journal, Topic};
use crate::util::{Result, random_id};

const MOST_RUNNING: usize = 64;
/// The bytes in all the requests that are running, which the journal cannot let go of.
const MOST_HELD: usize = 32 << 20;
const LONGEST_MESSAGE: usize = 1000;
const MOST_EVENTS: usize = 20;
const LARGEST_EVENT: usize = 32 << 10;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Request {
    verb: Verb,
    /// A name, or a URI.
    target: String,
    /// JSON text, so that each number is sent as it was typed.
    arguments: String,
    /// The item under which the page shows it.
    item: String,
    #[serde(default)]
    is_from_app: bool,
    #[serde(default)]
    is_reread: bool,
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
    running: Mutex<HashMap<String, Running>>,
    started: AtomicU64,
}

struct Running {
    size: usize,
    /// Dropping this cancels the run.
    _wanted: oneshot::Sender<()>,
}

impl Runs {
    /// Gives the run's key in the journal.
    pub(crate) fn start(
        self: &Arc<Self>,
        inspector: Arc<Inspector>,
        request: Request,
    ) -> Result<String> {
        let arguments = RawValue::from_string(request.arguments.clone())?;
        let (id, (wanted, cancelled)) = (random_id(), oneshot::channel());
        let size = request.target.len() + request.arguments.len() + request.item.len();
        let mut running = lock(&self.running);
        if running.len() >= MOST_RUNNING
            || running.values().map(|one| one.size).sum::<usize>() + size > MOST_HELD
        {
            let limit = format!(
                "{MOST_RUNNING} requests at a time, with {} MiB of arguments",
                MOST_HELD >> 20
            );
            return Err(format!("The inspector runs at most {limit}. Cancel one.").into());
        }
        running.insert(id.clone(), Running { size, _wanted: wanted });
        let record = Arc::new(Record {
            journal: inspector.journal.clone(),
            topic: if request.is_reread { Topic::Reread } else { Topic::Run },
            id: id.clone(),
            fields: Mutex::new(json!({})),
        });
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let order = self.started.fetch_add(1, Ordering::Relaxed);
        record.set(json!({"request": request, "state": "running", "order": order, "time": time, "connection": inspector.connections()}));
        let runs = self.clone();
        tokio::spawn(async move {
            let start = Instant::now();
            let mut ending = match inspector.client() {
                Ok(client) => {
                    // A run may be waiting for the developer's answer, and not for the server.
                    let outcome = tokio::select! {
                        biased;
                        outcome = perform(&client, &request, &arguments, &record, cancelled) => outcome,
                        why = client.closed() => Err(why),
                    };
                    ending(outcome.inspect_err(|error| inspector.notice(&client, error)))
                }
                Err(why) => {
                    json!({"state": "error", "error": {"message": why.to_string(), "code": null, "data": null}})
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

async fn perform(
    client: &Client,
    request: &Request,
    arguments: &RawValue,
    record: &Arc<Record>,
    cancelled: oneshot::Receiver<()>,
) -> Result<Option<Reply>, Error> {
    let call = match request.verb {
        Verb::Call => client.call(&request.target, arguments),
        Verb::Read => client.read(&request.target),
        Verb::Prompt => client.prompt(&request.target, arguments),
        Verb::Watch => {
            return tokio::select! {
                outcome = watch(client.watch(&request.target, arguments), record) => outcome,
                _ = cancelled => Ok(None),
            };
        }
    };
    follow(call, record.clone(), cancelled).await
}

fn ending(outcome: Result<Option<Reply>, Error>) -> Value {
    match outcome {
        Ok(Some(reply)) => {
            let state = if reply.is_error() { "error" } else { "done" };
            json!({"state": state, "result": reply.json(), "size": reply.json().len()})
        }
        Ok(None) => json!({"state": "cancelled"}),
        Err(error) => {
            json!({"state": "error", "error": {"message": error.to_string(), "code": error.code(), "data": error.data()}})
        }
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
        let message = progress.message.as_deref().map(|text| shorten(text, LONGEST_MESSAGE));
        watched.report(json!({"done": progress.done, "total": progress.total, "message": message}));
    });
    let task = tokio::select! {
        task = call.start() => task?,
        _ = &mut cancelled => return Ok(None),
    };
    if let Some(id) = task.id() {
        record.set(json!({"task": shorten(id, LONGEST_MESSAGE)}));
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
        record.report(json!({"events": events}));
        let event = match watch.next().await? {
            Watched::Event(event) if json!(event).to_string().len() <= LARGEST_EVENT => {
                json!(event)
            }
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
    topic: Topic,
    id: String,
    fields: Mutex<Value>,
}

impl Record {
    fn set(&self, changes: Value) {
        let mut fields = lock(&self.fields);
        if let (Value::Object(fields), Value::Object(changes)) = (&mut *fields, changes) {
            fields.extend(changes);
        }
        self.journal.put(self.topic, &self.id, fields.clone());
    }

    fn report(&self, progress: Value) {
        self.journal.put(Topic::Progress, &self.id, progress);
    }
}
