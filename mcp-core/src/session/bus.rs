//! Takes each event to the streams and calls that it concerns, here and on other replicas.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mcpfn_store::backend::{Backend, Delivery, Outcome, StoreError, Table};
use mcpfn_wire::notification::notification;
use mcpfn_wire::shared::boxed;
use serde_json::json;

use crate::base::now;
use crate::session::event::{Event, Published};
use crate::session::running::RunningCalls;
use crate::session::subscribers::Subscribers;
use crate::session::watchers::Watchers;
use crate::store::seal::random_id;

/// A session has a new record of signals this often, so that new ones cannot keep old ones alive.
const SIGNAL_PERIOD: Duration = Duration::from_secs(300);

/// `time` is counted from 1970.
pub(crate) fn signals_key(session: &str, time: Duration) -> String {
    format!("{session}:{}", time.as_secs() / SIGNAL_PERIOD.as_secs())
}

/// A backend that other replicas share.
pub struct Replicas {
    pub(crate) backend: Arc<dyn Backend>,
    parse: fn(&str) -> Option<Published>,
    pub(crate) open: Option<Opener>,
}

/// Opens a store that waits until its server really serves. Gives the key that it keeps, if it does.
type Opener = Box<dyn Fn() -> Result<Option<String>, StoreError> + Send + Sync>;

impl Replicas {
    /// Shares records and events through `backend`.
    // Inlined, so that a program with no replicas neither compiles nor links the parser.
    #[inline]
    pub fn new(backend: Arc<dyn Backend>) -> Replicas {
        Replicas { backend, parse: |text| serde_json::from_str(text).ok(), open: None }
    }

    /// For a store that must be opened, and that keeps a key if the server has none.
    pub fn opened_by(
        self,
        open: impl Fn() -> Result<Option<String>, StoreError> + Send + Sync + 'static,
    ) -> Replicas {
        Replicas { open: Some(Box::new(open)), ..self }
    }
}

pub(crate) struct Bus {
    /// Names this process in events, and in the ids of its questions.
    pub replica_id: String,
    pub subscribers: Subscribers,
    pub running: RunningCalls,
    pub watchers: Watchers,
    pub replicas: Option<Replicas>,
    on_session_end: OnceLock<SessionHook>,
}

type SessionHook = Box<dyn Fn(&str) + Send + Sync>;

impl Bus {
    pub(crate) fn new(replicas: Option<Replicas>) -> Bus {
        Bus {
            replica_id: random_id(),
            subscribers: Subscribers::default(),
            running: RunningCalls::default(),
            watchers: Watchers::default(),
            replicas,
            on_session_end: OnceLock::new(),
        }
    }

    /// `hook` gets the id of each session that ends, on any replica.
    pub(crate) fn on_session_end(&self, hook: impl Fn(&str) + Send + Sync + 'static) {
        self.on_session_end.get_or_init(|| Box::new(hook));
    }

    pub(crate) fn session_ended(&self, id: &str) {
        self.on_session_end.get().into_iter().for_each(|hook| hook(id));
    }

    pub(crate) fn has_replicas(&self) -> bool {
        self.replicas.is_some()
    }

    /// Starts to hear the events of the other replicas, if there are any.
    pub(crate) fn connect(self: &Arc<Self>, server_name: &str) -> Result<(), StoreError> {
        let Some(replicas) = &self.replicas else { return Ok(()) };
        let bus = Arc::downgrade(self);
        let parse = replicas.parse;
        let inbox = move |delivery| {
            let Some(bus) = bus.upgrade() else { return };
            match delivery {
                Delivery::Down => {
                    tokio::spawn(boxed(bus.catch_up()));
                }
                Delivery::Gap => {
                    bus.subscribers.assume_all_changed();
                    tokio::spawn(boxed(bus.catch_up()));
                }
                Delivery::Event(text) => {
                    if let Some(published) = parse(&text)
                        && published.from != bus.replica_id
                    {
                        bus.apply(published.event);
                    }
                }
            }
        };
        replicas.backend.connect(server_name, Box::new(inbox))
    }

    /// Finds in the store what the events that were missed would have brought.
    async fn catch_up(self: Arc<Self>) {
        let Some(Replicas { backend, parse, .. }) = &self.replicas else { return };
        self.watchers.wake_all();
        let times = [now().saturating_sub(SIGNAL_PERIOD), now(), now() + SIGNAL_PERIOD];
        for key in self
            .running
            .owners()
            .iter()
            .flat_map(|session| times.map(|time| signals_key(session, time)))
        {
            let Ok(signals) = backend.range(Table::Signals, &key, 0, usize::MAX).await else {
                return;
            };
            for published in signals.iter().filter_map(|signal| parse(&signal.text)) {
                self.apply(published.event);
            }
        }
    }

    /// Applies an event here, and starts sending it to the other replicas.
    pub(crate) fn broadcast(&self, event: Event) -> Outcome<()> {
        match self.apply_here(event) {
            Some(text) => self.publish(text),
            None => Box::pin(std::future::ready(Ok(()))),
        }
    }

    /// Applies an event, and gives the text to publish if another replica may need it.
    pub(crate) fn apply_here(&self, event: Event) -> Option<String> {
        let published = Published { from: self.replica_id.clone(), event };
        let text = self.has_replicas().then(|| serde_json::to_string(&published).ok()).flatten();
        let has_arrived = self.apply(published.event);
        text.filter(|_| !has_arrived)
    }

    pub(crate) fn publish(&self, text: String) -> Outcome<()> {
        match &self.replicas {
            Some(replicas) => replicas.backend.publish(text),
            None => Box::pin(std::future::ready(Ok(()))),
        }
    }

    /// Wakes whoever watches `key`, on any replica. They also look by themselves now and then.
    pub(crate) fn stored(&self, key: &str) {
        let _sending = self.broadcast(Event::Stored { key: key.to_owned() });
    }

    /// Returns whether the event has reached its one addressee, and so is of no use elsewhere.
    pub(crate) fn apply(&self, event: Event) -> bool {
        match event {
            Event::Updated { uri } => self.subscribers.resource_updated(&uri),
            Event::ListChanged { kind } => self.subscribers.list_changed(kind),
            Event::Subscription { session, uri, active, is_readable } => {
                self.subscribers.set_subscription(&session, uri, active, is_readable);
            }
            Event::StreamOpened { session, stream } => {
                self.subscribers.close_others(&session, &stream);
            }
            Event::SessionEnded { session } => {
                self.subscribers.close_all(&session);
                self.running.cancel_all(&session);
                self.session_ended(&session);
            }
            Event::Deliver { session, text } => return self.subscribers.deliver(&session, text),
            Event::Cancel { session, request } => return self.running.cancel(&session, &request),
            Event::Answer { session, question, answer } => {
                return self.running.answer(&session, &question, &answer);
            }
            Event::ElicitationComplete { id } => return self.complete_elicitation(&id),
            Event::TaskChanged { task } => {
                self.running.wake_task(&task);
                self.watchers.wake(&task);
            }
            Event::Stored { key } => self.watchers.wake(&key),
        }
        false
    }

    /// Tells the client through the call that asked, or else on its session's stream.
    fn complete_elicitation(&self, id: &str) -> bool {
        let Some((session, _)) = id.split_once('.') else { return true };
        let text = notification("notifications/elicitation/complete", json!({"elicitationId": id}));
        let Some(call) = self.running.asker_of(session, id) else {
            return self.subscribers.deliver(session, text);
        };
        call.notify(text);
        true
    }
}
