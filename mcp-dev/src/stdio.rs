//! Serves one client on this process's stdin and stdout.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hyper::HeaderMap;
use mcpfn_wire::lines::{Line, Lines};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::builds::Builds;
use crate::cargo::Project;
use crate::message::{LARGEST_MESSAGE, Message, Outbox, Reply, channel};
use crate::server::Transport;
use crate::session::Session;
use crate::stand_in;

const MOST_REQUESTS: usize = 1024;
/// How long requests have, once the input has closed.
const LAST_REQUESTS_WAIT: Duration = Duration::from_secs(5);

/// Serves until the input closes, the output breaks, or a signal comes. Every process has ended by then.
pub async fn serve_stdio(project: Project) -> std::io::Result<()> {
    let stop = mcpfn_stdio::shutdown_signal()?;
    let ((client, mut replies), stopping) = (channel(), CancellationToken::new());
    let (builds, keeping) =
        Builds::start(project, Transport::Stdio(client.clone()), stopping.clone());
    let session = Session::new(builds);
    let has_read_all = CancellationToken::new();
    let writing = async {
        let mut stdout = tokio::io::stdout();
        loop {
            let reply = tokio::select! {
                biased;
                reply = replies.recv() => reply?,
                () = has_read_all.cancelled() => return Some(()),
            };
            let Reply::Message(message) = reply else { continue };
            stdout.write_all((message.text + "\n").as_bytes()).await.ok()?;
            stdout.flush().await.ok()?;
        }
    };
    let reading = async {
        read(&session, &client).await;
        has_read_all.cancel();
        std::future::pending::<()>().await
    };
    tokio::select! {
        _ = writing => {}
        () = reading => {}
        _ = session.follow(None, HeaderMap::new(), &client) => {}
        () = stop => {}
    }
    stopping.cancel();
    Ok(keeping.await?)
}

async fn read(session: &Arc<Session>, client: &Outbox) {
    let (mut stdin, mut lines, mut chunk) =
        (tokio::io::stdin(), Lines::new(LARGEST_MESSAGE), vec![0; 64 << 10]);
    let (mut requests, mut streams) = (JoinSet::new(), JoinSet::new());
    let mut by_id = HashMap::<String, AbortHandle>::new();
    loop {
        let count = stdin.read(&mut chunk).await.unwrap_or_default();
        if count == 0 {
            lines.end_line()
        } else {
            lines.feed(&chunk[..count])
        }
        while let Some(line) = lines.ready.pop_front() {
            while requests.try_join_next().or_else(|| streams.try_join_next()).is_some() {}
            by_id.retain(|_, task| !task.is_finished());
            let message = match line {
                Line::Whole(line) => Message::parse(&line),
                Line::TooLong { .. } => {
                    let why = format!(
                        "`mcpfn dev` passes on no message of more than {LARGEST_MESSAGE} bytes."
                    );
                    let _ = client.send(stand_in::failure(&json!({}).into(), &why).into()).await;
                    continue;
                }
            };
            if message.method == "notifications/cancelled" {
                by_id.remove(&message.params.request_id.to_string()).inspect(|task| task.abort());
            } else if message.method == "initialize"
                || !message.is_request() && !message.is_unread()
            {
                // What follows must come after it.
                session.serve(message, HeaderMap::new(), client).await;
            } else if requests.len() + streams.len() >= MOST_REQUESTS {
                let why =
                    format!("`mcpfn dev` holds no more than {MOST_REQUESTS} requests at a time.");
                let _ = client.send(stand_in::failure(&message, &why).into()).await;
            } else {
                let is_stream =
                    ["subscriptions/listen", "events/stream"].contains(&&*message.method);
                let (id, session, client) =
                    (message.id.to_string(), session.clone(), client.clone());
                let serving =
                    async move { session.serve(message, HeaderMap::new(), &client).await };
                by_id.insert(
                    id,
                    if is_stream { &mut streams } else { &mut requests }.spawn(serving),
                );
            }
        }
        if count == 0 {
            let _ = timeout(LAST_REQUESTS_WAIT, async {
                while requests.join_next().await.is_some() {}
            })
            .await;
            return;
        }
    }
}
