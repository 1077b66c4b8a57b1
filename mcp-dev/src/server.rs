//! One build, running. It is stopped once nothing holds it.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use hyper::{HeaderMap, Method, Request, Uri};
use mcpfn_client::relay::Group;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::message::{Message, Outbox, Reply, channel};
use crate::over_http;
use crate::over_pipes::Pipes;
use crate::stderr::{self, say};

const LONGEST_START: Duration = Duration::from_secs(120);

/// How the clients are served, and so how each build is.
#[derive(Clone)]
pub(crate) enum Transport {
    /// With the one client's output.
    Stdio(Outbox),
    Http,
}

enum Link {
    Pipes(Pipes),
    Http(SocketAddr),
}

pub(crate) struct Server {
    link: Link,
    pub ending: Ending,
    _stop: DropGuard,
}

/// Says how a process ended, once it has.
#[derive(Clone)]
pub(crate) struct Ending(watch::Receiver<Option<String>>);

impl Ending {
    pub(crate) fn has_come(&self) -> bool {
        self.0.borrow().is_some()
    }

    pub(crate) async fn wait(mut self) -> String {
        self.0
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|text| text.clone())
            .unwrap_or_default()
    }
}

impl Server {
    /// It returns once the server answers. `stop` ends the process early.
    pub(crate) async fn start(
        program: &Path,
        arguments: &[String],
        transport: Transport,
        stop: CancellationToken,
    ) -> Result<Server, String> {
        let failure = |error| format!("The server could not be started: {error}.");
        let mut command = Command::new(program);
        // Windows does not let cargo replace a program that is running.
        let copy = cfg!(windows).then(tempfile::tempdir).transpose().map_err(failure)?;
        if let Some(folder) = &copy {
            let path = folder.path().join(program.file_name().unwrap_or_default());
            std::fs::copy(program, &path).map_err(failure)?;
            command = Command::new(path);
        }
        command.args(arguments).env("MCPFN_SHOW_ERRORS", "1").stderr(Stdio::piped());
        match transport {
            Transport::Stdio(_) => command.stdin(Stdio::piped()).stdout(Stdio::piped()),
            Transport::Http => command.args(["--http", "127.0.0.1:0"]).stdin(Stdio::null()),
        };
        let mut group = Group::start(command).map_err(failure)?;
        let pipes = match (transport, group.child.stdin().take(), group.child.stdout().take()) {
            (Transport::Stdio(client), Some(stdin), Some(stdout)) => {
                Some(Pipes::new(stdin, stdout, client))
            }
            _ => None,
        };
        let ((found, address), (ended, ending)) = (oneshot::channel(), watch::channel(None));
        let (guard, ending) = (stop.clone().drop_guard(), Ending(ending));
        tokio::spawn(async move {
            let text = supervise(group, found, stop).await;
            drop(copy);
            ended.send_replace(Some(text));
        });
        let answering = async {
            let Some(pipes) = pipes else { return address.await.ok().map(Link::Http) };
            let (replies, mut reply) = channel();
            pipes
                .send(
                    json!({"jsonrpc": "2.0", "id": "mcpfn-dev", "method": "ping"}).into(),
                    replies,
                )
                .await;
            reply.recv().await.map(|_| Link::Pipes(pipes))
        };
        match timeout(LONGEST_START, answering).await {
            Ok(Some(link)) => Ok(Server { link, ending, _stop: guard }),
            Ok(None) => Err(ending.wait().await),
            Err(_) => {
                Err(format!("The server did not answer within {LONGEST_START:?} of its start."))
            }
        }
    }

    pub(crate) fn address(&self) -> Option<SocketAddr> {
        match self.link {
            Link::Http(address) => Some(address),
            Link::Pipes(_) => None,
        }
    }

    /// With no message, it opens an HTTP session's stream. Dropping the replies gives the request up.
    pub(crate) fn send(
        &self,
        message: Option<Message>,
        headers: HeaderMap,
    ) -> mpsc::Receiver<Reply> {
        let (replies, receiver) = channel();
        match (&self.link, message) {
            (Link::Pipes(pipes), message) => {
                drop(message.map(|message| tokio::spawn(pipes.send(message, replies))))
            }
            (&Link::Http(address), message) => {
                let method = if message.is_some() { Method::POST } else { Method::GET };
                let mut request = Request::new(message.unwrap_or_default().text.into());
                (*request.method_mut(), *request.headers_mut()) = (method, headers);
                *request.uri_mut() = Uri::from_static("/mcp");
                tokio::spawn(async move {
                    tokio::select! {
                        _ = over_http::exchange(address, request, &replies) => {}
                        () = replies.closed() => {}
                    }
                });
            }
        }
        receiver
    }
}

/// Runs until the process has ended, and says how it did.
async fn supervise(
    mut group: Group,
    found: oneshot::Sender<SocketAddr>,
    stop: CancellationToken,
) -> String {
    let (stream, mut found, mut last_words) =
        (group.child.stderr().take(), Some(found), String::new());
    // That address is ours to know. The developer has been told another.
    let shows = |line: &str| {
        let address = line
            .split_once(" is listening on http://")
            .and_then(|(_, url)| url.split('/').next()?.parse().ok());
        address.and_then(|address| found.take()?.send(address).ok()).is_none()
    };
    let ending = async {
        if stop.run_until_cancelled(group.wait()).await.is_none() {
            group.terminate();
        }
        group.stop().await
    };
    let (status, ()) = tokio::join!(ending, stderr::copy(stream, &mut last_words, shows));
    let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    if !stop.is_cancelled() {
        say(&format!("The server has ended ({status}). The next request starts it again."));
    }
    format!("The server has ended ({status}). The end of its stderr:\n\n{}", last_words.trim())
}
