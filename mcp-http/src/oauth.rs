//! Checks JWTs against the keys that their issuer publishes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::Uri;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use mcpfn_core::{Caller, lock};
use serde_json::Value;
use ureq::tls::{RootCerts, TlsConfig};

use crate::auth::{Rejection, Verify};
use crate::guard::is_loopback;

/// Keys this old are fetched again, so that a withdrawn key stops working.
const FRESH_FOR: Duration = Duration::from_secs(600);
/// However many unknown keys clients name, the issuer is asked no more often than this.
const FETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3);
const CLOCK_SKEW_SECONDS: u64 = 30;

struct Issuer {
    url: String,
    audience: String,
    keys: Mutex<Keys>,
    /// Held during a fetch. It has the time of the last one.
    fetching: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

#[derive(Clone, Default)]
struct Keys {
    all: Arc<[Key]>,
    fetched: Option<Instant>,
    /// Why the last fetch failed.
    failure: Option<String>,
}

struct Key {
    id: Option<String>,
    algorithm: Option<Value>,
    decoding: DecodingKey,
}

pub fn verifier(issuer: &str, audience: &str) -> Result<Verify, String> {
    secure(issuer)?;
    let issuer = Arc::new(Issuer {
        url: issuer.to_owned(),
        audience: audience.to_owned(),
        keys: Mutex::default(),
        fetching: Arc::default(),
    });
    Ok(Arc::new(move |token| Box::pin(issuer.clone().verify(token))))
}

fn secure(url: &str) -> Result<Uri, String> {
    let is_secure = |uri: &Uri| {
        uri.scheme_str() == Some("https")
            || (uri.scheme_str() == Some("http") && uri.host().is_some_and(is_loopback))
    };
    url.parse()
        .ok()
        .filter(is_secure)
        .ok_or_else(|| format!("the issuer's URL `{url}` must be https, unless it is on loopback"))
}

impl Issuer {
    async fn verify(self: Arc<Self>, token: String) -> Result<Caller, Rejection> {
        let header = jsonwebtoken::decode_header(&token)
            .map_err(|_| Rejection::Invalid("The token is not a signed JWT."))?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(Rejection::Invalid("The token's algorithm is not allowed."));
        }
        let (verdict, is_stale, has_failed) = self.judge(&token, &header);
        // While the issuer is down, a token that the old keys accept does not wait for it.
        if is_stale && verdict.is_ok() && has_failed {
            drop(
                self.fetching
                    .clone()
                    .try_lock_owned()
                    .map(|turn| tokio::spawn(self.clone().refresh(turn))),
            );
        } else if is_stale {
            // In a task, so that a client that hangs up cannot waste the one fetch that is allowed.
            let _ =
                tokio::spawn(self.clone().refresh(self.fetching.clone().lock_owned().await)).await;
            return self.judge(&token, &header).0;
        }
        verdict
    }

    /// The verdict of the keys at hand, whether newer keys might change it, and whether the last
    /// fetch failed.
    fn judge(&self, token: &str, header: &Header) -> (Result<Caller, Rejection>, bool, bool) {
        let keys = lock(&self.keys).clone();
        let named: Vec<_> =
            keys.all.iter().filter(|key| header.kid.is_none() || key.id == header.kid).collect();
        let verdicts =
            named.iter().map(|key| self.decode(token, key, header.alg).map_err(Rejection::Invalid));
        let unknown = || {
            keys.failure.clone().map_or(
                Rejection::Invalid("The token's key is not one of the issuer's."),
                Rejection::Unavailable,
            )
        };
        let verdict = verdicts.reduce(Result::or).unwrap_or_else(|| Err(unknown()));
        let may_be_new = named.is_empty() || (header.kid.is_none() && verdict.is_err());
        (
            verdict,
            may_be_new || keys.fetched.is_none_or(|fetched| fetched.elapsed() > FRESH_FOR),
            keys.failure.is_some(),
        )
    }

