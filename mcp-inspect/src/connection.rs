//! The one connection to the server, which every open page shares.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_client::{Client, ClientBuilder, Error, Traffic};
use mcpfn_wire::extension::{APPS, PAGE_MIME_TYPE};
use mcpfn_wire::log_level::LogLevel;
use mcpfn_wire::revision::{Revision, supported_dates};
use mcpfn_wire::shared::{BoxFuture, lock};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::catalog;
use crate::journal::{Journal, Topic};
use crate::liveness::{self, Probes};
use crate::questions::Questions;
use crate::util::Result;

/// The developer may have the server stopped in a debugger.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);
/// So many characters of a message or a log line are kept.
const LONGEST_LINE: usize = 100_000;

type Connect = dyn Fn(ClientBuilder) -> BoxFuture<Result<Client, Error>> + Send + Sync;

/// A server that a command line names. Nothing that the inspector's page sends can change it.
pub struct Target {
    connect: Box<Connect>,
    /// What stands before and after `call`, `read` or `prompt` in a shell command.
    shell_words: [String; 2],
}

impl Target {
    /// `connect` ends a client's builder with `connect` or `spawn`. The inspector shows each call as
    /// a shell command, with the two quoted `shell_words` on either side of `call`.
    pub fn new<F>(
        shell_words: [String; 2],
        connect: impl Fn(ClientBuilder) -> F + Send + Sync + 'static,
    ) -> Target
    where
        F: Future<Output = Result<Client, Error>> + Send + 'static,
    {
        Target { connect: Box::new(move |builder| Box::pin(connect(builder))), shell_words }
    }

    /// Starts or reaches the server.
    pub async fn connect(&self, builder: ClientBuilder) -> Result<Client, Error> {
        (self.connect)(builder).await
    }
}

pub(crate) struct Inspector {
    target: Target,
    pub journal: Arc<Journal>,
    pub questions: Arc<Questions>,
    client: Mutex<Option<Client>>,
    /// Ends the present connection with a reason, which is empty if another is to follow.
    ending: Mutex<watch::Sender<String>>,
    /// Is held from a server's start to its exit, so that two never run at once.
    turn: tokio::sync::Mutex<()>,
    subscriptions: Mutex<HashMap<String, AbortHandle>>,
    connections: AtomicU64,
}

impl Inspector {
    pub(crate) fn new(target: Target) -> Inspector {
        let journal = Arc::new(Journal::default());
        Inspector {
            target,
            questions: Arc::new(Questions::new(journal.clone())),
            journal,
            client: Mutex::default(),
            ending: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            subscriptions: Mutex::default(),
            connections: AtomicU64::new(0),
        }
    }

    pub(crate) fn client(&self) -> Result<Client> {
        lock(&self.client).clone().ok_or_else(|| "The server is not connected.".into())
    }

    /// How many have been asked for, which tells the present one from those before it.
    pub(crate) fn connections(&self) -> u64 {
        self.connections.load(Ordering::Relaxed)
    }

    /// Ends any connection, and makes a new one.
    pub(crate) fn connect(self: &Arc<Self>, revision: Option<Revision>) {
        let (ending, ended) = watch::channel(String::new());
        *lock(&self.ending) = ending;
        self.connections.fetch_add(1, Ordering::Relaxed);
        let inspector = self.clone();
        inspector.report(revision, json!({"state": "connecting"}));
        tokio::spawn(async move {
            let _turn = inspector.turn.lock().await;
            if let Some(why) = inspector.hold_connection(revision, ended).await {
                inspector.report(revision, json!({"state": "closed", "why": why}));
            }
        });
    }

    /// Waits until the server has been let go.
    pub(crate) async fn close(&self) {
        *lock(&self.ending) = watch::Sender::default();
        drop(self.turn.lock().await);
    }

    /// A request that has failed may show that the server has gone.
    pub(crate) fn notice(&self, client: &Client, error: &Error) {
        if liveness::shows_it_has_gone(error) && !client.is_closed() {
            lock(&self.ending).send_replace(error.to_string());
        }
    }

