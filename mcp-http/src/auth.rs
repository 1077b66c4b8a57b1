//! The settings that say how bearer tokens are checked.

use std::sync::Arc;

use mcpfn_core::transport::is_scope;
use mcpfn_core::{Caller, Result};
use sha2::{Digest, Sha256};

use crate::verify::{Rejection, Verify};

/// How bearer tokens are checked. The server never issues them.
#[derive(Clone)]
#[must_use]
pub struct Auth {
    /// `None` checks JWTs against the issuer's keys.
    pub(crate) verify: Option<Verify>,
    pub(crate) issuer: Option<String>,
    #[cfg(feature = "oauth")]
    pub(crate) audience: Option<String>,
    pub(crate) implications: Vec<(String, Vec<String>)>,
    pub(crate) initial_scopes: Option<Vec<String>>,
    pub(crate) fault: Option<&'static str>,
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
                (Sha256::digest(token) == expected).then(|| Caller::sole("token"))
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