    fn decode(&self, token: &str, key: &Key, algorithm: Algorithm) -> Result<Caller, &'static str> {
        if key.decoding.family() != algorithm.family()
            || key.algorithm.as_ref().is_some_and(|own| *own != serde_json::json!(algorithm))
        {
            return Err("The token's algorithm is not its key's.");
        }
        let mut validation = Validation::new(algorithm);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        validation.set_issuer(&[&self.url]);
        // Clients differ on whether a resource's URL ends in a slash.
        validation.set_audience(&[&self.audience, &format!("{}/", self.audience)]);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
        let claims = jsonwebtoken::decode::<Value>(token, &key.decoding, &validation)
            .map_err(|error| match error.kind() {
                ErrorKind::ExpiredSignature => "The token has expired.",
                ErrorKind::InvalidAudience => "The token is for another audience.",
                ErrorKind::InvalidIssuer => "The token is from another issuer.",
                ErrorKind::MissingRequiredClaim(_) => "The token must have iss, aud, exp and sub.",
                _ => "The token is not valid.",
            })?
            .claims;
        let granted = [&claims["scope"], &claims["scp"]]
            .into_iter()
            .flat_map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
        let subject = claims["sub"]
            .as_str()
            .filter(|subject| !subject.is_empty())
            .ok_or("The token has no subject.")?;
        let caller = Caller::new(subject)
            .with_scopes(granted.filter_map(Value::as_str).flat_map(str::split_whitespace));
        Ok(caller.with_claims(claims))
    }

    /// A failure keeps the keys that were known.
    async fn refresh(self: Arc<Self>, mut last: tokio::sync::OwnedMutexGuard<Option<Instant>>) {
        if last.is_some_and(|last| last.elapsed() < FETCH_INTERVAL) {
            return;
        }
        let url = self.url.clone();
        let fetched = tokio::task::spawn_blocking(move || fetch_keys(&url))
            .await
            .unwrap_or_else(|error| Err(error.to_string()));
        *last = Some(Instant::now());
        let mut keys = lock(&self.keys);
        match fetched {
            Ok(all) => *keys = Keys { all: all.into(), fetched: *last, failure: None },
            Err(failure) => keys.failure = Some(failure),
        }
    }
}

fn fetch_keys(issuer: &str) -> Result<Vec<Key>, String> {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(FETCH_TIMEOUT))
        .max_redirects(0)
        .tls_config(tls)
        .build()
        .new_agent();
    let get = |url: &str| -> Result<Value, String> {
        let text = agent
            .get(secure(url)?)
            .call()
            .and_then(|mut response| response.body_mut().read_to_string());
        text.map_err(|error| format!("{url}: {error}"))?
            .parse()
            .map_err(|error| format!("{url}: {error}"))
    };
    let base = issuer.trim_end_matches('/');
    let (origin, path) =
        base.split_at(base.len() - secure(issuer)?.path().trim_end_matches('/').len());
    let mut places = vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{base}/.well-known/openid-configuration"),
    ];
    places.dedup();
    let mut failures = Vec::new();
    let keys_url = places.iter().find_map(|place| {
        let found = get(place).and_then(|metadata| match metadata["jwks_uri"].as_str() {
            _ if metadata["issuer"] != issuer => {
                Err(format!("{place} names the issuer {}, not `{issuer}`", metadata["issuer"]))
            }
            url => url.map(str::to_owned).ok_or_else(|| format!("{place} has no `jwks_uri`")),
        });
        found.map_err(|failure| failures.push(failure)).ok()
    });
    let keys_url = keys_url.ok_or_else(|| failures.join("; "))?;
    let published = get(&keys_url)?;
    let published =
        published["keys"].as_array().ok_or_else(|| format!("{keys_url} has no `keys`"))?;
    // One key of a kind that we do not know must not spoil the others.
    let usable = published.iter().filter(|key| key["use"] != "enc").filter_map(|key| {
        let decoding =
            DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key.clone()).ok()?).ok()?;
        Some(Key {
            id: key["kid"].as_str().map(str::to_owned),
            algorithm: key.get("alg").cloned(),
            decoding,
        })
    });
    let usable: Vec<_> = usable.collect();
    if usable.is_empty() {
        tracing::warn!(target: "mcpfn", url = ?keys_url, "the issuer has no usable key, so every token is refused");
    }
    Ok(usable)
}
