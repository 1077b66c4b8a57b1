//! Talks to a build over its stdin and stdout.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mcpfn_wire::shared::lock;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::mpsc;

use crate::message::{Message, Outbox};

/// Who waits for each request, by its id. It is `None` once the output has ended.
type Waiting = Arc<Mutex<Option<HashMap<String, Outbox>>>>;

/// The build's input closes when the last of these is dropped.
pub(crate) struct Pipes {
    input: mpsc::Sender<String>,
    waiting: Waiting,
}

impl Pipes {
    /// What belongs to no request goes straight to `client`.
    pub(crate) fn new(mut stdin: ChildStdin, stdout: ChildStdout, client: Outbox) -> Pipes {
        let (input, mut lines) = mpsc::channel::<String>(64);
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && stdin.write_all((line + "\n").as_bytes()).await.is_ok()
            {}
        });
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        tokio::spawn(read(stdout, waiting.clone(), client));
        Pipes { input, waiting }
    }

    /// If `replies` closes before the response, the request is cancelled.
    pub(crate) fn send(
        &self,
        message: Message,
        replies: Outbox,
    ) -> impl Future<Output = ()> + use<> {
        let (input, waiting) = (self.input.clone(), self.waiting.clone());
        async move {
            let (key, (own, mut from_server)) = (message.id.to_string(), crate::message::channel());
            if message.is_request() {
                lock(&waiting).as_mut().map(|waiting| waiting.insert(key.clone(), own));
            } else {
                drop(own);
            }
            let _ = input.send(message.text).await;
            // A stream must not keep an old build running.
            let weak = input.downgrade();
            drop(input);
            loop {
                let reply = tokio::select! {
                    biased;
                    reply = from_server.recv() => reply,
                    () = replies.closed() => break,
                };
                let Some(reply) = reply else { return };
                let _ = replies.send(reply).await;
            }
            lock(&waiting).as_mut().map(|waiting| waiting.remove(&key));
            if let Some(input) = weak.upgrade() {
                let params = json!({"requestId": message.id});
                let _ = input.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}).to_string()).await;
            }
        }
    }
}

async fn read(stdout: ChildStdout, waiting: Waiting, client: Outbox) {
    let mut lines = BufReader::new(stdout).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let message = Message::parse(&line);
        let stream = &message.params.meta.subscription;
        let receiver = match lock(&waiting).as_mut() {
            Some(waiting) if message.is_response() => waiting.remove(&message.id.to_string()),
            Some(waiting) if !stream.is_null() => waiting.get(&stream.to_string()).cloned(),
            _ => Some(client.clone()),
        };
        if let Some(receiver) = receiver {
            let _ = receiver.send(message.into()).await;
        }
    }
    lock(&waiting).take();
}
