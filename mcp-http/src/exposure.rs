//! Keeps a server that has no authorization to this machine, unless it is meant to be open.

use std::net::SocketAddr;

use http::StatusCode;
use http::request::Parts;
use mcpfn_wire::host::is_loopback;

use crate::auth::Auth;
use crate::guard::host_of;
use crate::public_url::{PublicUrl, ip_address};
use crate::response::{self, Response};
use crate::setup_error::SetupError;

pub(crate) enum Protection {
    Auth(Box<Auth>),
    /// There is none, on purpose.
    Open,
    LoopbackOnly,
}

impl Protection {
    pub(crate) fn of(given: Option<Auth>) -> Protection {
        match (given, token_from_environment()) {
            (Some(auth), _) if !auth.is_none() => Protection::Auth(Box::new(auth)),
            (_, Some(token)) => Protection::Auth(Box::new(Auth::token(token))),
            (Some(_), None) => Protection::Open,
            (None, None) => Protection::LoopbackOnly,
        }
    }
}

/// Container tools pass on a variable that is not set as an empty one.
fn token_from_environment() -> Option<String> {
    let token = std::env::var_os("MCPFN_TOKEN")?.to_string_lossy().into_owned();
    (!token.trim().is_empty()).then_some(token)
}

pub(crate) fn is_loopback_address(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

pub(crate) fn refuse_open_address(address: SocketAddr) -> Result<(), SetupError> {
    if is_loopback_address(address) {
        return Ok(());
    }
    Err(SetupError::Unprotected { place: address.to_string() })
}

pub(crate) fn refuse_open_url(url: &PublicUrl) -> Result<(), SetupError> {
    if is_loopback(&url.host) {
        return Ok(());
    }
    Err(SetupError::Unprotected { place: url.origin.clone() })
}

/// Inside another application the socket is not ours to see. A request to an address that is not
/// loopback shows that it is open, so that its author finds out with the first honest client.
pub(crate) fn refuse_remote_request(parts: &Parts) -> Option<Response> {
    let address = ip_address(host_of(parts)?)?;
    let why = "This server has no authorization, so it serves only loopback. Give it an `Auth`, set \
        MCPFN_TOKEN, or to serve anyone on purpose give it `Auth::none()`.";
    (!address.to_canonical().is_loopback()).then(|| response::refusal(StatusCode::FORBIDDEN, why))
}
