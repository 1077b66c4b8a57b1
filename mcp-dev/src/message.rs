//! A message that passes through, with the few fields that decide where it goes.

use hyper::body::Bytes;
use hyper::{HeaderMap, Response};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::sync::mpsc;

/// The server has its own limit, which is usually lower.
pub(crate) const LARGEST_MESSAGE: usize = 256 << 20;
pub(crate) const SESSION_HEADER: &str = "mcp-session-id";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    #[serde(skip)]
    pub text: String,
    pub id: Value,
    pub method: String,
    pub params: Fields,
    pub result: Fields,
    pub error: Option<IgnoredAny>,
}

/// What is left to go by if the other fields have the wrong types.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    id: Value,
    method: String,
}

/// Of `params`, or of a result.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Fields {
    #[serde(rename = "_meta")]
    pub meta: Meta,
    pub name: Value,
    pub uri: Value,
    pub protocol_version: Value,
    pub notifications: Value,
    pub request_id: Value,
    pub ttl_ms: Value,
    pub status: Value,
    task_id: Option<String>,
    task: Option<Box<Fields>>,
    request_state: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Meta {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    pub subscription: Value,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Value,
}

/// What comes back for a request.
pub(crate) enum Reply {
    /// The headers of an HTTP response whose messages follow.
    Opened(HeaderMap),
    Message(Box<Message>),
    /// An HTTP response other than 200, which the client gets as it is.
    Other(Response<Bytes>),
}

pub(crate) type Outbox = mpsc::Sender<Reply>;

pub(crate) fn channel() -> (Outbox, mpsc::Receiver<Reply>) {
    mpsc::channel(64)
}

impl Message {
    /// One that cannot be read has no id and no method. It is for the server to say what is wrong.
    pub(crate) fn parse(bytes: &[u8]) -> Message {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        let head = || {
            serde_json::from_str(text).map(|Head { id, method }| Message {
                id,
                method,
                ..Message::default()
            })
        };
        let read = text
            .starts_with('{')
            .then(|| serde_json::from_str(text).or_else(|_| head()).ok())
            .flatten();
        Message { text: text.to_owned(), ..read.unwrap_or_default() }
    }

    pub(crate) fn is_unread(&self) -> bool {
        self.id.is_null() && self.method.is_empty()
    }

    pub(crate) fn is_request(&self) -> bool {
        !self.id.is_null() && !self.method.is_empty()
    }

    pub(crate) fn is_response(&self) -> bool {
        !self.id.is_null() && self.method.is_empty()
    }

    pub(crate) fn edited(&self, edit: impl FnOnce(&mut Value)) -> Message {
        let Ok(mut value) = self.text.parse() else { return self.clone() };
        edit(&mut value);
        value.into()
    }
}

impl Fields {
    /// What only the process that gave it out can go on from: a task's id, or a call's state.
    pub(crate) fn ticket(&self) -> Option<&str> {
        let of_task = || self.task.as_ref()?.task_id.as_deref();
        self.task_id.as_deref().or_else(of_task).or(self.request_state.as_deref())
    }
}

impl From<Value> for Message {
    fn from(value: Value) -> Message {
        Message::parse(value.to_string().as_bytes())
    }
}

impl From<Message> for Reply {
    fn from(message: Message) -> Reply {
        Reply::Message(Box::new(message))
    }
}
