//! Ends a saved login.

use std::sync::Arc;

use mcpfn_web::issuer::Endpoint;
use reqwest::Url;

use super::discovery::Discovered;
use super::exchange::Exchange;
use super::fetch::{Fetcher, failure};
use super::registration;
use super::saved::Saved;
use super::settings::OAuth;
use super::stored::Stored;
use crate::error::{Error, Result};
use crate::web::parse_url;

impl OAuth {
    /// Whether its [store](OAuth::store) has a login for the server at `url`.
    pub async fn is_logged_in(&self, url: &str) -> Result<bool> {
        Ok(Stored::new(self, &parse_url(url)?).load().await?.is_some())
    }

    /// Forgets the login that its [store](OAuth::store) has for the server at `url`, and has the issuer
    /// revoke it, if the issuer can. If revoking fails, so does this, but the login is still forgotten.
    ///
    /// ```no_run
    /// use mcpfn::client::{OAuth, SavedLogins};
    ///
    /// # async fn example() -> mcpfn::Result<()> {
    /// OAuth::new().store(SavedLogins).log_out("https://notes.example.com/mcp").await?;
    /// # Ok(()) }
    /// ```
    pub async fn log_out(&self, url: &str) -> Result<()> {
        let server = parse_url(url)?;
        let stored = Stored::new(self, &server);
        if stored.load().await?.is_none() {
            return Ok(());
        }
        let _alone = stored.lock().await?;
        let Some(saved) = stored.load().await? else { return Ok(()) };
        stored.forget().await?;
        self.revoke(server, saved).await.map_err(|why| {
            Error::unauthorized(format!("The login is forgotten, but it was not revoked. {why}"))
        })
    }

    async fn revoke(&self, server: Url, saved: Saved) -> Result<()> {
        let fetcher = Fetcher::new(Arc::default(), server);
        let metadata = fetcher.metadata(&saved.issuer, Ok).await.map_err(failure)?;
        let found = Discovered {
            resource: String::new(),
            scopes: Vec::new(),
            issuer: saved.issuer,
            metadata,
        };
        let client = saved.registration.or_else(|| registration::given(self, &found));
        let Some(client) = client.filter(|_| found.metadata.endpoint(Endpoint::Revocation).is_ok())
        else {
            return Ok(());
        };
        let signer = self.signer.as_ref();
        let exchange = Exchange { fetcher: &fetcher, found: &found, registration: &client, signer };
        // An issuer that revokes a refresh token also ends its access tokens, if it can.
        exchange.revoke(saved.refresh_token.unwrap_or(saved.access_token)).await
    }
}
