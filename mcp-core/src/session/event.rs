//! Things that happen on one replica and may matter on another.

use mcpfn_wire::kind::Kind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Event {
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
        #[serde(default)]
        is_readable: bool,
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
    /// The user has finished on the page of a URL question.
    ElicitationComplete {
        id: String,
    },
    /// A task's runner and its subscribers should look at its record.
    TaskChanged {
        task: String,
    },
    /// For whoever watches this key.
    Stored {
        key: String,
    },
}

/// An event as it is published.
#[derive(Serialize, Deserialize)]
pub(crate) struct Published {
    /// The replica that it happened on.
    pub from: String,
    pub event: Event,
}
