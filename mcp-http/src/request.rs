//! Reads a request's body.

use std::pin::{Pin, pin};
use std::time::Duration;

use bytes::{Buf, BufMut};
use http::request::Parts;
use http::{StatusCode, header};
use http_body_util::BodyExt;
use mcpfn_core::Caller;
use mcpfn_core::transport::{Budget, Runtime, UNCOUNTED};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::response::Charge;
use tokio::time::timeout;

use crate::endpoint::Endpoint;
use crate::response::{self, Response};

/// A client that is silent for this long has stopped writing.
const DISCARD_PAUSE: Duration = Duration::from_millis(100);

/// A body, which is counted against the budget as it grows.
#[derive(Default)]
pub(crate) struct Received {
    pub bytes: Vec<u8>,
    pub charge: Charge,
}

impl Received {
    /// What is counted is the room that is made, and not what was promised: a client that declares a
    /// large body and sends none holds nothing.
    fn grow_to(&mut self, capacity: usize, budget: impl Fn() -> Budget) -> Result<(), RpcError> {
        if capacity > UNCOUNTED {
            self.charge = None;
            self.charge = budget().charge(capacity)?;
        }
        self.bytes.reserve_exact(capacity - self.bytes.len());
        Ok(())
    }
}

/// Reads on for a moment, keeping nothing. Closing with a body unread resets the connection, and a
/// client that is still writing then never sees why.
async fn discard(mut body: Pin<&mut impl http_body::Body>) {
    let read = async { while let Ok(Some(Ok(_))) = timeout(DISCARD_PAUSE, body.frame()).await {} };
    let _ = timeout(DISCARD_PAUSE * 10, read).await;
}

/// Reads a JSON body, within the limits on its size and on the wait for it.
pub(crate) async fn read_body(
    endpoint: &Endpoint,
    parts: &Parts,
    body: impl http_body::Body,
    caller: Option<&Caller>,
) -> Result<Received, Box<Response>> {
    let limit = endpoint.server.limits().max_message_size;
    let wait = endpoint.options.idle_timeout;
    let budget = || endpoint.server.budget(caller);
    let no_room = |error: RpcError| Box::new(endpoint.json(error.response(None)));
    let refuse = |status, why: &str| Box::new(response::refusal(status, why));
    let is_json = parts.headers.get(header::CONTENT_TYPE).is_none_or(|value| {
        let media = value.as_bytes().split(|&byte| byte == b';').next().unwrap_or_default();
        media.trim_ascii().eq_ignore_ascii_case(b"application/json")
    });
    if !is_json {
        return Err(refuse(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Send `Content-Type: application/json`.",
        ));
    }
    let too_large = || {
        Box::new(response::json(
            StatusCode::PAYLOAD_TOO_LARGE,
            RpcError::too_large(limit).response(None),
        ))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let declared = body.size_hint().exact().map(|size| size as usize);
    let mut body = pin!(body);
    if let Some(Err(error)) =
        declared.filter(|size| *size > UNCOUNTED).map(|size| budget().expect(size))
    {
        if !parts.headers.contains_key(header::EXPECT) {
            Box::pin(discard(body)).await;
        }
        return Err(no_room(error));
    }
    let read = async {
        let mut received = Received::default();
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|_| refuse(StatusCode::BAD_REQUEST, "The body was cut short."))?;
            let Ok(data) = frame.into_data() else { continue };
            let needed = received.bytes.len() + data.remaining();
            if needed > limit {
                return Err(too_large());
            }
            if needed > received.bytes.capacity() {
                let doubled = (received.bytes.capacity() * 2).min(declared.unwrap_or(limit));
                if let Err(error) = received.grow_to(needed.max(doubled), budget) {
                    drop((received, data));
                    Box::pin(discard(body)).await;
                    return Err(no_room(error));
                }
            }
            received.bytes.put(data);
        }
        Ok(received)
    };
    tokio::select! {
        biased;
        outcome = read => outcome,
        // In a block, so that no timer is made for a body that has already arrived.
        () = async { Box::pin(tokio::time::sleep(wait)).await } => {
            Err(refuse(StatusCode::REQUEST_TIMEOUT, "The body did not arrive in time (`http::Options::idle_timeout`)."))
        }
    }
}
