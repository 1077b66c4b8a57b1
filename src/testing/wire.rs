//! The test client's end of an in-memory pipe: lines of JSON, as over stdio.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mcpfn_core::{Server, lock};
use mcpfn_stdio::Peer;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::JoinSet;

use super::reply::{Failure, Question};

pub type Answerer = Arc<dyn Fn(&Question) -> Value + Send + Sync>;
pub type Observer = Arc<dyn Fn(&Value) + Send + Sync>;

pub struct Wire {
    outgoing: mpsc::UnboundedSender<Value>,
    pub inbox: Arc<Inbox>,
    _tasks: JoinSet<Option<()>>,
}

#[derive(Default)]
pub struct Inbox {
    pub state: Mutex<State>,
    pub arrived: Notify,
}

#[derive(Default)]
pub struct State {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Value>>,
    has_ended: bool,
    pub notifications: Vec<Value>,
    pub answerer: Option<Answerer>,
    pub observer: Option<Observer>,
}

impl Wire {
    pub fn open(server: &Server, peer: Peer) -> Wire {
        let (to_server, input) = tokio::io::duplex(1 << 16);
        let (output, from_server) = tokio::io::duplex(1 << 16);
        let (outgoing, queued) = mpsc::unbounded_channel();
        let inbox = Arc::new(Inbox::default());
        let server = server.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async { mcpfn_stdio::serve_as(server, peer, input, output).await.ok() });
        tasks.spawn(write_messages(queued, to_server));
        tasks.spawn(read_messages(from_server, inbox.clone(), outgoing.clone()));
        Wire { outgoing, inbox, _tasks: tasks }
    }

    pub fn notify(&self, method: &str, params: Value) {
        let _ = self.outgoing.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// Sends a request, with its id as its progress token. Dropping the result cancels it.
    pub fn start(&self, method: &str, mut params: Value) -> Pending {
        let (reply, response) = oneshot::channel();
        let mut state = lock(&self.inbox.state);
        state.last_id += 1;
        let id = state.last_id;
        if !state.has_ended {
            state.waiting.insert(id, reply);
        }
        params["_meta"]["progressToken"] = id.into();
        let _ = self
            .outgoing
            .send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        Pending { id, response, outgoing: Some(self.outgoing.clone()) }
    }
}

/// Runs until the client or the server has gone.
async fn write_messages(
    mut queued: mpsc::UnboundedReceiver<Value>,
    mut to_server: DuplexStream,
) -> Option<()> {
    loop {
        let line = format!("{}\n", queued.recv().await?);
        to_server.write_all(line.as_bytes()).await.ok()?;
    }
}

/// Runs until the client or the server has gone.
async fn read_messages(
    from_server: DuplexStream,
    inbox: Arc<Inbox>,
    replies: mpsc::UnboundedSender<Value>,
) -> Option<()> {
    let mut lines = BufReader::new(from_server).lines();
    // A panic in the test's own answerer ends this task; its requests must not hang.
    let _guard = FailWaitingOnDrop(inbox.clone());
    loop {
        let line = lines.next_line().await.ok()??;
        if let Some(reply) = inbox.receive(line.parse().ok()?) {
            replies.send(reply).ok()?;
        }
    }
}

struct FailWaitingOnDrop(Arc<Inbox>);

impl Drop for FailWaitingOnDrop {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.has_ended = true;
        state.waiting.clear();
    }
}

impl Inbox {
    pub fn answer(&self, question: &Value) -> Value {
        let answerer = lock(&self.state).answerer.clone();
        answerer.map_or_else(
            || json!({"action": "cancel"}),
            |answerer| answerer(&Question(question.clone())),
        )
    }

    /// Files a message from the server, and returns the reply that it calls for.
    fn receive(&self, message: Value) -> Option<Value> {
        let observer = lock(&self.state).observer.clone();
        if let Some(observer) = observer {
            observer(&message);
        }
        match (message.get("method"), message.get("id")) {
            (Some(_), Some(id)) => {
                return Some(json!({"jsonrpc": "2.0", "id": id, "result": self.answer(&message)}));
            }
            (Some(_), None) => lock(&self.state).notifications.push(message),
            (None, id) => {
                let mut state = lock(&self.state);
                // An error with no id is about a message that could not be read: the latest.
                let id = id.and_then(Value::as_u64).unwrap_or(state.last_id);
                let _ = state.waiting.remove(&id)?.send(message);
            }
        }
        self.arrived.notify_waiters();
        None
    }
}

/// A request that has been sent.
pub struct Pending {
    pub id: u64,
    response: oneshot::Receiver<Value>,
    /// Where to send its cancellation; `None` once the response has come.
    outgoing: Option<mpsc::UnboundedSender<Value>>,
}

impl Pending {
    pub async fn result(&mut self) -> Result<Value, Failure> {
        let mut response =
            (&mut self.response).await.map_err(|_| Failure::local("The connection has ended."))?;
        self.outgoing = None;
        match response.get("error") {
            Some(error) => Err(Failure::of(error)),
            None => Ok(response["result"].take()),
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(outgoing) = &self.outgoing {
            let _ = outgoing.send(json!({
                "jsonrpc": "2.0",
                "method": "notifications/cancelled",
                "params": {"requestId": self.id},
            }));
        }
    }
}
