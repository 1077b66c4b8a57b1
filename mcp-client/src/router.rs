//! Takes each message from a server to whoever waits for it.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::oversize::Oversize;
use mcpfn_wire::scan;
use mcpfn_wire::shared::lock;
use mcpfn_wire::weight::Prices;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::attribution::{Relay, Relays};
use crate::cache::Cache;
use crate::clock::Clock;
use crate::deep::without_deep_definitions;
use crate::error::{Error, Result};
use crate::handlers::{Handlers, Traffic};
use crate::incoming::{MAX_DEPTH, Message, own_id, to_text};
use crate::limits::Limits;
use crate::notice::{Change, Log};
use crate::outbox::Outbox;
use crate::questions::Questions;
use crate::reply::Reply;
use crate::request::Request;
use crate::util::{items, member};
use crate::watchers::Watchers;

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// No JSON weighs this many times its text, so a short message need not be weighed.
const MOST_WEIGHT_PER_BYTE: usize = 256;

/// Sees the notifications that belong to one request: each one's method and parameters.
pub(crate) type Observer = Arc<dyn Fn(&str, &str) + Send + Sync>;

pub(crate) struct Router {
    pub limits: Limits,
    pub handlers: Handlers,
    pub clock: Clock,
    pub cache: Cache,
    pub watchers: Watchers,
    pub outbox: Arc<Outbox>,
    /// Ends every task of the connection.
    pub closed: CancellationToken,
    questions: Arc<Questions>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    last_id: u64,
    waiting: HashMap<u64, Waiter>,
    relays: Relays,
    why_closed: Option<Error>,
}

struct Waiter {
    reply: oneshot::Sender<Result<Reply>>,
    observer: Option<Observer>,
    is_for_list: bool,
}

impl Router {
    pub(crate) fn new(limits: Limits, handlers: Handlers, clock: Clock) -> Arc<Router> {
        let outbox = Arc::new(Outbox::new(handlers.clone()));
        let closed = CancellationToken::new();
        let questions = Questions::new(
            limits.max_open_questions,
            handlers.clone(),
            clock.clone(),
            outbox.clone(),
            closed.clone(),
        );
        Arc::new(Router {
            cache: Cache::new(limits.max_cache_size),
            watchers: Watchers::default(),
            limits,
            handlers,
            clock,
            outbox,
            closed,
            questions,
            state: Mutex::default(),
        })
    }

    /// The id for a new request, and where its reply will arrive.
    pub(crate) fn expect(
        &self,
        request: &Request,
        observer: Option<Observer>,
    ) -> Result<(u64, oneshot::Receiver<Result<Reply>>)> {
        let (reply, receiver) = oneshot::channel();
        let mut state = lock(&self.state);
        if let Some(why) = &state.why_closed {
            return Err(why.clone());
        }
        state.last_id += 1;
        let id = state.last_id;
        let is_for_list = request.method.ends_with("/list");
        state.waiting.insert(id, Waiter { reply, observer, is_for_list });
        if let Some(relay) = &request.relay {
            state.relays.insert(id, relay.clone());
        }
        Ok((id, receiver))
    }

    /// Stops waiting for a reply. Returns whether that was still to come.
    pub(crate) fn forget(&self, id: u64) -> bool {
        let mut state = lock(&self.state);
        state.relays.abandon(id);
        state.waiting.remove(&id).is_some()
    }

    /// Counts `relay` as a running call until `settle` or `forget` is given the id.
    pub(crate) fn hold(&self, relay: Arc<dyn Relay>) -> u64 {
        let mut state = lock(&self.state);
        state.last_id += 1;
        let id = state.last_id;
        state.relays.insert(id, relay);
        id
    }

    pub(crate) fn relay_of(&self, id: u64) -> Option<Arc<dyn Relay>> {
        lock(&self.state).relays.find(Some(id))
    }

    pub(crate) fn is_relaying(&self) -> bool {
        !lock(&self.state).relays.is_empty()
    }

    pub(crate) fn is_waiting_for(&self, id: u64) -> bool {
        lock(&self.state).waiting.contains_key(&id)
    }

    pub(crate) fn settle(&self, id: u64, outcome: Result<Reply>) {
        let mut state = lock(&self.state);
        state.relays.finish(id);
        let waiter = state.waiting.remove(&id);
        drop(state);
        if let Some(waiter) = waiter {
            let _ = waiter.reply.send(outcome);
        }
    }

    /// Fails every request, now and from now on. The first reason stands.
    pub(crate) fn close(&self, why: Error) {
        let mut state = lock(&self.state);
        let why = state.why_closed.get_or_insert(why).clone();
        let waiting = std::mem::take(&mut state.waiting);
        self.questions.forget_all();
        drop(state);
        for waiter in waiting.into_values() {
            let _ = waiter.reply.send(Err(why.clone()));
        }
        self.closed.cancel();
    }

    pub(crate) fn why_closed(&self) -> Option<Error> {
        lock(&self.state).why_closed.clone()
    }

    /// Takes in a line, an event or a body. `origin` is the request whose own stream it came on.
    pub(crate) fn receive(&self, bytes: Vec<u8>, origin: Option<u64>) {
        let text = to_text(bytes);
        self.handlers.show(Traffic::Received, &text);
        self.take_in(text, origin);
    }

