//! Bearer tokens: who is calling, and what a client is told when that is not known.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode, header};
use mcpfn_core::backend::BoxFuture;
use mcpfn_core::transport::{RpcError, is_scope};
use mcpfn_core::{Caller, Result, Server};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::options::{PublicUrl, WELL_KNOWN};
use crate::response::{self, Response};

/// Why a token gave no caller.
pub(crate) enum Rejection {
    Invalid(&'static str),
    /// It could not be checked. The detail is for the log.
    Unavailable(String),
}

pub(crate) type Verify = Arc<dyn Fn(String) -> BoxFuture<Result<Caller, Rejection>> + Send + Sync>;

/// How long checking one token may take.
const VERIFY_TIMEOUT: Duration = Duration::from_secs(30);

/// How bearer tokens are checked. The server never issues them.
#[derive(Clone)]
#[must_use]
pub struct Auth {
    /// `None` checks JWTs against the issuer's keys.
    verify: Option<Verify>,
    issuer: Option<String>,
    #[cfg(feature = "oauth")]
    audience: Option<String>,
    implications: Vec<(String, Vec<String>)>,
    initial_scopes: Option<Vec<String>>,
    fault: Option<&'static str>,
}

impl Auth {
    fn new(verify: Option<Verify>) -> Auth {
        Auth {
            verify,
            issuer: None,
            #[cfg(feature = "oauth")]
            audience: None,
            implications: Vec::new(),
            initial_scopes: None,
            fault: None,
        }
    }

    /// One shared secret. Whoever has it is the subject `token`, with every scope.
    pub fn token(secret: impl AsRef<str>) -> Auth {
        let secret = secret.as_ref().trim();
        // Comparing digests takes a time that says nothing of the secret.
        let expected = Sha256::digest(secret);
        let auth = Auth::verifier(move |token| {
            std::future::ready(Ok(
                (Sha256::digest(token) == expected).then(|| Caller::unrestricted("token"))
            ))
        });
        Auth {
            fault: secret.is_empty().then_some("the token given to `Auth::token` is empty"),
            ..auth
        }
    }

    /// Your own check. `None` refuses the token with 401. An error, or no verdict in 30 seconds,
    /// is logged and answered with 503.
    pub fn verifier<F>(verify: impl Fn(String) -> F + Send + Sync + 'static) -> Auth
    where
        F: Future<Output = Result<Option<Caller>>> + Send + 'static,
    {
        Auth::new(Some(Arc::new(move |token| {
            let verdict = verify(token);
            Box::pin(async {
                let caller =
                    verdict.await.map_err(|error| Rejection::Unavailable(error.to_string()))?;
                caller.ok_or(Rejection::Invalid("The token is not valid."))
            })
        })))
    }

    /// JWTs from an OAuth issuer, checked against the keys that it publishes. They must have its
    /// `iss`, the server's public URL as `aud`, an `exp` and a `sub`.
    #[cfg(feature = "oauth")]
    pub fn oauth(issuer: impl Into<String>) -> Auth {
        Auth::new(None).issuer(issuer)
    }

    /// What [`oauth`](Auth::oauth) expects in `aud`, for an issuer that does not put the server's
    /// URL there.
    #[cfg(feature = "oauth")]
    pub fn audience(self, audience: impl Into<String>) -> Auth {
        let fault = self.verify.as_ref().map(|_| "`audience` applies only to `Auth::oauth`");
        Auth { audience: Some(audience.into()), fault: self.fault.or(fault), ..self }
    }

    /// Tells clients, through the resource's metadata, which issuer to get a token from.
    pub fn issuer(self, issuer: impl Into<String>) -> Auth {
        Auth { issuer: Some(issuer.into()), ..self }
    }

    /// The scopes that a client is told to ask for at first; it steps up to others when it meets a
    /// 403. Default: every scope that an item needs.
    pub fn initial_scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Auth {
        let scopes: Vec<_> = scopes.into_iter().map(Into::into).collect();
        let fault = scopes.iter().any(|scope| !is_scope(scope)).then_some(
            "each of `Auth::initial_scopes` must be printable ASCII with no spaces or quotes",
        );
        Auth { initial_scopes: Some(scopes), fault: self.fault.or(fault), ..self }
    }

    /// Grants the `narrower` scopes to whoever holds `scope`.
    pub fn implies(
        mut self,
        scope: impl Into<String>,
        narrower: impl IntoIterator<Item = impl Into<String>>,
    ) -> Auth {
        self.implications.push((scope.into(), narrower.into_iter().map(Into::into).collect()));
        self
    }
}

/// An [`Auth`] at work for one endpoint.
pub(crate) struct Gate {
    verify: Verify,
    implications: Vec<(String, Vec<String>)>,
    initial_scopes: Option<Vec<String>>,
    discovery: Option<Discovery>,
}

struct Discovery {
    issuer: String,
    resource: String,
    url: String,
}

impl Gate {
    pub fn new(auth: Auth, public: Option<&PublicUrl>) -> Result<Gate, String> {
        auth.fault.map_or(Ok(()), Err)?;
        let discovery = match (auth.issuer, public) {
            (Some(issuer), Some(url)) => Some(Discovery {
                issuer,
                resource: url.resource(),
                url: format!("{}{WELL_KNOWN}{}", url.origin, url.path),
            }),
            (Some(_), None) => return Err(
                "OAuth needs the endpoint's URL: set `--public-url` or `http::Options::public_url`"
                    .to_owned(),
            ),
            (None, _) => None,
        };
        let verify = match (auth.verify, &discovery) {
            (Some(verify), _) => verify,
            #[cfg(feature = "oauth")]
            (None, Some(found)) => crate::oauth::verifier(
                &found.issuer,
                auth.audience.as_ref().unwrap_or(&found.resource),
            )?,
            (None, _) => return Err("OAuth needs an issuer".to_owned()),
        };
        Ok(Gate {
            verify,
            implications: auth.implications,
            initial_scopes: auth.initial_scopes,
            discovery,
        })
    }

