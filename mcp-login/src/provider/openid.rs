//! Learns who a user is from an ID token and from the UserInfo endpoint.

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use mcpfn_core::Caller;
use mcpfn_web::issuer::{Endpoint, Fetcher, Metadata};
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value};

use super::answers::{Failure, Identity};
use super::settings::{Kind, Provider};

pub(super) type Claims = Map<String, Value>;

/// `nonce` is that of the login. A token from a refresh need not have one.
pub(super) async fn verify(
    fetcher: &Fetcher,
    (provider, metadata): (&Provider, &Metadata),
    token: &str,
    nonce: Option<&str>,
) -> Result<Claims, Failure> {
    let invalid = |why: &dyn std::fmt::Display| {
        Failure::outage(format!("the provider's ID token is not valid: {why}"))
    };
    let header = jsonwebtoken::decode_header(token).map_err(|error| invalid(&error))?;
    let published = fetcher.document(metadata.endpoint(Endpoint::Keys)?).await?.unwrap_or_default();
    let keys = published["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
    let keys = keys.filter(|key| header.kid.as_ref().is_none_or(|id| key["kid"] == **id));
    let keys = keys.filter_map(|key| {
        DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key.clone()).ok()?).ok()
    });
    let keys = keys
        .filter(|key| key.family() == header.alg.family() && key.family() != AlgorithmFamily::Hmac);
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
    validation.set_audience(&[&provider.client_id]);
    // Google has also written its issuer with no scheme.
    let bare = metadata.issuer.strip_prefix("https://").filter(|_| provider.kind == Kind::Google);
    validation.set_issuer(&[&*metadata.issuer, bare.unwrap_or(&metadata.issuer)]);
    let decoded =
        keys.map(|key| jsonwebtoken::decode::<Claims>(token, &key, &validation)).reduce(Result::or);
    let claims = decoded
        .ok_or_else(|| invalid(&"its key is unknown"))?
        .map_err(|error| invalid(&error))?
        .claims;
    if claims.get("azp").is_some_and(|party| *party != *provider.client_id) {
        return Err(invalid(&"it is for another client"));
    } else if nonce.is_some_and(|nonce| claims.get("nonce").is_none_or(|own| own != nonce)) {
        return Err(invalid(&"it is for another login"));
    }
    Ok(claims)
}

/// `None` if the provider has no such endpoint.
pub(super) async fn user_info(
    fetcher: &Fetcher,
    metadata: &Metadata,
    token: &str,
) -> Result<Option<Claims>, Failure> {
    let Ok(url) = metadata.endpoint(Endpoint::UserInfo) else { return Ok(None) };
    let answer = fetcher.send(fetcher.request(Method::GET, url)?.bearer_auth(token)).await?;
    match (answer.status, answer.body) {
        (StatusCode::OK, Value::Object(claims)) => Ok(Some(claims)),
        (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
            Err(Failure::refused("the provider refuses the user's token"))
        }
        (status, _) => Err(Failure::outage(format!(
            "the provider's UserInfo endpoint answered {status}, with no claims"
        ))),
    }
}

/// `None` if there are no claims at all.
pub(super) fn identity(
    kind: Kind,
    signed: Option<Claims>,
    asked: Option<Claims>,
) -> Result<Option<Identity>, Failure> {
    let claims = match (signed, asked) {
        (Some(signed), Some(asked)) if signed.get("sub") != asked.get("sub") => {
            return Err(Failure::outage(
                "the provider's ID token and UserInfo are about different users",
            ));
        }
        (Some(mut signed), Some(asked)) => {
            // That one address is verified says nothing of another.
            if asked.get("email").is_some_and(|email| Some(email) != signed.get("email")) {
                signed.retain(|name, _| name != "email_verified" && name != "xms_edov");
            }
            signed.extend(asked);
            signed
        }
        (Some(only), None) | (None, Some(only)) => only,
        (None, None) => return Ok(None),
    };
    let user = Caller::new("").with_claims(claims.into());
    let subject = user.claims()[if kind == Kind::Entra { "oid" } else { "sub" }]
        .as_str()
        .filter(|id| !id.is_empty());
    let is_vouched_for = |email: &&str| {
        kind != Kind::Google || user.claims()["hd"].is_string() || email.ends_with("@gmail.com")
    };
    Ok(Some(Identity {
        subject: subject.ok_or_else(|| Failure::outage("the provider names no user"))?.to_owned(),
        emails: user.email().filter(is_vouched_for).map(String::from).into_iter().collect(),
        name: user.name().or(user.claims()["preferred_username"].as_str()).map(String::from),
        groups: user.groups().map(String::from).collect(),
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(kind: Kind, signed: Value, asked: Value) -> Identity {
        identity(kind, signed.as_object().cloned(), asked.as_object().cloned()).unwrap().unwrap()
    }

    #[test]
    fn each_provider_vouches_for_an_address_in_its_own_way() {
        let mut claims =
            json!({"sub": "1", "oid": "2", "email": "a@corp.example", "email_verified": true});
        assert_eq!(of(Kind::OpenId, claims.clone(), json!(null)).emails, ["a@corp.example"]);
        assert!(
            of(Kind::OpenId, claims.clone(), json!({"sub": "1", "email": "b@corp.example"}))
                .emails
                .is_empty()
        );
        assert!(of(Kind::Google, claims.clone(), json!(null)).emails.is_empty());
        claims["hd"] = "corp.example".into();
        assert_eq!(of(Kind::Google, claims, json!(null)).emails.len(), 1);

        let mut claims =
            json!({"sub": "1", "oid": "2", "email": "a@corp.example", "roles": ["admin"]});
        let entra = of(Kind::Entra, claims.clone(), json!(null));
        assert_eq!((&*entra.subject, entra.emails.len(), &*entra.groups[0]), ("2", 0, "admin"));
        claims["xms_edov"] = true.into();
        assert_eq!(of(Kind::Entra, claims, json!(null)).emails.len(), 1);
    }
}
