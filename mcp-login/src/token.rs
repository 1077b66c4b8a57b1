//! The token endpoint, and the revocation endpoint.

use http::StatusCode;
use http::request::Parts;
use mcpfn_core::login::Vault;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::account::{GrantId, Locked};
use crate::client::authenticate;
use crate::exchange::{self, Parameters, Refused, Response, digest};
use crate::issuer::{Issuer, Purpose};
use crate::provider::answers::now;

/// For how long a spent refresh token still works, since a host may refresh from two machines at once.
const GRACE_SECONDS: u64 = 30;
const MOST_IN_GRACE: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct Code {
    pub id: GrantId,
    pub challenge: String,
    /// Its digest.
    pub redirect_uri: String,
}

fn invalid_grant(why: &str) -> Refused {
    Refused::new("invalid_grant", why)
}

pub(crate) async fn issue(
    issuer: &Issuer,
    vault: &Vault,
    request: &Parts,
    form: &Parameters,
) -> Result<Response, Refused> {
    let client = authenticate(issuer, vault, request, form)?;
    issuer.check_resource(form.get("resource"))?;
    let (id, generation) = match form.need("grant_type")? {
        "authorization_code" => (code_in(issuer, vault, form)?, 0),
        "refresh_token" => {
            let token = issuer.open(vault, Purpose::Refresh, form.need("refresh_token")?);
            token.ok_or_else(|| invalid_grant("The refresh token is not valid."))?
        }
        _ => {
            return Err(Refused::new(
                "unsupported_grant_type",
                "Only `authorization_code` and `refresh_token` are supported.",
            ));
        }
    };
    let ended = || invalid_grant("This login has ended. Log in again.");
    let mut locked = Locked::new(issuer, vault, &id.account).await?;
    let grant = locked
        .account()
        .and_then(|account| account.grant(&id))
        .filter(|grant| grant.client == client)
        .ok_or_else(ended)?;
    let lifetime = issuer.settings.token_lifetime.as_secs();
    grant.spent.retain(|time| time + GRACE_SECONDS.min(lifetime) >= now());
    let behind = grant.generation.saturating_sub(generation);
    if behind > 0 && (generation == 0 || behind > grant.spent.len() as u64) {
        // One of the two who have used it is a thief, and it cannot be told which.
        locked.end(Some(&id)).await?;
        tracing::warn!(target: "mcpfn", "a code or a refresh token was used again, so its login has been ended");
        return Err(ended());
    }
    if behind == 0 && generation > 0 {
        locked.check_with_provider().await?;
    }
    let account = locked.account().ok_or_else(ended)?;
    let user = account.identity.caller();
    let grant = account.grant(&id).filter(|_| issuer.allows(&user)).ok_or_else(ended)?;
    if behind == 0 {
        grant.spent.extend((generation > 0).then(now));
        grant.spent.drain(..grant.spent.len().saturating_sub(MOST_IN_GRACE));
        (grant.generation, grant.used) = (generation + 1, now());
    }
    let mut tokens = json!({
        "token_type": "Bearer",
        "access_token": issuer.seal(vault, Purpose::Access, lifetime + 1, &id)?,
        "expires_in": lifetime,
        "refresh_token": issuer.seal(vault, Purpose::Refresh, crate::account::IDLE_SECONDS, &(&id, grant.generation))?,
    });
    if !grant.scopes.is_empty() {
        tokens["scope"] = issuer.scopes_of(&user, &grant.scopes).join(" ").into();
    }
    locked.save().await?;
    Ok(exchange::json(StatusCode::OK, &tokens))
}

fn code_in(issuer: &Issuer, vault: &Vault, form: &Parameters) -> Result<GrantId, Refused> {
    let code: Code = issuer
        .open(vault, Purpose::Code, form.need("code")?)
        .ok_or_else(|| invalid_grant("The code is not valid, or has expired."))?;
    if form.get("code_verifier").map(digest) != Some(code.challenge) {
        return Err(invalid_grant("The `code_verifier` is missing or wrong."));
    } else if form.get("redirect_uri").is_some_and(|uri| digest(uri) != code.redirect_uri) {
        return Err(invalid_grant("The `redirect_uri` is not that of the login."));
    }
    Ok(code.id)
}

/// Either kind of token ends its whole grant. One that is unknown is no error (RFC 7009).
pub(crate) async fn revoke(
    issuer: &Issuer,
    vault: &Vault,
    request: &Parts,
    form: &Parameters,
) -> Result<Response, Refused> {
    let (client, token) = (authenticate(issuer, vault, request, form)?, form.need("token")?);
    let of_refresh =
        issuer.open::<(GrantId, u64)>(vault, Purpose::Refresh, token).map(|(id, _)| id);
    if let Some(id) =
        of_refresh.or_else(|| Some(issuer.open_with_expiry(vault, Purpose::Access, token)?.1))
    {
        let mut locked = Locked::new(issuer, vault, &id.account).await?;
        if locked
            .account()
            .and_then(|account| account.grant(&id))
            .is_some_and(|grant| grant.client == client)
        {
            locked.end(Some(&id)).await?;
        }
    }
    Ok(exchange::json(StatusCode::OK, &json!({})))
}