    pub async fn identify(&self, headers: &HeaderMap) -> Result<Caller, Box<Response>> {
        let unauthorized = |why: &str, parameters: &[(&str, &str)]| {
            let mut response = response::refusal(StatusCode::UNAUTHORIZED, why);
            let scopes = self.initial_scopes.as_ref().map(|scopes| scopes.join(" "));
            let scope = scopes
                .as_deref()
                .filter(|scopes| !scopes.is_empty())
                .map(|scopes| ("scope", scopes));
            self.challenge(&mut response, &[parameters, scope.as_slice()].concat());
            Box::new(response)
        };
        let credentials = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.trim().split_once(' '));
        let Some((_, token)) =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Err(unauthorized("Send a token, as `Authorization: Bearer TOKEN`.", &[]));
        };
        let verdict =
            tokio::time::timeout(VERIFY_TIMEOUT, (self.verify)(token.trim().to_owned())).await;
        match verdict.unwrap_or_else(|elapsed| Err(Rejection::Unavailable(elapsed.to_string()))) {
            Ok(caller) => Ok(self.widen(caller)),
            Err(Rejection::Invalid(why)) => {
                Err(unauthorized(why, &[("error", "invalid_token"), ("error_description", why)]))
            }
            Err(Rejection::Unavailable(error)) => {
                tracing::error!(target: "mcpfn", ?error, "could not check a token");
                let why =
                    RpcError::unavailable("Tokens cannot be checked just now. Try again shortly.");
                Err(Box::new(response::json(StatusCode::SERVICE_UNAVAILABLE, why.reply(None).text)))
            }
        }
    }

    fn widen(&self, mut caller: Caller) -> Caller {
        while let Some((_, narrower)) = self.implications.iter().find(|(scope, narrower)| {
            caller.has_scope(scope) && !narrower.iter().all(|one| caller.has_scope(one))
        }) {
            caller = caller.with_scopes(narrower);
        }
        caller
    }

    /// Adds `WWW-Authenticate`. No value has a quote: each is our own text, a URL or a scope.
    pub fn challenge(&self, response: &mut Response, parameters: &[(&str, &str)]) {
        let metadata =
            self.discovery.as_ref().map(|found| ("resource_metadata", found.url.as_str()));
        let all = parameters.iter().copied().chain([metadata.unwrap_or(("realm", "mcp"))]);
        let all: Vec<_> = all.map(|(name, value)| format!("{name}=\"{value}\"")).collect();
        if let Ok(value) = HeaderValue::try_from(format!("Bearer {}", all.join(", "))) {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, value);
        }
    }

    /// The protected resource's metadata (RFC 9728).
    pub fn metadata(&self, server: &Server) -> Option<Response> {
        let Discovery { issuer, resource, .. } = self.discovery.as_ref()?;
        let mut metadata = json!({"resource": resource, "authorization_servers": [issuer], "bearer_methods_supported": ["header"], "resource_name": server.name()});
        let scopes: BTreeSet<String> = match &self.initial_scopes {
            Some(scopes) => scopes.iter().cloned().collect(),
            None => server.items().iter().flat_map(|item| item.scopes().to_vec()).collect(),
        };
        if !scopes.is_empty() {
            metadata["scopes_supported"] = json!(scopes);
        }
        Some(response::json(StatusCode::OK, metadata.to_string()))
    }
}
