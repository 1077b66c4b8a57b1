//! The few shapes that a response takes.

use std::cell::Cell;

use http::StatusCode;
use http::header::{self, HeaderMap, HeaderValue};
use mcpfn_core::transport::Outgoing;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::response::RpcResponse;

use crate::body::Body;
use crate::events::Events;

pub(crate) type Response = http::Response<Body>;

thread_local! {
    /// hyper reads each request into the last response's map, and makes a new one if that is too small.
    static SPARE_HEADERS: Cell<HeaderMap> = Cell::default();
}
const LARGEST_SPARE_HEADERS: usize = 48;

/// Keeps the room that a request's headers took, for a later response.
pub(crate) fn recycle(mut headers: HeaderMap) {
    if headers.capacity() <= LARGEST_SPARE_HEADERS {
        headers.clear();
        SPARE_HEADERS.set(headers);
    }
}

pub(crate) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Body::whole(String::new().into()));
    *response.status_mut() = status;
    response
}

pub(crate) fn json(status: StatusCode, message: impl Into<Outgoing>) -> Response {
    let mut response = Response::new(Body::whole(message.into()));
    *response.status_mut() = status;
    *response.headers_mut() = SPARE_HEADERS.take();
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    response
}

/// Refuses a request before its message is looked at.
pub(crate) fn refusal(status: StatusCode, why: impl Into<String>) -> Response {
    json(status, RpcError::invalid_request(why).response(None).text)
}

/// Reports an error that belongs to no one message.
pub(crate) fn without_id(error: RpcError) -> RpcResponse {
    error.response(None)
}

pub(crate) fn wrong_method(allowed: &'static str, why: &str) -> Response {
    let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, why);
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}

pub(crate) fn stream(events: Events) -> Response {
    let mut response = Response::new(Body::events(events));
    let headers = response.headers_mut();
    headers
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream; charset=utf-8"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
