//! Sends requests. It follows no redirect, since each caller knows better which are safe.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::host;
use reqwest::header::{ACCEPT_ENCODING, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, Method, RequestBuilder, Response, Url};

/// Servers close idle connections after as little as five seconds. A request that meets one as it
/// closes cannot be sent again, since it may have run.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

mcpfn_wire::error_enum! {
    /// Why a request failed. It names no more of a URL than its origin, as the rest may hold a key.
    pub enum WebError {
        Setup { cause: String } => "HTTP cannot be set up: {cause}",
        Unreachable { origin: String, cause: String } => "the connection to {origin} could not be made: {cause}",
        Broken { origin: String, cause: String } => "the connection to {origin} broke: {cause}",
        NoRoom { why: String } => "{why}",
    }
}

impl From<reqwest::Error> for WebError {
    fn from(error: reqwest::Error) -> WebError {
        let origin = error.url().map_or("the server".to_owned(), origin);
        if error.is_connect() {
            return WebError::Unreachable { origin, cause: root_cause(error) };
        }
        WebError::Broken { origin, cause: root_cause(error) }
    }
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let last = std::iter::successors(error.source(), |&cause| cause.source()).last();
    last.map_or_else(|| error.to_string(), ToString::to_string)
}

/// Its pools of connections are made on first use, since loading certificates takes a while.
pub struct Web {
    /// As a pointer, it keeps TLS out of a program that can only start children.
    build: fn(ClientBuilder) -> reqwest::Result<Client>,
    extra_roots: Vec<Certificate>,
    connect_timeout: Option<Duration>,
    loopback: OnceLock<Result<Client, WebError>>,
    remote: OnceLock<Result<Client, WebError>>,
}

impl Default for Web {
    fn default() -> Web {
        Web {
            build: ClientBuilder::build,
            extra_roots: Vec::new(),
            connect_timeout: None,
            loopback: OnceLock::new(),
            remote: OnceLock::new(),
        }
    }
}

impl Web {
    /// One that trusts these certificates beside the system's.
    pub fn trusting(extra_roots: Vec<Certificate>) -> Web {
        Web { extra_roots, ..Web::default() }
    }

    /// One whose clients `build` finishes, as with a resolver of its own.
    pub fn built_by(build: fn(ClientBuilder) -> reqwest::Result<Client>) -> Web {
        Web { build, ..Web::default() }
    }

    /// One that gives up on a connection that takes longer than this to make.
    pub fn connecting_within(limit: Duration) -> Web {
        Web { connect_timeout: Some(limit), ..Web::default() }
    }

    /// Starts a request.
    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, WebError> {
        let is_loopback = is_loopback(&url);
        let cell = if is_loopback { &self.loopback } else { &self.remote };
        let client = cell.get_or_init(|| {
            // A server that compresses a stream holds its events back. One that does so anyway is decoded.
            let identity = (ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            let builder = Client::builder()
                .user_agent(concat!("mcpfn/", env!("CARGO_PKG_VERSION")))
                .default_headers([identity].into_iter().collect())
                .redirect(Policy::none())
                .pool_idle_timeout(IDLE_TIMEOUT)
                .tls_certs_merge(self.extra_roots.clone());
            let builder =
                self.connect_timeout.into_iter().fold(builder, ClientBuilder::connect_timeout);
            // A proxy would take the address for its own.
            let builder = if is_loopback { builder.no_proxy() } else { builder };
            (self.build)(builder).map_err(|error| WebError::Setup { cause: root_cause(error) })
        });
        Ok(client.as_ref().map_err(Clone::clone)?.request(method, url))
    }
}

/// A response's body, up to a limit.
pub struct Body {
    /// What was read.
    pub bytes: Vec<u8>,
    /// There was more than the limit.
    pub is_cut: bool,
}

impl Body {
    /// Reads at most `limit` bytes.
    pub async fn read(response: Response, limit: usize) -> Result<Body, WebError> {
        Body::read_counted(response, limit, |_| Ok(())).await
    }

    /// The same, but it tells `count` how many it holds as they come, and stops if that fails.
    pub async fn read_counted(
        mut response: Response,
        limit: usize,
        mut count: impl FnMut(usize) -> Result<(), RpcError>,
    ) -> Result<Body, WebError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            count(bytes.len() + chunk.len())
                .map_err(|refusal| WebError::NoRoom { why: refusal.message })?;
            bytes.extend_from_slice(&chunk);
            if bytes.len() > limit {
                bytes.truncate(limit);
                return Ok(Body { bytes, is_cut: true });
            }
        }
        Ok(Body { bytes, is_cut: false })
    }

    /// Its bytes, unless it was cut.
    pub fn whole(self) -> Option<Vec<u8>> {
        (!self.is_cut).then_some(self.bytes)
    }
}

/// Whether `url` leads to this machine.
pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(host::is_loopback)
}

/// Whether its scheme is `http` or `https`.
pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// How a URL is named in an error.
pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
