//! A message that passes through, with the few fields that decide where it goes.

use hyper::body::Bytes;
use hyper::{HeaderMap, Response};
use mcpfn_wire::json::{find_member, offset};
use mcpfn_wire::weight::tree_within;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

/// The server has its own limit, which is usually lower.
pub(crate) const LARGEST_MESSAGE: usize = 256 << 20;
/// The memory that one field may take once it is read. A heavier one is passed on unread.
const HEAVIEST_FIELD: usize = 16 << 20;
pub(crate) const SESSION_HEADER: &str = "mcp-session-id";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Message {
    #[serde(skip)]
    pub text: String,
    #[serde(deserialize_with = "light_tree")]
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
    #[serde(deserialize_with = "light_tree")]
    id: Value,
    method: String,
}

/// Of `params`, or of a result.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Fields {
    #[serde(rename = "_meta")]
    pub meta: Meta,
    #[serde(deserialize_with = "light_tree")]
    pub name: Value,
    #[serde(deserialize_with = "light_tree")]
    pub uri: Value,
    #[serde(deserialize_with = "light_tree")]
    pub protocol_version: Value,
    #[serde(deserialize_with = "light_tree")]
    pub notifications: Value,
    #[serde(deserialize_with = "light_tree")]
    pub request_id: Value,
    #[serde(deserialize_with = "light_tree")]
    pub ttl_ms: Value,
    #[serde(deserialize_with = "light_tree")]
    pub status: Value,
    task_id: Option<String>,
    task: Option<Task>,
    request_state: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    task_id: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Meta {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId", deserialize_with = "light_tree")]
    pub subscription: Value,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion", deserialize_with = "light_tree")]
    pub version: Value,
}

fn light_tree<'de, D: Deserializer<'de>>(field: D) -> Result<Value, D::Error> {
    Ok(tree_within(<&RawValue>::deserialize(field)?.get(), HEAVIEST_FIELD).unwrap_or_default())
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

    /// Edits the field at `path`, if there is one. The rest of the text stays as it is.
    pub(crate) fn edited(mut self, path: &[&str], edit: impl FnOnce(&mut Value)) -> Message {
        let Some(raw) = path.iter().copied().try_fold(&*self.text, find_member) else {
            return self;
        };
        let Ok(mut value) = tree_within(raw, HEAVIEST_FIELD) else { return self };
        edit(&mut value);
        let start = offset(&self.text, raw);
        self.text.replace_range(start..start + raw.len(), &value.to_string());
        Message::parse(self.text.as_bytes())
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_is_too_heavy_is_left_unread_and_the_rest_is_read() {
        let heavy = vec![json!([]); HEAVIEST_FIELD / 400];
        let params = json!({"name": heavy, "uri": "a://b", "task": {"taskId": "t"}});
        let sent = json!({"id": 1, "method": "tools/call", "params": params});
        let Message { text, id, method, params, .. } = sent.clone().into();
        assert_eq!((text, id, &*method), (sent.to_string(), json!(1), "tools/call"));
        assert_eq!((&params.name, &params.uri), (&Value::Null, &json!("a://b")));
        assert_eq!(params.ticket(), Some("t"));
    }

    #[test]
    fn a_reply_is_read_however_deeply_it_nests() {
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        let text = format!(r#"{{"result":{{"structuredContent":{deep},"ttlMs":5}},"id":1}}"#);
        let reply = Message::parse(text.as_bytes());
        assert_eq!((reply.id, reply.result.ttl_ms), (json!(1), json!(5)));
    }

    #[test]
    fn a_field_is_edited_beside_one_that_is_too_heavy_to_read() {
        let heavy = vec![json!([]); HEAVIEST_FIELD / 400];
        let reply = |ttl| Message::from(json!({"id": 1, "result": {"tools": heavy, "ttlMs": ttl}}));
        let edited = reply(500).edited(&["result", "ttlMs"], |ttl| *ttl = 0.into());
        assert!(edited.text == reply(0).text);
        assert_eq!(edited.result.ttl_ms, 0);
    }

    #[test]
    fn what_is_not_one_message_is_unread() {
        for text in [r#"[{"id":1}]"#, r#"{"id":1,"method":2}"#, r#"{"id":1,"#, r#"{"id":1}}"#, ""] {
            assert!(Message::parse(text.as_bytes()).is_unread(), "{text}");
        }
    }
}
