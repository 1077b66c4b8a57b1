//! Reads the JSON that OAuth issuers publish and answer with, for clients and servers alike.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::json::excerpt;
use reqwest::header::{ACCEPT, HeaderMap, LOCATION};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use crate::http::{Body, Web, WebError, is_loopback, origin};

const LARGEST_DOCUMENT: usize = 1 << 20;

mcpfn_wire::error_enum! {
    /// Why an issuer's document cannot be had.
    pub enum IssuerError {
        Web { error: WebError } => "{error}",
        NotAllowed { url: String } => "`{url}` must be https, and can be on loopback only if the server is",
        Refused { origin: String, status: StatusCode } => "{origin} answered {status}",
        Unpublished { issuer: String } => "the issuer `{issuer}` publishes no metadata",
        OtherIssuer { issuer: String, named: String } => "the metadata of the issuer `{issuer}` names another, `{named}`",
        Lacks { issuer: String, key: &'static str } => "the issuer `{issuer}` has no `{key}`",
    }
}

impl From<WebError> for IssuerError {
    fn from(error: WebError) -> IssuerError {
        IssuerError::Web { error }
    }
}

mcpfn_wire::open_objects! {
    /// What an issuer says of itself (RFC 8414).
    Metadata {
        issuer: String = "issuer",
        scopes: Vec<String> = "scopes_supported",
        challenge_methods: Vec<String> = "code_challenge_methods_supported",
        auth_methods: Vec<String> = "token_endpoint_auth_methods_supported",
        takes_metadata_documents: bool = "client_id_metadata_document_supported",
        names_itself_in_responses: bool = "authorization_response_iss_parameter_supported",
    }
}

/// An answer in JSON.
pub struct Fetched {
    /// Its status.
    pub status: StatusCode,
    /// Null if it is not JSON.
    pub body: Value,
    /// Its headers.
    pub headers: HeaderMap,
    location: Option<String>,
}

/// Requests the URLs that a server or an issuer names.
pub struct Fetcher {
    /// What sends the requests.
    pub web: Arc<Web>,
    /// For a client, the server that it logs in to. That may be plain HTTP, and if it is distant it
    /// must not point us at this machine.
    pub server: Option<Url>,
    /// How long each request may take.
    pub timeout: Duration,
    /// How many redirects may lead to a document.
    pub most_redirects: usize,
}

impl Fetcher {
    /// `text` as a URL, if it is safe to request.
    pub fn checked(&self, text: &str) -> Result<Url, IssuerError> {
        let is_allowed = |url: &Url| match url.scheme() {
            "http" | "https" if is_loopback(url) => self.server.iter().all(is_loopback),
            scheme => {
                scheme == "https" || self.server.iter().any(|own| own.origin() == url.origin())
            }
        };
        let url = Url::parse(text).ok().filter(is_allowed);
        url.ok_or_else(|| IssuerError::NotAllowed { url: excerpt(text) })
    }

    /// Starts a request, if `url` is safe.
    pub fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, IssuerError> {
        Ok(self.web.request(method, self.checked(url)?)?)
    }

    /// Sends a request, and reads its answer whatever the status.
    pub async fn send(&self, request: RequestBuilder) -> Result<Fetched, IssuerError> {
        let request = request.header(ACCEPT, "application/json").timeout(self.timeout);
        let response = request.send().await.map_err(WebError::from)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        let location = location.filter(|_| status.is_redirection()).map(String::from);
        let body = Body::read(response, LARGEST_DOCUMENT).await?.whole().unwrap_or_default();
        Ok(Fetched {
            status,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            headers,
            location,
        })
    }

    /// A JSON object; `None` if there is none at `url`.
    pub async fn document(&self, url: &str) -> Result<Option<Value>, IssuerError> {
        let mut url = self.checked(url)?;
        for _ in 0..=self.most_redirects {
            let Fetched { status, body, location, .. } =
                self.send(self.request(Method::GET, url.as_str())?).await?;
            match location.and_then(|location| url.join(&location).ok()) {
                Some(next) => url = next,
                None if status.is_server_error() => {
                    return Err(IssuerError::Refused { origin: origin(&url), status });
                }
                None => return Ok((status.is_success() && body.is_object()).then_some(body)),
            }
        }
        Ok(None)
    }

    /// Tries each place where OAuth or OpenID Connect would put the metadata of `issuer`, until
    /// `take` finds what it needs in one.
    pub async fn metadata<T>(
        &self,
        issuer: &str,
        take: impl Fn(Metadata) -> Result<T, IssuerError>,
    ) -> Result<T, IssuerError> {
        let url = self.checked(issuer)?;
        let (origin, path) = (origin(&url), url.path().trim_end_matches('/'));
        let mut places = vec![
            format!("{origin}/.well-known/oauth-authorization-server{path}"),
            format!("{origin}/.well-known/openid-configuration{path}"),
            format!("{origin}{path}/.well-known/openid-configuration"),
        ];
        places.dedup();
        let mut failure = IssuerError::Unpublished { issuer: excerpt(issuer) };
        for place in places {
            failure = match self.document(&place).await {
                Ok(None) => continue,
                Ok(Some(document)) => {
                    let found: Metadata = serde_json::from_value(document).unwrap_or_default();
                    let named = excerpt(&found.issuer);
                    match is_same_issuer(&found.issuer, issuer).then(|| take(found)) {
                        Some(Ok(taken)) => return Ok(taken),
                        Some(Err(error)) => error,
                        None => IssuerError::OtherIssuer { issuer: excerpt(issuer), named },
                    }
                }
                // The other places are at the same origin.
                Err(error @ IssuerError::Web { .. }) => return Err(error),
                Err(error) => error,
            };
        }
        Err(failure)
    }
}

/// The URLs that an issuer's metadata may have.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Endpoint {
    Authorization,
    Token,
    Registration,
    Introspection,
    Revocation,
    Keys,
    UserInfo,
}

impl Metadata {
    /// Fails if the issuer has no such endpoint.
    pub fn endpoint(&self, endpoint: Endpoint) -> Result<&str, IssuerError> {
        let key = match endpoint {
            Endpoint::Authorization => "authorization_endpoint",
            Endpoint::Token => "token_endpoint",
            Endpoint::Registration => "registration_endpoint",
            Endpoint::Introspection => "introspection_endpoint",
            Endpoint::Revocation => "revocation_endpoint",
            Endpoint::UserInfo => "userinfo_endpoint",
            Endpoint::Keys => "jwks_uri",
        };
        let url = self.other.get(key).and_then(Value::as_str);
        url.ok_or_else(|| IssuerError::Lacks { issuer: excerpt(&self.issuer), key })
    }
}

/// URL libraries add a slash to a bare host, so the two spellings are often mixed.
pub fn is_same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}
