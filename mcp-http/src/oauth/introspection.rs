//! Asks the issuer about a token (RFC 7662).

use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, StatusCode};
use mcpfn_core::Caller;
use mcpfn_web::issuer::{Endpoint, Fetcher, IssuerError};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::accepted::Accepted;
use super::claims::Claims;
use super::fetch;
use super::purpose::{Purpose, purpose};
use crate::verify::{self, Rejection, Verify};

/// So long can a token go on working after it has been revoked.
const REMEMBERED_SECONDS: u64 = 60;
/// Anybody can have the issuer asked, by sending a token that they have made up.
const MOST_AT_ONCE: usize = 16;

/// The value of the `Authorization` header with which the server asks.
#[derive(Clone)]
pub(crate) struct Login(String);

impl Login {
    pub(crate) fn new(client_id: &str, secret: &str) -> Login {
        let encoded = |text: &str| {
            form_urlencoded::byte_serialize(text.trim().as_bytes()).collect::<String>()
        };
        Login(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{}:{}", encoded(client_id), encoded(secret)))
        ))
    }
}

struct Introspector {
    claims: Claims,
    login: Login,
    fetcher: Fetcher,
    endpoint: OnceLock<String>,
    accepted: Accepted,
    turns: Arc<Semaphore>,
}

pub(crate) fn verifier(claims: Claims, login: Login) -> Verify {
    let introspector = Arc::new(Introspector {
        claims,
        login,
        fetcher: fetch::fetcher(),
        endpoint: OnceLock::new(),
        accepted: Accepted::default(),
        turns: Arc::new(Semaphore::new(MOST_AT_ONCE)),
    });
    verify::of_token(move |_, token| Box::pin(introspector.clone().verify(token)))
}

impl Introspector {
    async fn verify(self: Arc<Self>, token: String) -> Result<Caller, Rejection> {
        if let Some(caller) = self.accepted.get(&token, jsonwebtoken::get_current_timestamp()) {
            return Ok(caller);
        }
        // The task holds the turn, so that a client that hangs up cannot start more of them.
        let turn = self.turns.clone().acquire_owned().await;
        let asking = tokio::spawn(async move {
            let _turn = turn;
            self.ask(&token).await
        });
        asking.await.unwrap_or_else(|error| Err(Rejection::Unavailable(error.to_string())))
    }

    async fn ask(&self, token: &str) -> Result<Caller, Rejection> {
        let now = jsonwebtoken::get_current_timestamp();
        // Another request with this token may have had its turn meanwhile.
        if let Some(caller) = self.accepted.get(token, now) {
            return Ok(caller);
        }
        let answer = self.answer_about(token).await;
        let answer = answer.map_err(|error| Rejection::Unavailable(error.to_string()))?;
        let expires = answer["exp"].as_f64().map_or(u64::MAX, |seconds| seconds as u64);
        if answer["active"] != true || expires <= now {
            return Err(Rejection::Invalid("The token is not active."));
        } else if !self.is_access_token(&answer) {
            return Err(Rejection::Invalid("The token is not an access token."));
        }
        // A program that has logged in as itself may have no subject.
        let client = || Some(format!("client:{}", answer["client_id"].as_str()?));
        let subject = answer["sub"].as_str().map(String::from).or_else(client).unwrap_or_default();
        let caller = self.claims.caller(subject, answer).map_err(Rejection::Invalid)?;
        self.accepted.insert(token, caller.clone(), expires.min(now + REMEMBERED_SECONDS));
        Ok(caller)
    }

    /// An issuer also answers for refresh tokens and ID tokens.
    fn is_access_token(&self, answer: &Value) -> bool {
        let marks = ["token_type", "token_use", "typ"].map(|key| answer[key].as_str());
        let says_access =
            |mark: &str| ["bearer", "access", "access_token"].contains(&&*mark.to_lowercase());
        let is_marked = marks.iter().any(Option::is_some);
        marks.into_iter().flatten().all(says_access)
            && purpose(None, answer) != Purpose::Other
            && (is_marked || !self.claims.rules.wants_access_token)
    }

    async fn answer_about(&self, token: &str) -> Result<Value, IssuerError> {
        let Introspector { fetcher, claims: Claims { issuer, .. }, .. } = self;
        let url = match self.endpoint.get() {
            Some(known) => known,
            None => {
                let found = fetch::find_endpoint(fetcher, issuer, Endpoint::Introspection).await?;
                self.endpoint.get_or_init(|| found)
            }
        };
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("token", token), ("token_type_hint", "access_token")])
            .finish();
        let request = fetcher
            .request(Method::POST, url)?
            .header("authorization", &self.login.0)
            .header("content-type", "application/x-www-form-urlencoded");
        let answer = fetcher.send(request.body(form)).await?;
        match answer.status {
            // Some issuers answer for their opaque tokens only, and refuse any JWT.
            StatusCode::BAD_REQUEST if token.split('.').count() == 3 => {
                Ok(json!({"active": false}))
            }
            status if status.is_success() && answer.body.is_object() => Ok(answer.body),
            status => Err(IssuerError::Refused { origin: issuer.clone(), status }),
        }
    }
}
