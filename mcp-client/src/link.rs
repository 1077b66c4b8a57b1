//! One request and its reply, over any transport.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use mcpfn_wire::client_info::TASKS;
use mcpfn_wire::definition::ServerCapabilities;
use mcpfn_wire::method::Method;
use mcpfn_wire::notification::notification;
use mcpfn_wire::revision::Revision;
use serde_json::{Value, json};
use tokio::sync::{Mutex, RwLock};

use crate::agreement::Agreement;
use crate::background::BackgroundJobs;
use crate::error::{Error, Result};
use crate::handlers::Traffic;
use crate::outbox::Sender;
use crate::reply::Reply;
use crate::request::{Request, push_member};
use crate::router::{Observer, Router};
use crate::transport::Transport;

/// What a client says of itself.
#[derive(Clone)]
pub(crate) struct Identity {
    pub info: Value,
    pub capabilities: Value,
    /// The user has asked for just those capabilities, in every revision.
    pub is_exact: bool,
}

pub(crate) struct Link {
    pub transport: Transport,
    pub router: Arc<Router>,
    pub identity: Identity,
    /// It is set once the handshake is over.
    pub agreement: OnceLock<Agreement>,
    /// Is held while a session is being replaced.
    pub renewal: RwLock<()>,
    pub sessions_lost: AtomicU64,
    /// Is held while a resource is being subscribed to, or unsubscribed from.
    pub subscribing: Mutex<()>,
    pub background: BackgroundJobs,
    /// The members of `_meta` that each request of a stateless revision carries.
    stateless_meta: String,
    /// Those of them that a proxy does not replace.
    pub identity_meta: String,
}

impl Link {
    pub(crate) fn new(transport: Transport, router: Arc<Router>, identity: Identity) -> Arc<Link> {
        let background = BackgroundJobs::new();
        router.outbox.sender.get_or_init(|| sender(transport.clone(), background.clone()));
        let mut capabilities = identity.capabilities.clone();
        if !identity.is_exact {
            capabilities["extensions"][TASKS] = json!({});
            if let Some(roots) = capabilities.get_mut("roots") {
                *roots = json!({});
            }
        }
        let level = router.handlers.log.as_ref().map(|(level, _)| ("logLevel", json!(level)));
        let write = |meta: &mut String, (key, value): (&str, Value)| {
            push_member(meta, &format!("io.modelcontextprotocol/{key}"), &value.to_string());
        };
        let mut identity_meta = String::new();
        write(&mut identity_meta, ("protocolVersion", Revision::LATEST.as_str().into()));
        write(&mut identity_meta, ("clientInfo", identity.info.clone()));
        let mut stateless_meta = identity_meta.clone();
        for entry in [("clientCapabilities", capabilities)].into_iter().chain(level) {
            write(&mut stateless_meta, entry);
        }
        Arc::new(Link {
            transport,
            router,
            identity,
            agreement: OnceLock::new(),
            renewal: RwLock::new(()),
            sessions_lost: AtomicU64::new(0),
            subscribing: Mutex::new(()),
            background,
            stateless_meta,
            identity_meta,
        })
    }

    pub(crate) fn is_stateless(&self) -> bool {
        self.agreement.get().is_some_and(|agreed| agreed.revision.is_stateless())
    }

    pub(crate) fn offers(&self, has: impl Fn(&ServerCapabilities) -> bool) -> bool {
        self.agreement.get().is_some_and(|agreed| has(&agreed.offered))
    }

    /// Sends a request once, and waits for its reply. Dropping this cancels the request. With an
    /// observer, it asks for progress.
    pub(crate) async fn exchange(
        &self,
        request: &Request,
        observer: Option<Observer>,
    ) -> Result<Reply> {
        let router = &self.router;
        tokio::select! {
            biased;
            outcome = self.exchange_untimed(request, observer) => outcome,
            timeout = router.clock.request_timeout(&request.method, &router.limits) => Err(timeout),
        }
    }

    pub(crate) async fn exchange_untimed(
        &self,
        request: &Request,
        observer: Option<Observer>,
    ) -> Result<Reply> {
        let wants_progress =
            observer.is_some() && !request.is(Method::Listen) && !request.is(Method::StreamEvents);
        let (id, mut reply) = self.router.expect(request, observer)?;
        let _cancellation = Cancellation { link: self, id };
        let is_stateless =
            self.agreement.get().map_or(request.is(Method::Discover), |_| self.is_stateless());
        let text = request.write(
            id,
            if is_stateless {
                request.standing_meta.as_ref().unwrap_or(&self.stateless_meta)
            } else {
                ""
            },
            wants_progress,
        );
        self.router.handlers.show(Traffic::Sent, &text);
        let outcome = tokio::select! {
            biased;
            sent = self.transport.send(request, id, text, &self.router) => {
                // What the server refused needs no cancelling.
                if sent.as_ref().is_err_and(|error| error.status().is_some()) {
                    self.router.settle(id, Err(Error::closed()));
                }
                sent?;
                reply.await
            }
            outcome = &mut reply => outcome,
        };
        outcome.unwrap_or_else(|_| Err(Error::closed()))
    }

    /// Sends a notification that has no parameters, and waits until it has gone.
    pub(crate) async fn notify(&self, method: &str) -> Result<()> {
        let text = notification(method, json!({}));
        self.router.handlers.show(Traffic::Sent, &text);
        tokio::select! {
            sent = self.transport.notify(text) => sent,
            timeout = self.router.clock.request_timeout(method, &self.router.limits) => Err(timeout),
        }
    }

    /// Ends the connection, and waits until the server has been let go.
    pub(crate) async fn close(&self) {
        self.background.finished().await;
        self.hang_up();
        self.transport.finish().await;
    }

    pub(crate) fn hang_up(&self) {
        self.router.close(Error::closed());
    }
}

/// Tells the server, if a request is given up before its reply.
struct Cancellation<'a> {
    link: &'a Link,
    id: u64,
}

impl Drop for Cancellation<'_> {
    fn drop(&mut self) {
        let Cancellation { link, id } = *self;
        // Over HTTP, closing the request's stream says it. A handshake is never cancelled.
        let needs_no_word = || link.is_stateless() && link.transport.stream().is_none();
        if link.router.forget(id) && link.agreement.get().is_some() && !needs_no_word() {
            let text = notification(Method::Cancelled.as_str(), json!({"requestId": id}));
            link.router.outbox.send(text);
        }
    }
}

fn sender(transport: Transport, background: BackgroundJobs) -> Sender {
    if let Some(stream) = transport.stream().cloned() {
        return Box::new(move |text| drop(stream.send(&text)));
    }
    Box::new(move |text| {
        let transport = transport.clone();
        background.run(async move { transport.notify(text).await });
    })
}
