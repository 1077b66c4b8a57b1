//! Checks JWTs against the keys that their issuer publishes.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Header, Validation};
use mcpfn_core::Caller;
use mcpfn_core::transport::CLOCK_SKEW;
use mcpfn_wire::shared::lock;
use serde_json::{Value, json};
use tokio::sync::OwnedMutexGuard;

use super::accepted::Accepted;
use super::claims::Claims;
use super::fetch::{self, Key};
use super::purpose::{Purpose, purpose};
use crate::verify::{self, Rejection, Verify};

/// Keys this old are fetched again, so that a withdrawn key stops working.
const FRESH_FOR: Duration = Duration::from_secs(600);
/// However many unknown keys clients name, the issuer is asked no more often than this.
const FETCH_INTERVAL: Duration = Duration::from_secs(5);

struct Issuer {
    claims: Claims,
    keys: Mutex<KeySet>,
    /// When the keys were last asked for. It is locked during a fetch, so that there is only one.
    last_attempt: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

#[derive(Clone, Default)]
struct KeySet {
    all: Arc<[Key]>,
    /// It is replaced with the keys, so that no verdict outlives a key that was withdrawn.
    accepted: Arc<Accepted>,
    fetched_at: Option<Instant>,
    /// Why the last fetch failed.
    failure: Option<String>,
}

impl KeySet {
    fn is_old(&self) -> bool {
        self.fetched_at.is_none_or(|fetched| fetched.elapsed() > FRESH_FOR)
    }
}

/// What the keys at hand say of a token.
struct Check {
    outcome: Result<Caller, Rejection>,
    /// Newer keys might say otherwise.
    needs_new_keys: bool,
    issuer_is_down: bool,
}

pub(crate) fn verifier(claims: Claims) -> Verify {
    let issuer = Arc::new(Issuer { claims, keys: Mutex::default(), last_attempt: Arc::default() });
    verify::of_token(move |_, token| Box::pin(issuer.clone().verify(token)))
}

impl Issuer {
    async fn verify(self: Arc<Self>, token: String) -> Result<Caller, Rejection> {
        if let Some(caller) = self.recall(&token) {
            return Ok(caller);
        }
        let header = jsonwebtoken::decode_header(&token)
            .map_err(|_| Rejection::Invalid("The token is not a signed JWT."))?;
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(Rejection::Invalid("The token's algorithm is not allowed."));
        }
        let check = self.check(&token, &header);
        if !check.needs_new_keys {
            return check.outcome;
        }
        // While the issuer is down, a token that the old keys accept does not wait for it.
        if check.outcome.is_ok() && check.issuer_is_down {
            if let Ok(last_attempt) = self.last_attempt.clone().try_lock_owned() {
                tokio::spawn(self.refresh(last_attempt));
            }
            return check.outcome;
        }
        let last_attempt = self.last_attempt.clone().lock_owned().await;
        // In a task, so that a client that hangs up cannot waste the one fetch that is allowed.
        let _ = tokio::spawn(self.clone().refresh(last_attempt)).await;
        self.check(&token, &header).outcome
    }

    fn recall(&self, token: &str) -> Option<Caller> {
        let keys = lock(&self.keys).clone();
        let now = jsonwebtoken::get_current_timestamp().saturating_sub(CLOCK_SKEW.as_secs());
        keys.accepted.get(token, now).filter(|_| !keys.is_old())
    }

    fn check(&self, token: &str, header: &Header) -> Check {
        let keys = lock(&self.keys).clone();
        let candidates = keys.all.iter().filter(|key| header.kid.is_none() || key.id == header.kid);
        let outcomes = candidates.map(|key| self.decode(token, key, header));
        let outcome = outcomes.reduce(Result::or);
        // A token that names no key may have been signed by one that we have not seen.
        let may_have_new_key = match &outcome {
            None => true,
            Some(outcome) => outcome.is_err() && header.kid.is_none(),
        };
        if let Some(Ok(caller)) = &outcome {
            keys.accepted.insert(
                token,
                caller.clone(),
                caller.claims()["exp"].as_f64().unwrap_or_default() as u64,
            );
        }
        Check {
            needs_new_keys: may_have_new_key || keys.is_old(),
            issuer_is_down: keys.failure.is_some(),
            outcome: match (outcome, keys.failure) {
                (Some(outcome), _) => outcome.map_err(Rejection::Invalid),
                (None, Some(failure)) => Err(Rejection::Unavailable(failure)),
                (None, None) => {
                    Err(Rejection::Invalid("The token's key is not one of the issuer's."))
                }
            },
        }
    }

    fn decode(&self, token: &str, key: &Key, header: &Header) -> Result<Caller, &'static str> {
        let algorithm = header.alg;
        let is_for_another = key.algorithm.as_ref().is_some_and(|own| *own != json!(algorithm));
        if is_for_another || key.decoding.family() != algorithm.family() {
            return Err("The token's algorithm is not its key's.");
        }
        let mut validation = Validation::new(algorithm);
        validation.set_required_spec_claims(&["iss", "exp", "sub"]);
        // The issuer and the audience are checked below, where the log can say what came.
        validation.validate_aud = false;
        validation.leeway = CLOCK_SKEW.as_secs();
        validation.validate_nbf = true;
        let decoded = jsonwebtoken::decode::<Value>(token, &key.decoding, &validation);
        let claims = decoded.map(|decoded| decoded.claims).map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => "The token has expired.",
            ErrorKind::MissingRequiredClaim(_) => "The token must have iss, exp and sub.",
            _ => "The token is not valid.",
        })?;
        let subject = claims["sub"].as_str().unwrap_or_default().to_owned();
        let caller = self.claims.caller(subject, claims)?;
        match purpose(header.typ.as_deref(), caller.claims()) {
            Purpose::Other => Err("The token is not an access token. An ID token will not do."),
            Purpose::Unstated if self.claims.rules.wants_access_token => {
                Err("The token does not say that it is an access token.")
            }
            _ => Ok(caller),
        }
    }

    /// A failure keeps the keys that were known.
    async fn refresh(self: Arc<Self>, mut last_attempt: OwnedMutexGuard<Option<Instant>>) {
        if last_attempt.is_some_and(|last| last.elapsed() < FETCH_INTERVAL) {
            return;
        }
        let fetched = fetch::keys(&self.claims.issuer).await;
        *last_attempt = Some(Instant::now());
        let mut keys = lock(&self.keys);
        match fetched {
            Ok(all) => {
                *keys = KeySet { all: all.into(), fetched_at: *last_attempt, ..KeySet::default() }
            }
            Err(failure) => keys.failure = Some(failure.to_string()),
        }
    }
}
