//! Writes the responses to requests.

use std::any::Any;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::json;
use crate::revision::Revision;

/// Keeps the bytes of a message counted against a budget, until it is dropped.
pub type Charge = Option<Arc<dyn Any + Send + Sync>>;

/// How a response should look to a transport that has status codes.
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
pub struct RpcResponse {
    pub text: String,
    pub status: Status,
    pub charge: Charge,
}

/// How long a result stays fresh, and whether callers may share it.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Cache {
    pub ttl: Duration,
    pub public: bool,
}

/// What a stateless revision wants said about a result.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum ResultType {
    Complete,
    Cacheable(Cache),
    InputRequired,
    Task,
}

/// A result being written straight into its response.
pub struct ResultWriter {
    /// The response so far.
    pub out: String,
    /// Where the result's first member starts in `out`.
    start: usize,
}

impl ResultWriter {
    /// Starts the response to the request with this id, or a bare result if there is none.
    pub fn new(id: Option<&str>) -> Self {
        let mut out = String::with_capacity(384);
        if let Some(id) = id {
            out.push_str(r#"{"jsonrpc":"2.0","id":"#);
            out.push_str(id);
            out.push_str(r#","result":"#);
        }
        out.push('{');
        ResultWriter { start: out.len(), out }
    }

    /// Starts a member, whose value goes into the returned buffer.
    #[inline(always)]
    pub fn member(&mut self, key: &str) -> &mut String {
        if self.out.len() > self.start {
            self.out.push(',');
        }
        self.out.push('"');
        self.out.push_str(key);
        self.out.push_str("\":");
        &mut self.out
    }

    /// Adds the members of an object.
    pub fn with(mut self, object: &Value) -> Self {
        for (key, value) in object.as_object().into_iter().flatten() {
            if self.out.len() > self.start {
                self.out.push(',');
            }
            let _ = write!(self.out, "{}:{value}", json::quoted(key));
        }
        self
    }

    /// Ends the result. Every result passes through here, so none can lack what its revision
    /// requires.
    pub fn finish(
        self,
        revision: Revision,
        server_info: &str,
        result_type: ResultType,
        meta: Option<&Map<String, Value>>,
    ) -> RpcResponse {
        let meta =
            meta.map(|meta| json::object(meta.iter().map(|(key, value)| (key, value.to_string()))));
        self.finish_with_raw_meta(revision, server_info, result_type, meta.as_deref())
    }

    /// The same, with `_meta` as the JSON text of an object.
    pub fn finish_with_raw_meta(
        mut self,
        revision: Revision,
        server_info: &str,
        result_type: ResultType,
        meta: Option<&str>,
    ) -> RpcResponse {
        let stateless = revision.is_stateless();
        if stateless {
            self.member("resultType").push_str(match result_type {
                ResultType::Complete | ResultType::Cacheable(_) => "\"complete\"",
                ResultType::InputRequired => "\"input_required\"",
                ResultType::Task => "\"task\"",
            });
            if let ResultType::Cacheable(Cache { ttl, public }) = result_type {
                let millis = ttl.as_millis().min(1 << 52) as u64;
                self.member("ttlMs").push_str(itoa::Buffer::new().format(millis));
                let scope = if public { "\"public\"" } else { "\"private\"" };
                self.member("cacheScope").push_str(scope);
            }
        }
        if stateless && meta.is_none() {
            self.out.push_str(r#","_meta":{"io.modelcontextprotocol/serverInfo":"#);
            self.out.push_str(server_info);
            self.out.push('}');
        } else if meta.is_some() {
            let out = self.member("_meta");
            out.push('{');
            for (key, raw) in meta.and_then(json::members).into_iter().flatten() {
                let _ = write!(out, "{}:{raw},", json::quoted(&key));
            }
            if stateless {
                out.extend(["\"io.modelcontextprotocol/serverInfo\":", server_info]);
            } else if out.ends_with(',') {
                out.pop();
            }
            out.push('}');
        }
        let has_envelope = self.start > 1;
        self.out.push_str(if has_envelope { "}}" } else { "}" });
        RpcResponse { text: self.out, status: Status::Ok, charge: None }
    }
}