    fn take_in(&self, text: String, origin: Option<u64>) {
        let text = match Message::parse(text) {
            Ok(message) => return self.route(message, origin),
            Err(text) => text,
        };
        if let Some(batch) = scan::whole(&text, 256).ok().filter(|raw| raw.starts_with('[')) {
            let messages =
                items(Some(batch)).into_iter().flat_map(|raw| Message::parse(raw.to_owned()));
            return messages.for_each(|message| self.route(message, origin));
        }
        if let Some(rest) = text.strip_prefix('\u{feff}') {
            return self.take_in(rest.trim_start_matches('\u{feff}').into(), origin);
        }
        let is_list = |message: &Message| {
            let id = message.id().and_then(own_id).filter(|_| message.method().is_none());
            id.is_some_and(|id| {
                lock(&self.state).waiting.get(&id).is_some_and(|one| one.is_for_list)
            })
        };
        let shallow = text.starts_with('{').then(|| without_deep_definitions(&text, MAX_DEPTH));
        if let Some(list) = shallow.and_then(|text| Message::parse(text).ok()).filter(is_list) {
            return self.route(list, origin);
        }
        // A `print` with no line break may come before a reply. But a log line may also quote what
        // we sent, which must not be taken for the server's own word.
        let label = text.find(r#""jsonrpc""#).unwrap_or_default();
        let starts = text[..label].match_indices('{').take(8).map(|(start, _)| &text[start..]);
        let mut messages = starts.flat_map(|rest| Message::parse(rest.to_owned()));
        if let Some(message) = messages.find(|message| message.is_labelled) {
            let is_echo = self.questions.is_recent_answer(message.text().trim_end());
            if message.method().is_none() && !is_echo {
                self.route(message, origin);
            }
            return;
        }
        let why =
            format!("The server's reply is not JSON, or nests too deeply: {}", excerpt(&text));
        let bytes = text.as_bytes();
        let ends = 256.min(bytes.len());
        self.fail_by_ends(&bytes[..ends], &bytes[bytes.len() - ends..], Error::protocol(why));
        tracing::debug!(target: "mcpfn::client", line = excerpt(&text), "the server sent what is not a message");
    }

    /// Fails the request that a message answers, if only its two ends can be read.
    pub(crate) fn fail_by_ends(&self, head: &[u8], tail: &[u8], why: Error) {
        let ends = Oversize::read(head, tail);
        if let Some(id) = ends.id.as_deref().and_then(own_id).filter(|_| ends.is_response) {
            self.settle(id, Err(why));
        }
    }

    fn route(&self, message: Message, origin: Option<u64>) {
        if !message.is_labelled && origin.is_none() {
            return;
        }
        let most = self.limits.max_parsed_size;
        let text = message.text();
        let is_heavy = text.len() > most / MOST_WEIGHT_PER_BYTE && Prices::TREE.of(text) > most;
        match (message.method(), message.id()) {
            (Some(_), _) if is_heavy => {}
            (Some(method), Some(id)) => {
                let relay = lock(&self.state).relays.find(origin);
                self.questions.answer(id.to_owned(), method, message, relay);
            }
            (Some(method), None) => self.notify(&method, message.params(), origin),
            (None, id) => {
                let Some(id) = id.and_then(own_id).or(origin) else { return };
                let why = || format!("The server's reply would take over {most} bytes once parsed");
                let outcome = if is_heavy {
                    Err(Error::limit(why(), "max_parsed_size"))
                } else {
                    outcome_of(message)
                };
                self.settle(id, outcome);
            }
        }
    }

    fn notify(&self, method: &str, params: &str, origin: Option<u64>) {
        let subscription = member(params, "_meta").and_then(|meta| member(meta, SUBSCRIPTION_ID));
        let owner = member(params, "progressToken").or(subscription).and_then(own_id).or(origin);
        if let Some(change) = Change::read(method, params) {
            self.cache.invalidate(&change);
            if subscription.is_none() {
                return self.watchers.announce(&change);
            }
        }
        match method {
            "notifications/cancelled" => self.withdraw(params, subscription.is_some()),
            "notifications/message" => {
                if let Some((least, handler)) = &self.handlers.log {
                    let log = Log::read(params);
                    if log.level >= *least {
                        handler(log);
                    }
                }
            }
            _ => {}
        }
        let is_for_relay = subscription.is_none()
            && !matches!(
                method,
                "notifications/progress" | "notifications/cancelled" | "notifications/tasks/status"
            );
        let relay = is_for_relay.then(|| lock(&self.state).relays.find(origin)).flatten();
        if let Some(relay) = relay {
            relay.notify(method, params);
        }
        let observer = owner.and_then(|id| lock(&self.state).waiting.get(&id)?.observer.clone());
        if let Some(observer) = observer {
            observer(method, params);
        }
    }

    /// The server gives up a question of its own, or ends a subscription of ours.
    fn withdraw(&self, params: &str, is_subscription: bool) {
        let Some(id) = member(params, "requestId") else { return };
        self.questions.withdraw(id);
        if let Some(id) = own_id(id).filter(|_| is_subscription) {
            self.settle(id, Ok(Reply::of("{}")));
        }
    }
}

fn outcome_of(response: Message) -> Result<Reply> {
    if let Some(error) = response.error() {
        return Err(Error::from_server(error));
    }
    let neither = || Error::protocol("The server's reply has neither a result nor an error.");
    let (text, result) = response.into_result().ok_or_else(neither)?;
    Ok(Reply::within(text, result))
}
