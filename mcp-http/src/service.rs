//! The public face of an endpoint: a tower `Service`.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use http::Request;
use mcpfn_core::transport::build_error;
use mcpfn_core::{BuildError, Server};
use mcpfn_wire::shared::BoxFuture;
use socket2::SockRef;
use tokio::net::TcpListener;

use crate::body::Body;
use crate::endpoint::Endpoint;
use crate::exposure::refuse_open_address;
use crate::listener::{self, LISTEN_QUEUE};
use crate::options::Options;
use crate::public_url::WELL_KNOWN;
use crate::route;

/// A server as a tower `Service`, to mount under any path. In axum, write
/// `Router::new().nest_service("/api", service)`.
///
/// Paths that end in `/sse`, `/messages`, `/health` and `/ready` are those routes; any other is the
/// MCP endpoint. With no [`Auth`](crate::auth::Auth), a `Caller` in the request's extensions is the
/// caller.
///
/// ```
/// use mcpfn::http::Service;
/// use mcpfn::prelude::*;
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let service = Service::new(server!(add).start().await?)?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Service(pub(crate) Arc<Endpoint>);

impl Service {
    /// Serves `server` with the [`Options`] that its builder was given.
    pub fn new(server: Server) -> Result<Service, BuildError> {
        let endpoint = Endpoint::new(server, None, Options::new()).map_err(build_error)?;
        Ok(Service(Arc::new(endpoint)))
    }

    /// Serves HTTP/1.1 and HTTP/2 on `listener` until `shutdown` resolves or the server shuts down.
    /// Then its streams end, and its calls get `Limits::shutdown_timeout` to finish. The server's
    /// other listeners go on. Before the program ends, call [`Server::shutdown`], which also hands
    /// resumable tasks to other replicas.
    ///
    /// It fails at once if `listener` is not on loopback and the server has no `Auth`.
    ///
    /// ```no_run
    /// use mcpfn::http::Service;
    /// use mcpfn::{Result, Server};
    ///
    /// async fn serve_until(server: Server, stop: impl Future<Output = ()>) -> Result<()> {
    ///     let listener = tokio::net::TcpListener::bind("127.0.0.1:8000").await?;
    ///     Service::new(server.clone())?.serve(listener, stop).await?;
    ///     server.shutdown().await
    /// }
    /// ```
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> io::Result<()> {
        if self.0.is_for_loopback {
            refuse_open_address(listener.local_addr()?).map_err(io::Error::other)?;
        }
        SockRef::from(&listener).listen(LISTEN_QUEUE)?;
        listener::serve(&self.0, vec![listener], shutdown).await;
        Ok(())
    }

    /// Returns the path at which OAuth clients look for the protected resource metadata. It lies
    /// outside the path that the service is mounted under, so route it to the service too.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # #[tool]
    /// # fn add(a: i64, b: i64) -> i64 { a + b }
    /// use mcpfn::http::{Auth, Options, Service};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// let options = Options::new().public_url("https://example.com/api/mcp").auth(Auth::token("secret"));
    /// let service = Service::new(server!(add).http(options).start().await?)?;
    /// assert_eq!(service.metadata_path(), "/.well-known/oauth-protected-resource/api/mcp");
    /// # Ok(()) }
    /// ```
    pub fn metadata_path(&self) -> String {
        format!("{WELL_KNOWN}{}", self.0.path())
    }

    /// The path of the metadata of the server's own issuer, if it has a [login](crate::Auth::login). Route
    /// it to this service too.
    #[cfg(feature = "login")]
    pub fn login_metadata_path(&self) -> Option<String> {
        Some(self.0.gate.as_ref()?.login.as_ref()?.metadata_path())
    }

    /// Ends the streams of this service and its clones, which would otherwise hold up a graceful
    /// shutdown, and makes `/ready` fail. Other services of the same server go on.
    ///
    /// ```
    /// use mcpfn::http::Service;
    ///
    /// /// Give this to your HTTP server as its signal for a graceful shutdown.
    /// async fn shutdown_signal(service: Service, signal: impl Future<Output = ()>) {
    ///     signal.await;
    ///     service.stop();
    /// }
    /// ```
    pub fn stop(&self) {
        self.0.stopping.cancel();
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
        let endpoint = self.0.clone();
        let (parts, body) = request.into_parts();
        let parts = Arc::new(parts);
        Box::pin(async move { Ok(route::respond(&endpoint, parts, body).await) })
    }
}

/// A service that has `address` to itself. `flags` are added to the options of `server`.
pub fn standalone(
    server: Server,
    address: SocketAddr,
    flags: Options,
) -> Result<Service, BuildError> {
    Ok(Service(Arc::new(Endpoint::new(server, Some(address), flags).map_err(build_error)?)))
}
