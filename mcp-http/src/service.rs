//! Routes a request, once it has passed the guard and shown its token.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::request::Parts;
use http::{Method, Request, StatusCode, header};
use mcpfn_core::backend::BoxFuture;
use mcpfn_core::transport::{Reply, RpcError, Status};
use mcpfn_core::{BuildError, Caller, Server};

use crate::auth::Gate;
use crate::guard::{self, Guard};
use crate::options::{PublicUrl, WELL_KNOWN};
use crate::response::{self, Response};
use crate::{Body, Options, request};

/// A server as a tower `Service`, to mount under any path.
///
/// Paths that end in `/sse`, `/messages` and `/health` are those routes; any other is the MCP
/// endpoint. With no [`Auth`](crate::Auth), a `Caller` in the request's extensions is the caller.
#[derive(Clone)]
pub struct Service(pub(crate) Arc<Site>);

pub(crate) struct Site {
    pub server: Server,
    pub options: Options,
    pub public: Option<PublicUrl>,
    /// The service has the port to itself, so it knows its whole paths.
    pub is_standalone: bool,
    guard: Guard,
    gate: Option<Gate>,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Mcp,
    Sse,
    Messages,
    Health,
    Metadata,
    Unknown,
}

impl Service {
    /// Serves `server` with the [`Options`] that its builder was given.
    pub fn new(server: Server) -> Result<Service, BuildError> {
        Service::assemble(server, None, None)
    }

    /// A service that has `address` to itself.
    #[doc(hidden)]
    pub fn standalone(
        server: Server,
        address: SocketAddr,
        public_url: Option<String>,
    ) -> Result<Service, BuildError> {
        Service::assemble(server, Some(address), public_url)
    }

    fn assemble(
        server: Server,
        address: Option<SocketAddr>,
        public_url: Option<String>,
    ) -> Result<Service, BuildError> {
        let options =
            server.state::<Options>().map(|options| Options::clone(&options)).unwrap_or_default();
        let local = address
            .filter(|address| address.ip().is_loopback())
            .map(|address| format!("http://{address}"));
        if address.is_some() && local.is_none() && options.auth.is_none() {
            tracing::warn!(target: "mcpfn", "listening beyond loopback with no authorization: anyone who can reach the port can use every tool (`http::Options::auth`)");
        }
        let site = (|| {
            let public = public_url
                .or(options.public_url.clone())
                .or(local)
                .as_deref()
                .map(PublicUrl::parse)
                .transpose()?;
            let guard = Guard::new(&options, public.as_ref())?;
            let gate =
                options.auth.clone().map(|auth| Gate::new(auth, public.as_ref())).transpose()?;
            Ok(Site { server, options, public, is_standalone: address.is_some(), guard, gate })
        })();
        site.map(|site| Service(Arc::new(site))).map_err(BuildError::of)
    }

    /// Where OAuth clients look for the resource's metadata. It lies outside the path that the
    /// service is mounted under, so route it to the service too.
    pub fn metadata_path(&self) -> String {
        format!("{WELL_KNOWN}{}", self.0.public.as_ref().map_or("/mcp", |url| &url.path))
    }

    /// Ends the open streams, which would otherwise hold up a graceful shutdown.
    pub fn stop(&self) {
        self.0.server.stop();
    }
}

impl<B: http_body::Body<Data: Send, Error: Send> + Send + 'static>
    tower_service::Service<Request<B>> for Service
{
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (site, (parts, body)) = (self.0.clone(), request.into_parts());
        let parts = Arc::new(parts);
        Box::pin(async move { Ok(site.respond(parts, body).await) })
    }
}

impl Site {
    fn route(&self, path: &str) -> Route {
        let path = path.trim_end_matches('/');
        let (parent, last) = path.rsplit_once('/').unwrap_or_default();
        let public = self.public.as_ref();
        // A proxy may or may not strip the public URL's prefix.
        let is_ours = !self.is_standalone
            || parent.is_empty()
            || public.is_some_and(|url| url.parent() == parent);
        match last {
            _ if path.starts_with(WELL_KNOWN) => Route::Metadata,
            _ if public.is_some_and(|url| url.path == path) => Route::Mcp,
            _ if !is_ours || path.starts_with("/.well-known/") => Route::Unknown,
            "health" => Route::Health,
            "sse" | "messages" if !self.options.sse => Route::Unknown,
            "sse" => Route::Sse,
            "messages" => Route::Messages,
            _ if last == "mcp" || !self.is_standalone => Route::Mcp,
            _ => Route::Unknown,
        }
    }

