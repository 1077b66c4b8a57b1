//! The settings for acting as a user who has already logged in elsewhere.

use std::sync::Arc;

use mcpfn_wire::shared::BoxFuture;

use crate::error::BoxError;

pub(super) type TokenSource = Arc<dyn Fn() -> BoxFuture<Result<String, BoxError>> + Send + Sync>;

#[derive(Clone)]
pub(super) enum Delegation {
    /// It gives the access token to exchange.
    Exchange(TokenSource),
    Enterprise(IdentityProvider),
}

/// The OpenID provider at which a program's user has logged in, for [`OAuth::enterprise`](crate::OAuth::enterprise).
#[derive(Clone)]
#[must_use]
pub struct IdentityProvider {
    pub(super) issuer: String,
    pub(super) client_id: String,
    pub(super) secret: Option<String>,
    pub(super) id_token: TokenSource,
}

impl IdentityProvider {
    /// `client_id` is the program's at that provider, and `id_token` gives the user's current ID token.
    pub fn new<F>(
        issuer: impl Into<String>,
        client_id: impl Into<String>,
        id_token: impl Fn() -> F + Send + Sync + 'static,
    ) -> IdentityProvider
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        let id_token: TokenSource = Arc::new(move || Box::pin(id_token()));
        IdentityProvider {
            issuer: issuer.into(),
            client_id: client_id.into(),
            secret: None,
            id_token,
        }
    }

    /// Sets the program's secret at that provider.
    pub fn secret(self, secret: impl Into<String>) -> IdentityProvider {
        IdentityProvider { secret: Some(secret.into().trim().to_owned()), ..self }
    }
}
