//! A message that passes through, with the few fields that decide where it goes.

use hyper::body::Bytes;
use hyper::{HeaderMap, Response};
use mcpfn_wire::json::{self, MAX_DEPTH, each_member, find_member};
use mcpfn_wire::scan;
use mcpfn_wire::weight::tree_within;
use serde_json::Value;
use tokio::sync::mpsc;

/// The server has its own limit, which is usually lower.
pub(crate) const LARGEST_MESSAGE: usize = 256 << 20;
/// The memory that what is read of a message may take. What would take more is passed on unread.
const HEAVIEST_TREE: usize = 16 << 20;
pub(crate) const SESSION_HEADER: &str = "mcp-session-id";

#[derive(Clone, Default)]
pub(crate) struct Message {
    pub text: String,
    pub id: Value,
    pub method: String,
    pub params: Fields,
    pub result: Fields,
    pub is_error: bool,
}

/// Of `params`, or of a result.
#[derive(Clone, Default)]
pub(crate) struct Fields {
    pub meta: Meta,
    pub name: Value,
    pub uri: Value,
    pub protocol_version: Value,
    pub notifications: Value,
    pub request_id: Value,
    pub ttl_ms: Value,
    pub status: Value,
    task_id: Option<String>,
    request_state: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Meta {
    pub subscription: Value,
    pub version: Value,
}

fn tree(raw: &str) -> Value {
    tree_within(raw, HEAVIEST_TREE).unwrap_or_default()
}

fn string(raw: &str) -> Option<String> {
    json::text(raw).map(String::from)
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
        let mut message = Message { text: text.to_owned(), ..Message::default() };
        let mut is_readable = true;
        each_member(scan::whole(text, MAX_DEPTH).unwrap_or_default(), &mut |key, raw| match key {
            "id" => message.id = tree(raw),
            "method" => match string(raw) {
                Some(method) => message.method = method,
                None => is_readable = false,
            },
            "params" => message.params = Fields::read(raw),
            "result" => message.result = Fields::read(raw),
            "error" => message.is_error = raw != "null",
            _ => {}
        });
        if is_readable { message } else { Message { text: message.text, ..Message::default() } }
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
        let Ok(mut value) = tree_within(&self.text, HEAVIEST_TREE) else { return self.clone() };
        edit(&mut value);
        value.into()
    }
}

impl Fields {
    fn read(object: &str) -> Fields {
        let mut fields = Fields::default();
        each_member(object, &mut |key, raw| match key {
            "_meta" => {
                let member = |key| find_member(raw, key).map(tree).unwrap_or_default();
                fields.meta = Meta {
                    subscription: member("io.modelcontextprotocol/subscriptionId"),
                    version: member("io.modelcontextprotocol/protocolVersion"),
                };
            }
            "name" => fields.name = tree(raw),
            "uri" => fields.uri = tree(raw),
            "protocolVersion" => fields.protocol_version = tree(raw),
            "notifications" => fields.notifications = tree(raw),
            "requestId" => fields.request_id = tree(raw),
            "ttlMs" => fields.ttl_ms = tree(raw),
            "status" => fields.status = tree(raw),
            "taskId" => fields.task_id = string(raw).or(fields.task_id.take()),
            "task" if fields.task_id.is_none() => {
                fields.task_id = find_member(raw, "taskId").and_then(string)
            }
            "requestState" => fields.request_state = string(raw),
            _ => {}
        });
        fields
    }

    /// What only the process that gave it out can go on from: a task's id, or a call's state.
    pub(crate) fn ticket(&self) -> Option<&str> {
        self.task_id.as_deref().or(self.request_state.as_deref())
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
        let heavy = vec![json!([]); HEAVIEST_TREE / 400];
        let params = json!({"name": heavy, "uri": "a://b", "task": {"taskId": "t"}});
        let sent = json!({"id": 1, "method": "tools/call", "params": params});
        let Message { text, id, method, params, .. } = sent.clone().into();
        assert_eq!((text, id, &*method), (sent.to_string(), json!(1), "tools/call"));
        assert_eq!((&params.name, &params.uri), (&Value::Null, &json!("a://b")));
        assert_eq!(params.ticket(), Some("t"));
    }

    #[test]
    fn what_is_not_one_message_is_unread() {
        for text in [r#"[{"id":1}]"#, r#"{"id":1,"method":2}"#, r#"{"id":1,"#, r#"{"id":1}}"#, ""] {
            assert!(Message::parse(text.as_bytes()).is_unread(), "{text}");
        }
    }
}
