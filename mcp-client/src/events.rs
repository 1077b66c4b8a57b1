//! Follows one of a server's events, by a stream or by polling.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_wire::json::{self, excerpt, quoted};
use mcpfn_wire::method::Method;
use mcpfn_wire::shared::{BoxFuture, lock};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Result};
use crate::handshake::Connection;
use crate::reply::Reply;
use crate::request::Request;
use crate::rounds;
use crate::util::{back_off, field, items, member};

/// A server cannot have it poll more often.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const USUAL_HEARTBEAT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
/// The bytes of events that wait to be read. Past it, the stream is taken up again later from its cursor.
const LARGEST_QUEUE: usize = 16 << 20;

/// Something that has happened at a server.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// An event may come twice, and then has the same id.
    #[serde(rename = "eventId")]
    pub id: String,
    /// The name of its kind.
    pub name: String,
    /// When it happened, in ISO 8601.
    pub timestamp: String,
    /// Its payload. Like a tool's result, it may hold anybody's words.
    pub data: Value,
}

/// What a [`Watch`] gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Watched {
    /// The next event.
    Event(Event),
    /// Some events may have been missed here.
    Gap,
}

/// A watch that has not started. Await it.
#[must_use = "await it"]
pub struct WatchRequest {
    pub(crate) connection: Arc<Connection>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) name: String,
    pub(crate) arguments: Result<String>,
    pub(crate) cursor: Option<String>,
    pub(crate) polls: bool,
}

/// The events of one subscription, in order. It connects again by itself, and goes on from its cursor.
/// Dropping it ends the subscription.
pub struct Watch {
    request: WatchRequest,
    /// That of the last thing that was given out.
    cursor: Option<String>,
    inbox: Arc<Inbox>,
    /// The stream, or the poll, that is under way.
    running: Mutex<Option<BoxFuture<Result<Reply>>>>,
    next_try: Instant,
    failures: u32,
}

#[derive(Default)]
struct Inbox {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Each with the cursor after it, and its size.
    queue: VecDeque<(Watched, Option<String>, usize)>,
    bytes: usize,
    /// Where the next request starts.
    cursor: Option<String>,
    is_active: bool,
    is_full: bool,
    heartbeat: Option<Duration>,
    failure: Option<Error>,
}

impl State {
    fn take(&mut self, event: &str, cursor: Option<String>) {
        let text = |key| field::<String>(event, key).unwrap_or_default();
        let data = member(event, "data").and_then(|raw| json::decode(raw).ok());
        let read = data.map(|data| Event {
            id: text("eventId"),
            name: text("name"),
            timestamp: text("timestamp"),
            data,
        });
        self.push(read.map_or(Watched::Gap, Watched::Event), cursor, event.len());
    }

    fn push(&mut self, watched: Watched, cursor: Option<String>, size: usize) {
        self.bytes += size + 64;
        self.queue.push_back((watched, cursor, size + 64));
    }

    fn notified(&mut self, what: &str, params: &str) {
        let cursor = field::<String>(params, "cursor");
        match what {
            _ if self.is_full => return,
            "event" if self.bytes > LARGEST_QUEUE => return self.is_full = true,
            "event" => self.take(params, cursor.clone()),
            "active" => {
                self.is_active = true;
                self.heartbeat = field(params, "heartbeatMs").map(Duration::from_millis);
                if field(params, "truncated") == Some(true)
                    && self.queue.back().is_none_or(|last| last.0 != Watched::Gap)
                {
                    self.push(Watched::Gap, cursor.clone(), 0);
                }
            }
            "terminated" => {
                self.failure = Some(Error::from_server(member(params, "error").unwrap_or("{}")))
            }
            _ => {}
        }
        self.cursor = cursor.or(self.cursor.take());
    }
}

impl WatchRequest {
    /// Goes on from a cursor that [`Watch::cursor`] gave, and not from now.
    pub fn after(self, cursor: impl Into<String>) -> Self {
        WatchRequest { cursor: Some(cursor.into()), ..self }
    }

    /// Polls, even if the server could stream the event.
    pub fn polling(self) -> Self {
        WatchRequest { polls: true, ..self }
    }

    async fn start(mut self) -> Result<Watch> {
        self.arguments.clone()?;
        let listed = self.catalog.list(Method::ListEvents).await?;
        let own =
            listed.iter().find(|event| field::<String>(event, "name").as_ref() == Some(&self.name));
        // One that is not listed is asked for, so that the server can say what is wrong.
        if let Some(modes) = own.and_then(|event| field::<Vec<String>>(event, "delivery")) {
            let has = |mode: &str| modes.iter().any(|offered| offered == mode);
            self.polls |= !has("push");
            if self.polls && !has("poll") {
                return Err(Error::new(
                    ErrorKind::Server,
                    format!("The event `{}` cannot be polled for.", excerpt(&self.name)),
                ));
            }
        } else if !self
            .catalog
            .link
            .offers(|offered| mcpfn_wire::definition::has_list(offered, Method::ListEvents))
        {
            return Err(Error::new(
                ErrorKind::Server,
                "The server has no events at this revision.",
            ));
        }
        let (cursor, inbox) = (self.cursor.clone(), Arc::<Inbox>::default());
        lock(&inbox.state).cursor.clone_from(&cursor);
        let mut watch = Watch {
            request: self,
            cursor,
            inbox,
            running: Mutex::default(),
            next_try: Instant::now(),
            failures: 0,
        };
        while !lock(&watch.inbox.state).is_active {
            watch.advance().await?;
        }
        Ok(watch)
    }
}

