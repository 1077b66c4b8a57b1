//! Fetches the keys that an issuer publishes.

use std::time::Duration;

use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::Jwk;
use mcpfn_web::issuer::{Endpoint, Fetched, Fetcher, IssuerError, Metadata};
use serde_json::Value;

const FETCH_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Key {
    pub id: Option<String>,
    /// The one algorithm that it may be used with, if it names one.
    pub algorithm: Option<Value>,
    pub decoding: DecodingKey,
}

impl Key {
    /// Gives nothing for a key that is not for signatures, or is of a kind that we do not know.
    fn read(jwk: &Value) -> Option<Key> {
        if jwk["use"] == "enc" {
            return None;
        }
        let parsed: Jwk = serde_json::from_value(jwk.clone()).ok()?;
        Some(Key {
            id: jwk["kid"].as_str().map(str::to_owned),
            algorithm: jwk.get("alg").cloned(),
            decoding: DecodingKey::from_jwk(&parsed).ok()?,
        })
    }
}

pub(super) fn fetcher() -> Fetcher {
    Fetcher { web: Default::default(), server: None, timeout: FETCH_TIMEOUT, most_redirects: 0 }
}

pub(super) async fn find_endpoint(
    fetcher: &Fetcher,
    issuer: &str,
    endpoint: Endpoint,
) -> Result<String, IssuerError> {
    let take = |metadata: Metadata| {
        // A token's `iss` must match to the letter, so even a missing slash would refuse them all.
        if metadata.issuer != issuer {
            return Err(IssuerError::OtherIssuer {
                issuer: issuer.to_owned(),
                named: metadata.issuer,
            });
        }
        metadata.endpoint(endpoint).map(String::from)
    };
    fetcher.metadata(issuer, take).await
}

pub(super) async fn keys(issuer: &str) -> Result<Vec<Key>, IssuerError> {
    let fetcher = fetcher();
    let url = find_endpoint(&fetcher, issuer, Endpoint::Keys).await?;
    let Fetched { status, body: published, .. } =
        fetcher.send(fetcher.request(http::Method::GET, &url)?).await?;
    if !status.is_success() {
        return Err(IssuerError::Refused { origin: url, status });
    }
    let lacks = || IssuerError::Lacks { issuer: issuer.to_owned(), key: "keys" };
    let usable: Vec<_> =
        published["keys"].as_array().ok_or_else(lacks)?.iter().filter_map(Key::read).collect();
    if usable.is_empty() {
        tracing::warn!(target: "mcpfn", ?url, "the issuer has no usable key, so every token is refused");
    }
    Ok(usable)
}
