//! Routes a request, once it has passed the guard and shown its token.

use std::sync::Arc;

use http::request::Parts;
use http::{Method, StatusCode, header};
use mcpfn_core::Caller;
use mcpfn_core::transport::resume_tasks;

use crate::endpoint::{Endpoint, NeededScopes};
use crate::http_request::HttpRequest;
use crate::public_url::WELL_KNOWN;
use crate::response::{self, Response};
use crate::{card, exposure, guard, request, sse, streamable};

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Mcp,
    Sse,
    Messages,
    Health,
    Card,
    Metadata,
    Unknown,
}

impl Route {
    fn of(endpoint: &Endpoint, path: &str) -> Route {
        if path == "/mcp" {
            return Route::Mcp;
        }
        let path = path.trim_end_matches('/');
        let (parent, last) = path.rsplit_once('/').unwrap_or_default();
        let public = endpoint.public_url.as_ref();
        // A proxy may or may not strip the public URL's prefix.
        let is_ours = !endpoint.is_standalone
            || parent.is_empty()
            || public.is_some_and(|url| url.parent() == parent);
        match last {
            _ if path.starts_with(WELL_KNOWN) => Route::Metadata,
            _ if public
                .is_some_and(|url| url.path == path || (url.has_root && path.is_empty())) =>
            {
                Route::Mcp
            }
            "server-card"
                if !parent.ends_with("server-card")
                    && Route::of(endpoint, parent) == Route::Mcp =>
            {
                Route::Card
            }
            _ if !is_ours || path.starts_with("/.well-known/") => Route::Unknown,
            "health" => Route::Health,
            "sse" | "messages" if !endpoint.options.sse => Route::Unknown,
            "sse" => Route::Sse,
            "messages" => Route::Messages,
            _ if last == "mcp" || !endpoint.is_standalone => Route::Mcp,
            _ => Route::Unknown,
        }
    }
}

pub(crate) async fn respond(
    endpoint: &Arc<Endpoint>,
    parts: Arc<Parts>,
    body: impl http_body::Body,
) -> Response {
    let route = Route::of(endpoint, parts.uri.path());
    // A service may have been made before there was a runtime.
    resume_tasks(&endpoint.server);
    if route == Route::Health {
        return response::json(StatusCode::OK, r#"{"status":"ok"}"#.to_owned());
    } else if is_probe_for_readiness(endpoint, &parts) {
        return Box::pin(endpoint.readiness()).await;
    } else if route == Route::Card && card::is_public(endpoint) {
        return card::respond(endpoint, &parts);
    }
    let origin = parts.headers.get(header::ORIGIN).cloned();
    if let Some(refusal) = origin.as_ref().and_then(|origin| endpoint.guard.refuse_origin(origin)) {
        return refusal;
    }
    let refusal = endpoint.guard.refuse_host(&parts);
    let gate = endpoint.gate.as_ref().map(|gate| (gate, parts.clone()));
    #[cfg(feature = "login")]
    let login = endpoint
        .gate
        .as_ref()
        .and_then(|gate| gate.login.as_ref())
        .filter(|_| parts.method != Method::OPTIONS);
    #[cfg(feature = "login")]
    if refusal.is_none()
        && let Some((issuer, route)) =
            login.and_then(|issuer| Some((issuer, mcpfn_login::Route::of(parts.uri.path())?)))
    {
        let wait = endpoint.options.idle_timeout;
        let mut response =
            Box::pin(crate::login::respond((issuer, &endpoint.server), route, parts, body, wait))
                .await;
        origin.into_iter().for_each(|origin| guard::share(&mut response, origin));
        return response;
    }
    let mut response = match refusal.or_else(|| without_token(endpoint, route, &parts)) {
        Some(response) => response,
        None => with_token(endpoint, route, parts, body).await.unwrap_or_else(|refusal| *refusal),
    };
    if let Some((gate, parts)) = gate
        && let Some(NeededScopes(scopes)) = response.extensions_mut().remove()
    {
        gate.discovery.ask_for_scopes(&mut response, &parts, &scopes);
    }
    if let Some(origin) = origin {
        guard::share(&mut response, origin);
    }
    response
}

/// A service may be mounted at a path that ends in `/ready`, and its clients must still get through.
fn is_probe_for_readiness(endpoint: &Endpoint, parts: &Parts) -> bool {
    let is_probe = [Method::GET, Method::HEAD].contains(&parts.method)
        && !parts.headers.contains_key("mcp-session-id");
    let parent = parts.uri.path().trim_end_matches('/').strip_suffix("/ready").filter(|_| is_probe);
    parent.is_some_and(|parent| Route::of(endpoint, &format!("{parent}/health")) == Route::Health)
}

/// The response, if it is one that anybody may have.
fn without_token(endpoint: &Endpoint, route: Route, parts: &Parts) -> Option<Response> {
    let not_found = || {
        let why = format!("Nothing is here. The MCP endpoint is {}.", endpoint.path());
        response::refusal(StatusCode::NOT_FOUND, why)
    };
    match route {
        _ if parts.method == Method::OPTIONS => Some(guard::preflight(parts)),
        Route::Metadata => {
            let metadata = endpoint
                .gate
                .as_ref()
                .and_then(|gate| gate.discovery.metadata(&endpoint.server, parts));
            Some(metadata.unwrap_or_else(not_found))
        }
        Route::Unknown => Some(not_found()),
        _ => None,
    }
}

// The rarer paths are boxed, so that a POST to the endpoint has a small future.
async fn with_token(
    endpoint: &Arc<Endpoint>,
    route: Route,
    parts: Arc<Parts>,
    body: impl http_body::Body,
) -> Result<Response, Box<Response>> {
    let caller = match &endpoint.gate {
        Some(gate) => {
            Some(Box::pin(gate.identify(&endpoint.server, &HttpRequest(parts.clone()))).await?)
        }
        None => parts.extensions.get::<Caller>().cloned(),
    };
    if !endpoint.is_standalone
        && endpoint.is_for_loopback
        && caller.is_none()
        && let Some(refusal) = exposure::refuse_remote_request(&parts)
    {
        return Ok(refusal);
    }
    let outcome = match (route, &parts.method) {
        (Route::Mcp | Route::Messages, &Method::POST) => {
            let body = request::read_body(endpoint, &parts, body, caller.as_ref()).await?;
            if route == Route::Mcp {
                streamable::post(endpoint, parts, body, caller).await
            } else {
                Box::pin(sse::post(endpoint, parts, body, caller)).await
            }
        }
        (Route::Mcp, &Method::GET | &Method::DELETE) => {
            Box::pin(streamable::manage_session(endpoint, &parts, caller)).await
        }
        (Route::Card, _) => Ok(card::respond(endpoint, &parts)),
        (Route::Sse, &Method::GET) => Box::pin(sse::open(endpoint, &parts, caller)).await,
        (Route::Sse, _) => {
            let why = "GET opens the HTTP+SSE stream. Streamable HTTP is at /mcp.";
            Ok(response::wrong_method("GET", why))
        }
        _ => Ok(response::wrong_method("POST", "Send messages with POST.")),
    };
    Ok(outcome.unwrap_or_else(|refusal| endpoint.json(refusal)))
}
