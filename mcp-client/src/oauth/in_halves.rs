//! A login whose browser comes back to a web server, and perhaps to another of its processes.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_web::issuer::is_same_issuer;
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::{Deserialize, Serialize};

use super::challenge::Challenge;
use super::exchange::{Authorization, Grant};
use super::fetch::{Fetcher, failure};
use super::login::Login;
use super::registration;
use super::saved::{Registration, Saved, VERSION};
use super::settings::OAuth;
use super::stored::Stored;
use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::web::{self, parse_url};

const PING: &str = r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#;

#[derive(Serialize, Deserialize)]
struct Begun {
    metadata: Option<String>,
    issuer: String,
    /// Set if the client registered itself.
    registration: Option<Registration>,
    scopes: Vec<String>,
    authorization: Authorization,
}

async fn login_at(settings: &OAuth, url: &str) -> Result<(Arc<Login>, Fetcher)> {
    let fetcher = Fetcher::new(Arc::default(), parse_url(url)?);
    Ok((
        Login::new(settings.clone(), fetcher.clone(), "", &Clock::default(), Duration::ZERO)
            .await?,
        fetcher,
    ))
}

/// Gives the URL at which a person logs in to the server at `url`, and a secret text for [`finish_login`].
/// `name` is what the client is called at the issuer.
pub async fn begin_login(
    settings: &OAuth,
    url: &str,
    name: &str,
    redirect_uri: &str,
) -> Result<(String, String)> {
    let (login, fetcher) = login_at(settings, url).await?;
    let ping =
        fetcher.request(Method::POST, url).map_err(failure)?.timeout(fetcher.timeout).body(PING);
    let ping = ping
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "application/json, text/event-stream");
    let challenge = Challenge::of(&ping.send().await.map_err(web::failure)?).unwrap_or_default();
    let found = login.discover(&challenge, None).await?;
    let scopes = login.scopes_for(&challenge, &found, None)?;
    let asked = found.with_offline_access(&scopes);
    let (client, is_given) = match registration::given(settings, &found) {
        Some(given) => (given, true),
        None => (
            registration::register(settings, &fetcher, &found, name, redirect_uri, &asked).await?,
            false,
        ),
    };
    let authorization = login.exchange(&found, &client).authorization(redirect_uri, &asked)?;
    let page = authorization.url.clone();
    let registration = (!is_given).then_some(client);
    let begun = Begun {
        metadata: challenge.metadata,
        issuer: found.issuer,
        registration,
        scopes,
        authorization,
    };
    Ok((page, serde_json::to_string(&begun).unwrap_or_default()))
}

/// Saves the login in the store of `settings`. `returned` is the URL that the browser came back to.
pub async fn finish_login(settings: &OAuth, url: &str, begun: &str, returned: &str) -> Result<()> {
    let changed = || Error::unauthorized("The server's issuer has changed since this login began.");
    let Begun { metadata, issuer, registration, scopes, authorization } =
        serde_json::from_str(begun).map_err(|_| changed())?;
    let (login, fetcher) = login_at(settings, url).await?;
    let found = login.discover(&Challenge { metadata, ..Challenge::default() }, None).await?;
    let client = registration.clone().or_else(|| registration::given(settings, &found));
    let client = client.filter(|_| is_same_issuer(&found.issuer, &issuer)).ok_or_else(changed)?;
    let exchange = login.exchange(&found, &client);
    let code = exchange.code_in(&parse_url(returned)?, &authorization)?;
    let tokens = exchange.redeem(Grant::Code(Box::new(authorization), code)).await?;
    let saved = Saved {
        version: VERSION,
        issuer,
        registration,
        access_token: tokens.access,
        refresh_token: tokens.refresh,
        scopes,
    };
    let outcome = Stored::new(settings, &fetcher.server).save(&saved).await;
    outcome.map_err(|error| Error::unauthorized(format!("The login could not be saved: {error}")))
}
