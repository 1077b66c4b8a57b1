//! Things that happen on one replica and may matter on another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Shared;
use super::backend::{Heard, Outcome};
use crate::wire::envelope::Field;
use crate::{Kind, Server};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Updated {
        uri: String,
    },
    ListChanged {
        kind: Kind,
    },
    Subscription {
        session: String,
        uri: String,
        active: bool,
    },
    /// A session has a new stream, which takes over from any other.
    StreamOpened {
        session: String,
        stream: String,
    },
    /// A message for an HTTP+SSE session's stream.
    Deliver {
        session: String,
        text: String,
    },
    SessionEnded {
        session: String,
    },
    Cancel {
        session: String,
        request: String,
    },
    Answer {
        session: String,
        question: String,
        answer: Result<Value, String>,
    },
    TaskChanged {
        task: String,
    },
}

/// An event as it is published.
#[derive(Serialize, Deserialize)]
pub struct Published {
    from: String,
    event: Event,
}

impl Published {
    /// Gives nothing for an event that a newer release added.
    // Inlined, so that a program with no replicas neither compiles nor links the parser.
    #[inline]
    pub fn parse(text: &str) -> Option<Published> {
        serde_json::from_str(text).ok()
    }
}

impl Shared {
    /// Applies an event here, and starts sending it to the other replicas.
    pub(crate) fn broadcast(&self, event: Event) -> Outcome<()> {
        let published = Published { from: self.replica.clone(), event };
        let text = self.has_replicas.then(|| serde_json::to_string(&published).ok()).flatten();
        // What was addressed to something in this process is of no use elsewhere.
        match (self.apply(published.event), text) {
            (false, Some(text)) => self.backend.publish(text),
            _ => Box::pin(std::future::ready(Ok(()))),
        }
    }

    /// Returns whether the event has reached its one addressee.
    pub(crate) fn apply(&self, event: Event) -> bool {
        match event {
            Event::Updated { uri } => self.streams.resource_updated(&uri),
            Event::ListChanged { kind } => self.streams.list_changed(kind),
            Event::Subscription { session, uri, active } => {
                self.streams.set_subscription(&session, uri, active)
            }
            Event::StreamOpened { session, stream } => self.streams.supersede(&session, &stream),
            Event::Deliver { session, text } => return self.streams.deliver(&session, text),
            Event::SessionEnded { session } => {
                self.streams.close_all(&session);
                self.running_under(&session).iter().for_each(|request| request.cancel());
            }
            Event::Cancel { session, request: id } => {
                let running = self.running_under(&session);
                let named = running
                    .iter()
                    .filter(|request| request.message.key(Field::Id).as_ref() == Some(&id));
                return named.map(|request| request.cancel()).count() > 0;
            }
            Event::Answer { session, question, answer } => {
                return self
                    .running_under(&session)
                    .iter()
                    .any(|request| request.conversation().answer(&question, &answer));
            }
            Event::TaskChanged { task } => {
                return self
                    .running_under(&task)
                    .iter()
                    .map(|request| request.attention.notify_one())
                    .count()
                    > 0;
            }
        }
        false
    }

    /// Fails the questions that a session's client can no longer answer.
    pub(super) fn abandon_questions(&self, session: &str) {
        let waiting = self
            .running_under(session)
            .into_iter()
            .filter(|request| !request.revision.is_stateless());
        waiting.for_each(|request| request.conversation().end());
    }
}

impl Server {
    pub(crate) fn join_replicas(&self) -> Result<(), String> {
        let server = std::sync::Arc::downgrade(&self.0);
        self.0.shared.backend.connect(
            self.name(),
            Box::new(move |heard| {
                let Some(server) = server.upgrade() else { return };
                match heard {
                    Heard::Gap => server.shared.streams.assume_all_changed(),
                    Heard::Event(published) if published.from != server.shared.replica => {
                        server.shared.apply(published.event);
                    }
                    Heard::Event(_) => {}
                }
            }),
        )
    }
}
