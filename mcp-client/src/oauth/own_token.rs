//! Gets a token with no person at hand.

use super::delegation::{Delegation, IdentityProvider, TokenSource};
use super::discovery::Discovered;
use super::exchange::{Exchange, Grant, Tokens};
use super::fetch::failure;
use super::saved::Registration;
use crate::error::{Error, Result};

const EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

pub(super) async fn get(
    exchange: &Exchange<'_>,
    delegation: Option<&Delegation>,
    scopes: &[String],
) -> Result<Tokens> {
    let mut form = match delegation {
        None => return exchange.redeem(Grant::ClientCredentials(scopes.to_vec())).await,
        Some(Delegation::Exchange(source)) => {
            exchanging(source, ACCESS_TOKEN, ACCESS_TOKEN).await?
        }
        Some(Delegation::Enterprise(provider)) => {
            vec![
                ("grant_type", JWT_BEARER.to_owned()),
                ("assertion", assertion(exchange, provider, scopes).await?),
            ]
        }
    };
    form.extend(target(exchange, scopes));
    exchange.redeem_form(form).await
}

/// The provider's word that its user may use this server. It is good only at the server's issuer.
async fn assertion(
    exchange: &Exchange<'_>,
    provider: &IdentityProvider,
    scopes: &[String],
) -> Result<String> {
    // The program named this provider, so the limits on what a server may name do not apply.
    let fetcher = &exchange.fetcher.for_trusted();
    let metadata = fetcher.metadata(&provider.issuer, Ok).await.map_err(failure)?;
    let found = Discovered {
        resource: String::new(),
        scopes: Vec::new(),
        issuer: metadata.issuer.clone(),
        metadata,
    };
    let registration = Registration {
        client_id: provider.client_id.clone(),
        client_secret: provider.secret.clone(),
        ..Registration::default()
    };
    let mut form = exchanging(&provider.id_token, ID_TOKEN, ID_JAG).await?;
    form.extend(target(exchange, scopes).chain([("audience", exchange.found.issuer.clone())]));
    let at_provider =
        Exchange { fetcher, found: &found, registration: &registration, signer: None };
    Ok(at_provider.redeem_form(form).await?.access)
}

async fn exchanging(
    source: &TokenSource,
    given: &str,
    wanted: &str,
) -> Result<Vec<(&'static str, String)>> {
    let token = source()
        .await
        .map_err(|error| Error::unauthorized(format!("There is no token to exchange: {error}")))?;
    let fields = [
        ("grant_type", EXCHANGE),
        ("subject_token", &token),
        ("subject_token_type", given),
        ("requested_token_type", wanted),
    ];
    Ok(fields.map(|(name, value)| (name, value.to_owned())).into())
}

fn target(
    exchange: &Exchange,
    scopes: &[String],
) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let scope = (!scopes.is_empty()).then(|| ("scope", scopes.join(" ")));
    [("resource", exchange.found.resource.clone())].into_iter().chain(scope)
}