    pub(crate) async fn respond(&self, parts: Arc<Parts>, body: impl http_body::Body) -> Response {
        let route = self.route(parts.uri.path());
        if route == Route::Health {
            return response::json(StatusCode::OK, r#"{"status":"ok"}"#.to_owned());
        }
        let origin = parts.headers.get(header::ORIGIN).cloned();
        if let Some(refusal) = origin.as_ref().and_then(|origin| self.guard.refuse_origin(origin)) {
            return refusal;
        }
        let mut response = match self.guard.refuse_host(&parts) {
            Some(refusal) => refusal,
            None => self.admit(route, parts, body).await.unwrap_or_else(|refusal| *refusal),
        };
        if let Some(origin) = origin {
            guard::share(&mut response, origin);
        }
        response
    }

    async fn admit(
        &self,
        route: Route,
        parts: Arc<Parts>,
        body: impl http_body::Body,
    ) -> Result<Response, Box<Response>> {
        let not_found = || {
            let endpoint = self.public.as_ref().map_or("/mcp", |url| &url.path);
            response::refusal(
                StatusCode::NOT_FOUND,
                format!("Nothing is here. The MCP endpoint is {endpoint}."),
            )
        };
        match route {
            _ if parts.method == Method::OPTIONS => return Ok(guard::preflight(&parts)),
            Route::Metadata => {
                return Ok(self
                    .gate
                    .as_ref()
                    .and_then(|gate| gate.metadata(&self.server))
                    .unwrap_or_else(not_found));
            }
            Route::Unknown => return Ok(not_found()),
            _ => {}
        }
        let caller = match &self.gate {
            Some(gate) => Some(Box::pin(gate.identify(&parts.headers)).await?),
            None => parts.extensions.get::<Caller>().cloned(),
        };
        let outcome = match (route, &parts.method) {
            (Route::Mcp | Route::Messages, &Method::POST) => {
                let body = request::read_body(
                    &parts,
                    body,
                    self.server.limits().max_message_size,
                    self.options.idle_timeout,
                )
                .await?;
                if route == Route::Mcp {
                    self.post(parts, body, caller).await
                } else {
                    Box::pin(self.post_message(parts, body, caller)).await
                }
            }
            (Route::Mcp, &Method::GET | &Method::DELETE) => {
                Box::pin(self.manage_session(&parts, caller)).await
            }
            (Route::Sse, &Method::GET) => Box::pin(self.open_sse(caller)).await,
            (Route::Sse, _) => Ok(response::wrong_method(
                "GET",
                "GET opens the HTTP+SSE stream. Streamable HTTP is at /mcp.",
            )),
            _ => Ok(response::wrong_method("POST", "Send messages with POST.")),
        };
        Ok(outcome.unwrap_or_else(|refusal| self.reply(refusal)))
    }

    /// A reply as plain JSON, with the status that it calls for.
    pub(crate) fn reply(&self, reply: Reply) -> Response {
        let status = match &reply.status {
            Status::Ok => StatusCode::OK,
            Status::BadRequest => StatusCode::BAD_REQUEST,
            Status::NotFound => StatusCode::NOT_FOUND,
            Status::Forbidden(_) => StatusCode::FORBIDDEN,
            Status::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        let mut response = response::json(status, reply.text);
        if let (Status::Forbidden(scopes), Some(gate)) = (&reply.status, &self.gate) {
            gate.challenge(&mut response, &[("error", "insufficient_scope"), ("scope", scopes)]);
        }
        response
    }
}

/// Reports an error that belongs to no one message.
pub(crate) fn unaddressed(error: RpcError) -> Reply {
    error.reply(None)
}
