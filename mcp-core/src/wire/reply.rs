//! Writes results, errors and the server's own messages.

use std::fmt::Write;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::json;
use super::revision::Revision;

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;
const HEADER_MISMATCH: i32 = -32020;
const MISSING_CAPABILITY: i32 = -32021;
const UNSUPPORTED_VERSION: i32 = -32022;

/// How a reply should look to a transport that has status codes.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Status {
    Ok,
    BadRequest,
    NotFound,
    /// The caller needs these scopes, separated by spaces.
    Forbidden(Box<str>),
    Unavailable,
}

/// A response, as one line of JSON.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Reply {
    pub text: String,
    pub status: Status,
}

/// A JSON-RPC error.
#[derive(Clone, Debug)]
pub struct RpcError {
    pub(crate) code: i32,
    pub(crate) message: String,
    data: Option<Box<Value>>,
    status: Status,
}

impl RpcError {
    pub(crate) fn new(code: i32, message: impl Into<String>) -> Self {
        RpcError { code, message: message.into(), data: None, status: Status::Ok }
    }

    /// A request that cannot be served as it was sent.
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(INVALID_REQUEST, message).status(Status::BadRequest)
    }

    /// Refuses a message over the size limit. If its `head` or its `tail` has the id, the client
    /// can tell which request failed.
    pub fn too_large(limit: usize, head: &[u8], tail: &[u8]) -> Reply {
        // What comes before or after `params` reads as a message of its own, once it is closed.
        let before = memchr::memmem::find(head, b"\"params\"")
            .map(|end| [&head[..end], b"\"params\":0}"].concat());
        let after =
            memchr::memchr_iter(b',', tail).map(|start| [b"{", &tail[start + 1..]].concat());
        let ends = before
            .into_iter()
            .chain(after)
            .filter_map(|text| serde_json::from_slice::<Value>(&text).ok());
        let id = ends
            .map(|end| end["id"].clone())
            .find(|id| id.is_string() || id.is_number())
            .map(|id| id.to_string());
        Self::invalid_request(format!(
            "The message is over {limit} bytes (`Limits::max_message_size`)."
        ))
        .reply(id.as_deref())
    }

    /// A header that is missing or disagrees with the body.
    pub fn header_mismatch(why: impl std::fmt::Display) -> Self {
        Self::new(HEADER_MISMATCH, format!("Header mismatch: {why}.")).status(Status::BadRequest)
    }

    /// A revision that is not served.
    pub fn unsupported_version(requested: &str) -> Self {
        Self::new(UNSUPPORTED_VERSION, "Unsupported protocol version")
            .data(
                json!({"supported": Revision::supported(), "requested": json::excerpt(requested)}),
            )
            .status(Status::BadRequest)
    }

    /// A batch, at a revision that has none.
    pub fn no_batches(revision: Revision) -> Self {
        Self::invalid_request(format!(
            "Revision {revision} has no batches; send one message at a time."
        ))
    }

    /// A refusal that may not hold for long.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::internal(message).status(Status::Unavailable)
    }

    pub(crate) fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new(INTERNAL_ERROR, message)
    }

    pub(crate) fn missing_capability(message: impl Into<String>, required: Value) -> Self {
        Self::new(MISSING_CAPABILITY, message)
            .data(json!({"requiredCapabilities": required}))
            .status(Status::BadRequest)
    }

    pub(crate) fn data(self, data: Value) -> Self {
        RpcError { data: Some(Box::new(data)), ..self }
    }

    pub(crate) fn status(self, status: Status) -> Self {
        RpcError { status, ..self }
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        matches!(self.status, Status::Forbidden(_))
    }

    pub(crate) fn to_value(&self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(data) = &self.data {
            error["data"] = Value::clone(data);
        }
        error
    }

    /// The response to the request whose id has this JSON text. Where JSON-RPC has a null id, MCP
    /// has none.
    pub fn reply(self, id: Option<&str>) -> Reply {
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        Reply {
            text: format!(r#"{{"jsonrpc":"2.0",{id}"error":{}}}"#, self.to_value()),
            status: self.status,
        }
    }
}

/// How long a result stays fresh, and whether callers may share it.
#[derive(Clone, Copy)]
pub struct Cache {
    pub ttl: Duration,
    pub public: bool,
}

/// What a stateless revision wants said about a result.
#[derive(Clone, Copy)]
pub enum ResultType {
    Complete,
    Cacheable(Cache),
    InputRequired,
    Task,
}

/// A result being written straight into its response.
pub struct ResultWriter {
    pub out: String,
    start: usize,
}

impl ResultWriter {
    /// Starts the response to the request with this id, or a bare result if there is none.
    pub fn new(id: Option<&str>) -> Self {
        let mut out = String::with_capacity(384);
        if let Some(id) = id {
            out.extend([r#"{"jsonrpc":"2.0","id":"#, id, r#","result":"#]);
        }
        out.push('{');
        ResultWriter { start: out.len(), out }
    }

    /// Starts a member, whose value goes into the returned buffer.
    pub fn member(&mut self, key: &str) -> &mut String {
        let comma = if self.out.len() > self.start { "," } else { "" };
        self.out.extend([comma, "\"", key, "\":"]);
        &mut self.out
    }

    /// Adds the members of an object.
    pub fn with(mut self, object: &Value) -> Self {
        for (key, value) in object.as_object().into_iter().flatten() {
            self.member(key).push_str(&value.to_string());
        }
        self
    }

    /// Ends the result. Every result passes through here, so none can lack what its revision
    /// requires.
    pub fn finish(
        mut self,
        revision: Revision,
        server_info: &str,
        result_type: ResultType,
        meta: Option<&Map<String, Value>>,
    ) -> Reply {
        let stateless = revision.is_stateless();
        if stateless {
            self.member("resultType").push_str(match result_type {
                ResultType::Complete | ResultType::Cacheable(_) => "\"complete\"",
                ResultType::InputRequired => "\"input_required\"",
                ResultType::Task => "\"task\"",
            });
            if let ResultType::Cacheable(Cache { ttl, public }) = result_type {
                let _ = write!(self.member("ttlMs"), "{}", ttl.as_millis().min(1 << 52));
                self.member("cacheScope").push_str(if public {
                    "\"public\""
                } else {
                    "\"private\""
                });
            }
        }
        if stateless || meta.is_some() {
            let out = self.member("_meta");
            out.push('{');
            for (key, value) in meta.into_iter().flatten() {
                let _ = write!(out, "{}:{value},", json::quoted(key));
            }
            if stateless {
                out.extend(["\"io.modelcontextprotocol/serverInfo\":", server_info]);
            } else if out.ends_with(',') {
                out.pop();
            }
            out.push('}');
        }
        self.out.push_str(if self.start > 1 { "}}" } else { "}" });
        Reply { text: self.out, status: Status::Ok }
    }
}

pub fn notification(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()
}

/// Whether `text` came from [`notification`].
pub fn is_notification(text: &str) -> bool {
    text.starts_with(r#"{"jsonrpc":"2.0","method""#)
}
