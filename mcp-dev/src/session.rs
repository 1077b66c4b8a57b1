//! One client, across builds: which build gets each of its messages, and what a new one is told first.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use mcpfn_wire::shared::lock;
use serde_json::json;
use tokio::time::timeout;

use crate::builds::Builds;
use crate::message::{Message, Outbox, Reply, SESSION_HEADER};
use crate::server::Server;
use crate::stand_in::{self, STATUS_TOOL};

/// Cargo finds in this time that there is nothing to do, so the server can give its own instructions.
const HANDSHAKE_WAIT: Duration = Duration::from_millis(600);
/// Hosts give a server about ten seconds to start and list its tools.
const LIST_WAIT: Duration = Duration::from_secs(7);
const LAST_WORDS_WAIT: Duration = Duration::from_secs(2);
const MOST_SETTINGS: usize = 10_000;

pub(crate) struct Session {
    builds: Arc<Builds>,
    /// The handshake, and then the log level and the subscriptions.
    setup: Mutex<Vec<Message>>,
    met: tokio::sync::Mutex<Vec<Met>>,
}

/// A build that has had a message of this client's.
struct Met {
    server: Weak<Server>,
    has_setup: bool,
    session_id: Option<HeaderValue>,
}

impl Met {
    fn headers(&self, mut headers: HeaderMap) -> HeaderMap {
        headers.remove(SESSION_HEADER);
        self.session_id.clone().map(|id| headers.insert(SESSION_HEADER, id));
        headers
    }
}

impl Session {
    pub(crate) fn new(builds: Arc<Builds>) -> Arc<Session> {
        Arc::new(Session { builds, setup: Mutex::default(), met: Default::default() })
    }

    /// Over stdio there are no headers.
    pub(crate) async fn serve(&self, message: Message, headers: HeaderMap, client: &Outbox) {
        let method = &*message.method;
        if method == "subscriptions/listen" {
            return self.follow(Some(&message), headers, client).await.unwrap_or_default();
        } else if !message.is_request() && !message.is_unread() {
            return self.tell_all(message, headers).await;
        }
        let within = async |wait| match timeout(wait, self.builds.newest()).await {
            Ok(Ok(server)) => Some(server),
            _ => self.builds.last_good(),
        };
        let chosen = match method {
            "initialize" | "server/discover" => within(HANDSHAKE_WAIT)
                .await
                .ok_or_else(|| stand_in::handshake(&message, &self.builds.name)),
            "ping" | "logging/setLevel" => {
                self.builds.last_good().ok_or_else(|| stand_in::result(&message, json!({})))
            }
            _ => match (stand_in::list_key(method), self.builds.begun_by(&message)) {
                (Some(key), _) => {
                    within(LIST_WAIT).await.ok_or_else(|| stand_in::list(&message, key))
                }
                (_, Some(server)) => Ok(server),
                _ => match self.builds.newest().await {
                    Ok(_) if method == "tools/call" && message.params.name == STATUS_TOOL => {
                        Err(stand_in::text(
                            &message,
                            "The server is built and running. If its tools are not listed, the user must reconnect it.",
                            false,
                        ))
                    }
                    outcome => outcome.map_err(|why| stand_in::failure(&message, &why)),
                },
            },
        };
        let last = match chosen {
            Ok(server) => self.forward(server, &message, headers, client).await,
            Err(own) => Some(own.into()),
        };
        if matches!(&last, Some(Reply::Message(response)) if response.error.is_none()) {
            self.remember(message);
        }
        if let Some(last) = last {
            let _ = client.send(last).await;
        }
    }

    /// Passes on all that comes back but the last, which it returns.
    async fn forward(
        &self,
        server: Arc<Server>,
        request: &Message,
        headers: HeaderMap,
        client: &Outbox,
    ) -> Option<Reply> {
        let headers = match self.meet(&server, headers).await {
            Ok(headers) => headers,
            Err(refusal) => return Some(refusal),
        };
        let (mut replies, ending) =
            (server.send(Some(request.clone()), headers), server.ending.clone());
        // A stream of events ends with its build, and its client goes on from its cursor.
        let (weak, _held) =
            (Arc::downgrade(&server), (request.method != "events/stream").then_some(server));
        let mut session_id = None;
        while let Some(reply) = replies.recv().await {
            let response = match reply {
                Reply::Message(message) if message.is_response() => *message,
                Reply::Other(_) => return Some(reply),
                _ => {
                    if let Reply::Opened(headers) = &reply {
                        session_id = headers.get(SESSION_HEADER).cloned();
                    }
                    client.send(reply).await.ok()?;
                    continue;
                }
            };
            weak.upgrade().inspect(|server| self.builds.note(server, request, &response));
            if request.method == "initialize" {
                let mut met = self.met.lock().await;
                met.retain(|met| !met.server.ptr_eq(&weak));
                met.push(Met { server: weak, has_setup: true, session_id });
            }
            let is_cached =
                stand_in::list_key(&request.method).is_some() || request.method == "resources/read";
            let is_edited = ["initialize", "server/discover"].contains(&&*request.method)
                || is_cached && response.result.ttl_ms.as_u64() > Some(0);
            return Some(
                if is_edited { stand_in::open_to_change(response) } else { response }.into(),
            );
        }
        if !request.is_request() {
            return None;
        }
        let why = timeout(LAST_WORDS_WAIT, ending.wait()).await;
        Some(
            stand_in::failure(request, &why.unwrap_or("The server gave no answer.".to_owned()))
                .into(),
        )
    }

