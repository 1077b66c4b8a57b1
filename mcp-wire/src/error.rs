//! JSON-RPC errors, and their codes.

use serde_json::{Value, json};

use crate::json;
use crate::method::Method;
use crate::response::{RpcResponse, Status};
use crate::revision::{Revision, RevisionFeatures, supported_dates};

/// The message is not JSON.
pub const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
/// The peer has no such method.
pub const METHOD_NOT_FOUND: i32 = -32601;
/// The request's parameters are wrong.
pub const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
const RESOURCE_NOT_FOUND: i32 = -32002;
/// An HTTP header disagrees with the request's body.
pub const HEADER_MISMATCH: i32 = -32020;
/// The request needs a capability that the client did not declare.
pub const MISSING_CAPABILITY: i32 = -32021;
/// The server does not speak the revision that was asked for.
pub const UNSUPPORTED_VERSION: i32 = -32022;

/// There is no such event, or no such subscription.
pub const NOT_FOUND: i32 = -32023;
/// The caller may not have this event.
pub const FORBIDDEN: i32 = -32024;
/// A limit on subscriptions has been reached.
pub const EXHAUSTED: i32 = -32025;
/// The event is not delivered in this way.
pub const UNSUPPORTED: i32 = -32026;
/// A webhook's receiver did not pass its challenge.
pub const CALLBACK_FAILED: i32 = -32027;

/// A JSON-RPC error.
#[derive(Clone, Debug)]
pub struct RpcError {
    /// Its code, such as -32602.
    pub code: i32,
    /// What went wrong, in a sentence.
    pub message: String,
    data: Option<Box<Value>>,
    /// The JSON text of the whole, if it comes from another server.
    foreign: Option<Box<str>>,
    status: Status,
}

impl RpcError {
    /// An error with any code.
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        RpcError { code, message: message.into(), data: None, foreign: None, status: Status::Ok }
    }

    /// Another server's error, from its JSON text, which is passed on as it is.
    pub fn foreign(raw: &str) -> Self {
        let code = json::find_member(raw, "code").and_then(|code| code.parse().ok());
        let message = json::find_member(raw, "message").and_then(json::text);
        let Some((code, message)) = code.zip(message) else {
            return Self::internal(format!("The upstream failed: {}", json::excerpt(raw)));
        };
        let status = if code == MISSING_CAPABILITY { Status::BadRequest } else { Status::Ok };
        let foreign = Some(json::on_one_line(raw.to_owned()).into());
        RpcError { foreign, status, ..Self::new(code, message) }
    }

    /// A request that cannot be served as it was sent.
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(INVALID_REQUEST, message).status(Status::BadRequest)
    }

    /// A message of more than `limit` bytes.
    pub fn too_large(limit: usize) -> Self {
        Self::invalid_request(format!(
            "The message is over {limit} bytes (`Limits::max_message_size`)."
        ))
    }

    /// A header that is missing or disagrees with the body.
    pub fn header_mismatch(why: impl std::fmt::Display) -> Self {
        Self::new(HEADER_MISMATCH, format!("Header mismatch: {why}.")).status(Status::BadRequest)
    }

    /// A revision that is not served.
    pub fn unsupported_version(requested: &str) -> Self {
        Self::new(UNSUPPORTED_VERSION, "Unsupported protocol version")
            .data(json!({"supported": supported_dates(), "requested": json::excerpt(requested)}))
            .status(Status::BadRequest)
    }

    /// A batch, at a revision that has none.
    pub fn no_batches(revision: Revision) -> Self {
        Self::invalid_request(format!(
            "Revision {revision} has no batches; send one message at a time."
        ))
    }

    /// A refusal that may not hold for long.
    pub fn unavailable(message: impl ToString) -> Self {
        Self::internal(message.to_string()).status(Status::Unavailable)
    }

    /// A method that is not known, or that `revision` lacks. `name` is as the client wrote it.
    pub fn unknown_method(method: Method, name: &str, revision: Revision) -> Self {
        let name = json::excerpt(name);
        let why = if revision.has_method(method) {
            format!("Method not found: `{name}`.")
        } else {
            format!("Method not found: revision {revision} has no `{name}`.")
        };
        // On a session, HTTP 404 would mean that the session has ended.
        let status = if revision.is_stateless() { Status::NotFound } else { Status::Ok };
        Self::new(METHOD_NOT_FOUND, why).status(status)
    }

    /// A URI at which there is nothing.
    pub fn resource_not_found(uri: &str, revision: Revision) -> Self {
        let code = if revision.is_stateless() { INVALID_PARAMS } else { RESOURCE_NOT_FOUND };
        let why = format!("Resource not found: `{}`.", json::excerpt(uri));
        Self::new(code, why).data(json!({"uri": uri}))
    }

    /// Parameters that are missing, malformed or name nothing.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    /// A failure that is not the client's doing.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(INTERNAL_ERROR, message)
    }

    /// The client has not declared the `required` capabilities.
    pub fn missing_capability(message: impl Into<String>, required: Value) -> Self {
        Self::new(MISSING_CAPABILITY, message)
            .data(json!({"requiredCapabilities": required}))
            .status(Status::BadRequest)
    }

    /// Attaches details for programs.
    pub fn data(self, data: Value) -> Self {
        RpcError { data: Some(Box::new(data)), ..self }
    }

    /// Sets how it looks to a transport that has status codes.
    pub fn status(self, status: Status) -> Self {
        RpcError { status, ..self }
    }

    /// Whether the caller lacks a scope.
    pub fn is_forbidden(&self) -> bool {
        matches!(self.status, Status::Forbidden(_))
    }

    /// Whether the same request may succeed shortly.
    pub fn is_unavailable(&self) -> bool {
        self.status == Status::Unavailable
    }

    /// The `error` member of its response.
    pub fn to_value(&self) -> Value {
        if let Some(Ok(error)) = self.foreign.as_ref().map(|raw| raw.parse()) {
            return error;
        }
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(data) = &self.data {
            error["data"] = Value::clone(data);
        }
        error
    }

    /// The response to the request whose id has this JSON text. Where JSON-RPC has a null id, MCP
    /// has none.
    pub fn response(self, id: Option<&str>) -> RpcResponse {
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        let error =
            self.foreign.as_deref().map_or_else(|| self.to_value().to_string(), String::from);
        RpcResponse {
            charge: None,
            text: format!(r#"{{"jsonrpc":"2.0",{id}"error":{error}}}"#),
            status: self.status,
        }
    }
}
