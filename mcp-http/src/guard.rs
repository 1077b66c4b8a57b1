//! Keeps out web pages that would reach the server through the user's browser.

use http::header::{self, HeaderValue};
use http::request::Parts;
use http::{StatusCode, Uri};
use mcpfn_wire::host::is_loopback;
use mcpfn_wire::json::excerpt;

use crate::public_url::{PublicUrl, ip_address};
use crate::response::{self, Response};
use crate::setup_error::SetupError;

#[derive(Clone)]
pub(crate) struct Guard {
    hosts: Vec<String>,
    origins: Vec<String>,
    /// That of the public URL. Most requests have just this as their `Host`, which then needs no parsing.
    own_authority: Option<String>,
}

fn without_port(authority: &str) -> &str {
    authority
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .map_or(authority, |(host, _)| host)
}

/// The name or address that a request was sent to.
pub(crate) fn host_of(parts: &Parts) -> Option<&str> {
    let header =
        || parts.headers.get(header::HOST).map(|host| without_port(host.to_str().unwrap_or("?")));
    parts.uri.host().or_else(header)
}

/// People also write a host with its port, or as a whole URL.
fn host_name(written: &str) -> String {
    let after_scheme = written.trim().rsplit("://").next().unwrap_or_default();
    without_port(after_scheme.split('/').next().unwrap_or_default()).to_owned()
}

/// A `*` in `allowed` stands for any text.
fn matches(allowed: &str, sent: &str) -> bool {
    let Some((start, end)) = allowed.split_once('*') else {
        return allowed.eq_ignore_ascii_case(sent);
    };
    let sent = sent.to_ascii_lowercase();
    let rest = sent.strip_prefix(&start.to_ascii_lowercase());
    rest.is_some_and(|rest| rest.ends_with(&end.to_ascii_lowercase()))
}

impl Guard {
    pub(crate) fn new(
        hosts: &[String],
        origins: &[String],
        public: Option<&PublicUrl>,
    ) -> Result<Guard, SetupError> {
        let hosts = hosts.iter().map(|host| host_name(host));
        // Browsers leave out a default port and any path, whatever the user wrote.
        let origins = origins.iter().map(|origin| match origin.starts_with("http") {
            true => PublicUrl::parse(origin).map(|url| url.origin),
            false if origin == "*" || origin.contains("://") => Ok(origin.clone()),
            false => Err(SetupError::OriginWithoutScheme { origin: origin.to_string() }),
        });
        Ok(Guard {
            own_authority: public.and_then(|url| Some(url.origin.split_once("://")?.1.to_owned())),
            hosts: hosts.chain(public.map(|url| url.host.clone())).collect(),
            origins: origins
                .chain(public.map(|url| Ok(url.origin.clone())))
                .collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn refuse_origin(&self, origin: &HeaderValue) -> Option<Response> {
        let origin = String::from_utf8_lossy(origin.as_bytes());
        let is_allowed = self.origins.iter().any(|allowed| matches(allowed, &origin))
            || origin
                .parse::<Uri>()
                .is_ok_and(|uri| uri.scheme().is_some() && uri.host().is_some_and(is_loopback));
        let why = || {
            format!(
                "The origin `{}` is not allowed. Set `--public-url`, or `http::Options::allow_origin`.",
                excerpt(&origin)
            )
        };
        (!is_allowed).then(|| response::refusal(StatusCode::FORBIDDEN, why()))
    }

    /// DNS rebinding needs a name, so any IP address is fine.
    pub(crate) fn refuse_host(&self, parts: &Parts) -> Option<Response> {
        let is_own = |(own, sent): (&String, &HeaderValue)| sent == own;
        if parts.uri.host().is_none()
            && self.own_authority.as_ref().zip(parts.headers.get(header::HOST)).is_some_and(is_own)
        {
            return None;
        }
        let host = host_of(parts)?;
        let is_allowed = ip_address(host).is_some()
            || is_loopback(host)
            || self.hosts.iter().any(|allowed| matches(allowed, host));
        let why = || {
            format!(
                "The host `{}` is not allowed. Set `--public-url`, `--allow-host` or `http::Options::allow_host`.",
                excerpt(host)
            )
        };
        (!is_allowed).then(|| response::refusal(StatusCode::FORBIDDEN, why()))
    }
}

pub(crate) fn preflight(parts: &Parts) -> Response {
    let mut response = response::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    headers.insert(
        header::ACCESS_CONTROL_ALLOW_METHODS,
        HeaderValue::from_static("GET, POST, DELETE"),
    );
    headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("3600"));
    // The `Mcp-Param-*` headers cannot be listed ahead of time.
    if let Some(wanted) = parts.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

/// Lets a page from an allowed origin read the response.
pub(crate) fn share(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(
        header::ACCESS_CONTROL_EXPOSE_HEADERS,
        HeaderValue::from_static("Mcp-Session-Id, MCP-Protocol-Version, WWW-Authenticate"),
    );
    headers
        .insert(header::VARY, HeaderValue::from_static("Origin, Access-Control-Request-Headers"));
}