    fn remember(&self, request: Message) {
        let mut setup = lock(&self.setup);
        match &*request.method {
            "initialize" => {
                *setup = vec![
                    request,
                    json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).into(),
                ];
            }
            "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => {
                setup.retain(|old| {
                    old.method.contains("initialize") || old.params.uri != request.params.uri
                });
                if request.method != "resources/unsubscribe" && setup.len() < MOST_SETTINGS {
                    setup.push(request);
                }
            }
            _ => {}
        }
    }

    /// Gives `server` the client's set-up if it lacks that, and returns the headers to send to it.
    async fn meet(&self, server: &Arc<Server>, headers: HeaderMap) -> Result<HeaderMap, Reply> {
        let (mut all, weak) = (self.met.lock().await, Arc::downgrade(server));
        all.retain(|met| met.server.strong_count() > 0);
        let index = all.iter().position(|met| met.server.ptr_eq(&weak)).unwrap_or(all.len());
        if index == all.len() {
            all.push(Met { server: weak, has_setup: false, session_id: None });
        }
        let met = &mut all[index];
        let setup = if met.has_setup { Vec::new() } else { lock(&self.setup).clone() };
        for message in &setup {
            let mut own = met.headers(headers.clone());
            own.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            own.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
            ["mcp-method", "mcp-name"].into_iter().for_each(|name| drop(own.remove(name)));
            let renumbered = message.clone().edited(&["id"], |id| *id = "mcpfn-dev".into());
            let mut replies = server.send(Some(renumbered), own);
            while let Some(reply) = replies.recv().await {
                match reply {
                    Reply::Opened(headers) if message.method == "initialize" => {
                        met.session_id = headers.get(SESSION_HEADER).cloned()
                    }
                    Reply::Other(_) if message.method == "initialize" => return Err(reply),
                    _ => {}
                }
            }
        }
        met.has_setup |= !setup.is_empty();
        Ok(met.headers(headers))
    }

    /// A notification or an answer means nothing to the builds that it is not about.
    async fn tell_all(&self, message: Message, headers: HeaderMap) {
        let send = |met: &Met| {
            Some(met.server.upgrade()?.send(Some(message.clone()), met.headers(headers.clone())))
        };
        let all = Vec::from_iter(self.met.lock().await.iter().filter_map(send));
        for mut replies in all {
            while replies.recv().await.is_some() {}
        }
    }

    /// Holds the stream that `listen` opens, or else the session's own, and moves it to each new build.
    pub(crate) async fn follow(
        &self,
        listen: Option<&Message>,
        headers: HeaderMap,
        client: &Outbox,
    ) -> Option<()> {
        let mut builds = self.builds.current.clone();
        let (mut known, mut is_open) = (builds.borrow().program, false);
        loop {
            let current = builds.borrow_and_update().clone();
            let mut replies = None;
            if let Some(server) =
                current.server.upgrade().filter(|server| !server.ending.has_come())
            {
                match self.meet(&server, headers.clone()).await {
                    Ok(headers) => replies = Some(server.send(listen.cloned(), headers)),
                    Err(refusal) => return client.send(refusal).await.ok(),
                }
            } else if !std::mem::replace(&mut is_open, true) {
                let own = listen
                    .map(|listen| stand_in::acknowledgement(listen, &listen.params.notifications));
                client.send(own.map_or(Reply::Opened(HeaderMap::new()), Reply::from)).await.ok()?;
            }
            let has_session = !lock(&self.setup).is_empty();
            if std::mem::replace(&mut known, current.program) != current.program
                && (listen.is_some() || has_session)
            {
                for change in stand_in::list_changes(listen) {
                    client.send(change.into()).await.ok()?;
                }
            }
            loop {
                let reply = tokio::select! {
                    changed = builds.changed() => break changed.ok()?,
                    Some(reply) = async { replies.as_mut()?.recv().await } => reply,
                };
                let reply = match (reply, listen) {
                    (Reply::Message(message), Some(listen))
                        if message.method == "notifications/subscriptions/acknowledged" =>
                    {
                        if std::mem::replace(&mut is_open, true) {
                            continue;
                        }
                        stand_in::acknowledgement(listen, &message.params.notifications).into()
                    }
                    // These say that a build is stopping.
                    (Reply::Message(message), Some(_))
                        if message.error.is_none()
                            && (message.is_response()
                                || message.method == "notifications/cancelled") =>
                    {
                        continue;
                    }
                    (reply, _) => reply,
                };
                let is_last = matches!(&reply, Reply::Other(_))
                    || matches!(&reply, Reply::Message(one) if one.is_response());
                client.send(reply).await.ok()?;
                if is_last {
                    return None;
                }
            }
        }
    }
}