    /// Says why the connection ended, unless that was asked for.
    async fn hold_connection(
        &self,
        revision: Option<Revision>,
        mut ended: watch::Receiver<String>,
    ) -> Option<String> {
        let client = tokio::select! {
            biased;
            _ = ended.changed() => return None,
            outcome = self.target.connect(self.builder(revision)) => match outcome {
                Ok(client) => client,
                Err(error) => return Some(error.to_string()),
            }
        };
        *lock(&self.client) = Some(client.clone());
        let server = json!({
            "info": client.server_info(),
            "revision": client.revision().as_str(),
            "capabilities": client.capabilities(),
            "instructions": client.instructions(),
        });
        self.report(revision, json!({"state": "connected", "server": server}));
        let wanted = Vec::from_iter(lock(&self.subscriptions).keys().cloned());
        wanted.into_iter().for_each(|uri| drop(self.subscribe(uri)));
        let why = tokio::select! {
            biased;
            changed = ended.changed() => changed.ok().map(|()| ended.borrow().clone()),
            why = client.closed() => Some(why.to_string()),
            why = liveness::gone(&client) => Some(why.to_string()),
            never = catalog::follow(&client, &self.journal) => match never {},
        };
        *lock(&self.client) = None;
        client.close().await;
        why.filter(|_| ended.has_changed().is_ok())
    }

    fn report(&self, revision: Option<Revision>, mut status: Value) {
        status["wanted"] = json!(revision.map(Revision::as_str));
        status["connection"] = json!(self.connections());
        status["revisions"] = json!(supported_dates());
        status["command"] = json!(self.target.shell_words);
        self.journal.put(Topic::Status, "", status);
    }

    fn builder(&self, revision: Option<Revision>) -> ClientBuilder {
        let logs = self.journal.clone();
        let (wire, probes) = (self.journal.clone(), Probes::default());
        let apps = json!({APPS: {"mimeTypes": [PAGE_MIME_TYPE]}});
        let builder = Client::builder()
            .name("mcpfn-inspector", env!("CARGO_PKG_VERSION"))
            .capability("extensions", apps)
            .limits(|limits| {
                limits.max_cache_size = 0;
                limits.request_timeout = REQUEST_TIMEOUT;
            })
            .on_log(LogLevel::Debug, move |log| {
                let text = log.data.as_str().map_or_else(|| log.data.to_string(), String::from);
                logs.append(
                    Topic::Log,
                    json!({"level": log.level, "logger": log.logger, "text": start_of(&text)}),
                );
            })
            .on_traffic(move |traffic, text| match traffic {
                Traffic::Stderr => {
                    wire.append(Topic::Log, json!({"level": "stderr", "text": text.trim_end()}))
                }
                _ if probes.has(traffic, text) => {}
                _ => {
                    let is_sent = traffic == Traffic::Sent;
                    wire.append(
                        Topic::Message,
                        json!({"isSent": is_sent, "size": text.len(), "text": start_of(text)}),
                    );
                }
            });
        let builder = self.questions.answer_for(builder);
        revision.into_iter().fold(builder, ClientBuilder::revision)
    }

    /// Counts a resource's updates, until it is unsubscribed from. Each new connection starts it again.
    pub(crate) fn subscribe(&self, uri: String) -> Result<()> {
        let client = self.client()?;
        self.unsubscribe(&uri);
        let journal = self.journal.clone();
        let key = uri.clone();
        let following = tokio::spawn(async move {
            let follow = async {
                let mut changes = client.subscribe(&uri).await?;
                for updates in 0_u64.. {
                    journal.put(
                        Topic::Subscription,
                        &uri,
                        json!({"isActive": true, "updates": updates}),
                    );
                    changes.next().await?;
                }
                Ok::<_, Error>(())
            };
            let why = follow.await.err().map(|error| error.to_string());
            journal.put(Topic::Subscription, &uri, json!({"isActive": false, "why": why}));
        });
        lock(&self.subscriptions).insert(key, following.abort_handle());
        Ok(())
    }

    pub(crate) fn unsubscribe(&self, uri: &str) {
        if let Some(following) = lock(&self.subscriptions).remove(uri) {
            following.abort();
            self.journal.put(Topic::Subscription, uri, json!({"isActive": false}));
        }
    }
}

fn start_of(text: &str) -> &str {
    text.char_indices().nth(LONGEST_LINE).map_or(text, |(end, _)| &text[..end])
}
