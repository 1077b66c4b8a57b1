//! The request as a user's code sees it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use http::request::Parts;
use http::{Extensions, HeaderMap, Uri, header};
use mcpfn_core::transport::{Headers, transport_data};
use mcpfn_core::{Ctx, Error, Inject, Result};

/// The HTTP request that carried a call. Take it as a parameter to read the request's headers. Take
/// an `Option` of it in a function that serves stdio too.
///
/// ```
/// use mcpfn::http::HttpRequest;
/// use mcpfn::prelude::*;
/// # use mcpfn::testing::Client;
///
/// /// Name the tenant.
/// #[tool]
/// fn tenant(request: HttpRequest) -> String {
///     request.header("x-tenant").unwrap_or("public").to_owned()
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let server = server!(tenant).build()?;
/// let client = Client::builder(&server).header("x-tenant", "blue").connect().await;
/// assert_eq!(client.call("tenant", json!({})).await?.text(), "blue");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct HttpRequest(pub(crate) Arc<Parts>);

/// It leaves out the query and the headers' values, which hold tokens.
impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("HttpRequest")
            .field("method", &self.0.method)
            .field("path", &self.0.uri.path())
            .field("headers", &self.0.headers.keys().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}

impl HttpRequest {
    /// A header's value, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers.get(name)?.to_str().ok()
    }

    /// The token in its `Authorization: Bearer` header.
    pub fn bearer_token(&self) -> Option<&str> {
        bearer_token(&self.0.headers)
    }

    /// All of its headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    /// The values that the layers around the service, such as axum's middleware, have attached.
    ///
    /// ```
    /// # use mcpfn::http::HttpRequest;
    /// #[derive(Clone)]
    /// struct RequestId(u64);
    ///
    /// fn request_id(request: &HttpRequest) -> Option<u64> {
    ///     request.extensions().get::<RequestId>().map(|id| id.0)
    /// }
    /// ```
    pub fn extensions(&self) -> &Extensions {
        &self.0.extensions
    }

    /// Its path and query.
    pub fn uri(&self) -> &Uri {
        &self.0.uri
    }
}

impl Inject for HttpRequest {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        if let Some(parts) = transport_data(ctx) {
            return Ok(HttpRequest(parts));
        }
        let given =
            transport_data::<Headers>(ctx).ok_or(Error::msg("This works only over HTTP."))?;
        let post = http::Request::post("/mcp");
        let request =
            given.0.iter().fold(post, |request, (name, value)| request.header(name, value));
        Ok(HttpRequest(Arc::new(request.body(())?.into_parts().0)))
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) =
        headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// The same, in what a `Link` carries for handlers.
pub(crate) fn token_in(data: &(dyn Any + Send + Sync)) -> Option<&str> {
    bearer_token(&data.downcast_ref::<Parts>()?.headers)
}
