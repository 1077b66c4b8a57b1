//! The headers that repeat parts of the body, for gateways to route by. They must agree with it,
//! or a gateway would approve one thing and the server do another.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName};
use mcpfn_core::catalog::ItemDetails;
use mcpfn_core::transport::Runtime;
use mcpfn_core::{Caller, Revision, Server};
use mcpfn_schema::headers::Mirrored;
use mcpfn_schema::number::integer_digits;
use mcpfn_wire::envelope::{Envelope, Incoming};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::json::{each_member, excerpt, text};
use mcpfn_wire::method::Method;

use crate::repeated::{self, is_copies_of, one_copy};

static VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
static METHOD: HeaderName = HeaderName::from_static("mcp-method");
static NAME: HeaderName = HeaderName::from_static("mcp-name");

fn decoded<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
    expected: Option<&'a str>,
) -> Result<Option<Cow<'a, str>>, RpcError> {
    let Some(line) = repeated::line(headers, name)? else { return Ok(None) };
    // Copies are told apart before decoding, as that is where a proxy joins them.
    let value =
        expected.filter(|value| is_copies_of(line, value)).unwrap_or_else(|| one_copy(line));
    let Some(encoded) = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="))
    else {
        return Ok(Some(value.into()));
    };
    let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(|text| Some(text.into()))
        .ok_or_else(|| RpcError::header_mismatch(format!("`{name}` is not valid base64 of UTF-8")))
}

fn agree(name: &HeaderName, header: Option<&str>, body: Option<&str>) -> Result<(), RpcError> {
    if header == body { Ok(()) } else { Err(mismatch(name, header, body)) }
}

#[cold]
fn mismatch(name: &HeaderName, header: Option<&str>, body: Option<&str>) -> RpcError {
    let shown = |value: Option<&str>| {
        value.map_or("missing".to_owned(), |value| format!("`{}`", excerpt(value)))
    };
    RpcError::header_mismatch(format!(
        "`{name}` is {}, but in the body it is {}",
        shown(header),
        shown(body)
    ))
}

/// The revision that the headers state.
pub(crate) fn stated_revision(headers: &HeaderMap) -> Result<Option<Revision>, RpcError> {
    revision_of(repeated::token(headers, &VERSION)?)
}

fn revision_of(date: Option<&str>) -> Result<Option<Revision>, RpcError> {
    date.map(|date| Revision::parse(date).ok_or_else(|| RpcError::unsupported_version(date)))
        .transpose()
}

/// Checks the headers, and returns the revision that they state.
pub(crate) fn check(
    server: &Server,
    headers: &HeaderMap,
    incoming: &Incoming,
    caller: Option<&Caller>,
) -> Result<Option<Revision>, RpcError> {
    let Incoming::One(message) = incoming else {
        let revision = stated_revision(headers)?;
        return match revision.filter(|revision| revision.is_stateless()) {
            Some(revision) => Err(RpcError::no_batches(revision)),
            None => Ok(revision),
        };
    };
    let in_body = message.text(Field::Version);
    if in_body.is_none() && message.method() == Some(Method::Initialize) {
        // The revision is about to be negotiated.
        return Ok(None);
    }
    let stated = repeated::token(headers, &VERSION)?;
    if in_body.is_some() {
        agree(&VERSION, stated, in_body.as_deref())?;
    }
    let revision = revision_of(stated)?;
    if revision.is_some_and(Revision::is_stateless) && message.is_request() {
        check_request(server, headers, message, caller)?;
    }
    Ok(revision)
}

fn check_request(
    server: &Server,
    headers: &HeaderMap,
    message: &Envelope,
    caller: Option<&Caller>,
) -> Result<(), RpcError> {
    agree(
        &METHOD,
        repeated::line(headers, &METHOD)?.map(one_copy),
        message.text(Field::Method).as_deref(),
    )?;
    // A body that names no target gets the runtime's error, which says more.
    let Some(target) =
        message.method().and_then(Method::target).and_then(|field| message.text(field))
    else {
        return Ok(());
    };
    agree(&NAME, decoded(headers, &NAME, Some(&target))?.as_deref(), Some(&target))?;
    let tool = match message.method() {
        Some(Method::CallTool) => server.tool(&target, caller),
        method => {
            method.filter(|method| method.names_event()).and_then(|_| server.event(&target, caller))
        }
    };
    let arguments = message.raw(Field::Arguments).unwrap_or("{}");
    tool.iter()
        .flat_map(|tool| tool.mirrored())
        .try_for_each(|mirrored| check_argument(headers, arguments, mirrored))
}

fn check_argument(
    headers: &HeaderMap,
    arguments: &str,
    mirrored: &Mirrored,
) -> Result<(), RpcError> {
    let Ok(name) = HeaderName::try_from(format!("mcp-param-{}", mirrored.header)) else {
        return Ok(());
    };
    let mut raw = Some(arguments);
    for key in &mirrored.path {
        // The runtime would unpack an object from a string, where a gateway sees no value.
        let is_packed = raw.and_then(text).is_some_and(|text| text.trim_start().starts_with('{'));
        let (mut found, mut count) = (None, 0);
        each_member(raw.unwrap_or_default(), &mut |name, value| {
            if name == key {
                (found, count) = (Some(value), count + 1);
            }
        });
        raw = found.filter(|raw| *raw != "null");
        if is_packed || count > 1 {
            return Err(RpcError::header_mismatch(format!(
                "`{key}` must be in the arguments at most once, and those must be an object and not text"
            )));
        }
    }
    let body = raw.map(|raw| text(raw).unwrap_or(raw.into()));
    let header = decoded(headers, &name, body.as_deref())?;
    let as_integer =
        |text: &str| text.parse::<serde_json::Number>().ok().and_then(|_| integer_digits(text));
    match raw.and_then(as_integer) {
        Some(integer) if header.as_deref().and_then(as_integer).as_ref() == Some(&integer) => {
            Ok(())
        }
        _ => agree(&name, header.as_deref(), body.as_deref()),
    }
}