impl IntoFuture for WatchRequest {
    type Output = Result<Watch>;
    type IntoFuture = BoxFuture<Result<Watch>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.start())
    }
}

impl Watch {
    /// Waits for the next event, or gap. It fails once the server has ended the subscription. Nothing is lost
    /// if this future is dropped.
    pub async fn next(&mut self) -> Result<Watched> {
        loop {
            if let Some(next) = self.take() {
                return next;
            }
            match self.advance().await {
                Err(error)
                    if !error.is_passing()
                        || self.request.catalog.link.router.closed.is_cancelled() =>
                {
                    lock(&self.inbox.state).failure.get_or_insert(error);
                }
                _ => {}
            }
        }
    }

    /// Where a later watch can go on from, with [`after`](WatchRequest::after). `None` if the server keeps no history.
    pub fn cursor(&self) -> Option<String> {
        let state = lock(&self.inbox.state);
        if state.queue.is_empty() { state.cursor.clone() } else { self.cursor.clone() }
    }

    fn take(&mut self) -> Option<Result<Watched>> {
        let mut state = lock(&self.inbox.state);
        let Some((watched, cursor, size)) = state.queue.pop_front() else {
            self.cursor.clone_from(&state.cursor);
            return state.failure.clone().map(Err);
        };
        state.bytes -= size;
        self.cursor = cursor.or(self.cursor.take());
        Some(Ok(watched))
    }

    /// Waits until something has come, or the request has ended.
    async fn advance(&mut self) -> Result<()> {
        if std::mem::take(&mut lock(&self.inbox.state).is_full) {
            self.end_stream();
        }
        if lock(&self.running).is_none() {
            sleep_until(self.next_try).await;
            *lock(&self.running) = Some(self.send());
        }
        let silence = 3 * lock(&self.inbox.state)
            .heartbeat
            .unwrap_or(USUAL_HEARTBEAT)
            .clamp(SHORTEST_PAUSE, LONGEST_WAIT);
        let running = std::future::poll_fn(|cx| {
            lock(&self.running)
                .as_mut()
                .map_or(std::task::Poll::Pending, |running| running.as_mut().poll(cx))
        });
        let outcome = tokio::select! {
            biased;
            outcome = running => outcome,
            () = self.inbox.changed.notified() => {
                self.failures = 0;
                return Ok(());
            }
            () = sleep(silence), if !self.request.polls => Err(Error::new(ErrorKind::Connection, "The server's stream has gone silent.")),
        };
        self.failures = self.failures.saturating_add(1);
        self.next_try = Instant::now() + back_off(self.failures);
        if self.request.polls {
            *lock(&self.running) = None;
            self.take_poll(outcome?.json());
            return Ok(());
        }
        self.end_stream();
        let ended_at_once = || Error::protocol("The server ended the subscription at once.");
        outcome
            .and_then(|_| lock(&self.inbox.state).is_active.then_some(()).ok_or_else(ended_at_once))
    }

    fn end_stream(&mut self) {
        *lock(&self.running) = None;
        let mut state = lock(&self.inbox.state);
        if state.is_active && state.cursor.is_none() && state.failure.is_none() {
            state.push(Watched::Gap, None, 0);
        }
    }

    fn take_poll(&mut self, result: &str) {
        let mut state = lock(&self.inbox.state);
        if field(result, "truncated") == Some(true) {
            state.push(Watched::Gap, None, 0);
        }
        items(member(result, "events")).into_iter().for_each(|event| state.take(event, None));
        let cursor = field::<String>(result, "cursor");
        let has_more = field(result, "hasMore") == Some(true) && cursor != state.cursor;
        let pause = field(result, "nextPollMs").map_or(USUAL_HEARTBEAT, Duration::from_millis);
        self.next_try = Instant::now()
            + if has_more { Duration::ZERO } else { pause.clamp(SHORTEST_PAUSE, LONGEST_WAIT) };
        (state.cursor, state.is_active, self.failures) = (cursor, true, 0);
    }

    fn send(&self) -> BoxFuture<Result<Reply>> {
        let WatchRequest { connection, catalog, name, arguments, polls, .. } = &self.request;
        let cursor = lock(&self.inbox.state).cursor.as_deref().map_or("null".to_owned(), quoted);
        let request =
            Request::on(if *polls { Method::PollEvents } else { Method::StreamEvents }, name);
        let mut request =
            request.with("arguments", arguments.as_deref().unwrap_or("{}")).with("cursor", &cursor);
        let (connection, catalog, inbox, polls) =
            (connection.clone(), catalog.clone(), self.inbox.clone(), *polls);
        Box::pin(async move {
            if polls {
                return rounds::send(&catalog, &mut request, None).await;
            }
            rounds::add_headers(&catalog, &mut request);
            let observer = move |method: &str, params: &str| {
                lock(&inbox.state).notified(
                    method.strip_prefix("notifications/events/").unwrap_or_default(),
                    params,
                );
                inbox.changed.notify_one();
            };
            connection.link.exchange_untimed(&request, Some(Arc::new(observer))).await
        })
    }
}
