//! The requests that go to the provider. Only its own parameters go with them, and none of a client's.

pub(crate) mod answers;
mod github;
mod openid;
pub(crate) mod settings;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpfn_web::issuer::{Endpoint, Fetcher, Metadata};
use mcpfn_wire::json::excerpt;
use mcpfn_wire::shared::lock;
use reqwest::{Method, Url};
use serde_json::json;

use self::answers::{Failure, Identity, Tokens, now};
use self::settings::{Kind, Provider};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
const METADATA_FRESH_FOR: Duration = Duration::from_secs(3600);
/// With these a token endpoint says that a grant is over. Any other error is ours or the provider's.
const REFUSALS: [&str; 6] = [
    "invalid_grant",
    "bad_refresh_token",
    "bad_verification_code",
    "access_denied",
    "interaction_required",
    "login_required",
];

pub(crate) struct Connection {
    pub settings: Provider,
    fetcher: Fetcher,
    metadata: Mutex<Option<(Instant, Arc<Metadata>)>>,
}

/// What a token endpoint gave.
pub(crate) struct Issued {
    pub tokens: Tokens,
    pub id_token: Option<String>,
}

/// What ties one login's steps at the provider together.
pub(crate) struct Attempt<'a> {
    pub redirect_uri: &'a str,
    pub state: &'a str,
    pub challenge: &'a str,
    pub nonce: &'a str,
}

impl Connection {
    pub(crate) fn new(settings: Provider) -> Connection {
        let fetcher = Fetcher {
            web: Arc::default(),
            server: None,
            timeout: REQUEST_TIMEOUT,
            most_redirects: 0,
        };
        Connection { settings, fetcher, metadata: Mutex::default() }
    }

    async fn metadata(&self) -> Result<Arc<Metadata>, Failure> {
        let known = lock(&self.metadata).clone();
        if let Some((_, metadata)) =
            known.as_ref().filter(|(since, _)| since.elapsed() < METADATA_FRESH_FOR)
        {
            return Ok(metadata.clone());
        }
        let url = &self.settings.url;
        let document = match self.settings.kind {
            Kind::GitHub => Ok(Some(json!({
                "authorization_endpoint": format!("{url}/login/oauth/authorize"),
                "token_endpoint": format!("{url}/login/oauth/access_token"),
            }))),
            _ => {
                self.fetcher
                    .document(&format!(
                        "{}/.well-known/openid-configuration",
                        url.trim_end_matches('/')
                    ))
                    .await
            }
        };
        let is_its_own = |found: &Metadata| {
            self.settings.kind == Kind::GitHub
                || mcpfn_web::issuer::is_same_issuer(&found.issuer, url)
        };
        let found = document
            .map(|document| serde_json::from_value::<Metadata>(document?).ok().filter(is_its_own));
        let metadata = match (found, known) {
            (Ok(Some(found)), _) => Arc::new(found),
            (_, Some((_, stale))) => stale,
            (Ok(None), None) => {
                return Err(Failure::outage(format!("no OpenID provider has the issuer {url}")));
            }
            (Err(error), None) => return Err(error.into()),
        };
        *lock(&self.metadata) = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }

    pub(crate) async fn scopes(&self) -> Result<Vec<String>, Failure> {
        let offered = &self.metadata().await?.scopes;
        let is_offered = |scope: &&str| offered.iter().any(|own| own == scope);
        let usual = match self.settings.kind {
            Kind::GitHub => github::SCOPES.to_vec(),
            _ => ["openid"]
                .into_iter()
                .chain(
                    ["email", "profile"]
                        .into_iter()
                        .filter(|scope| offered.is_empty() || is_offered(scope)),
                )
                .chain(["groups", "offline_access"].into_iter().filter(is_offered))
                .collect(),
        };
        let own =
            self.settings.scopes.iter().map(String::as_str).filter(|scope| !usual.contains(scope));
        Ok(usual.iter().copied().chain(own).map(String::from).collect())
    }

    pub(crate) async fn authorization_url(&self, attempt: Attempt<'_>) -> Result<Url, Failure> {
        let scopes = self.scopes().await?;
        let mut url =
            self.fetcher.checked(self.metadata().await?.endpoint(Endpoint::Authorization)?)?;
        // Each of these gives a refresh token only if the user is asked.
        let for_refresh = match self.settings.kind {
            Kind::Google => &[("access_type", "offline"), ("prompt", "consent")][..],
            Kind::OpenId if scopes.iter().any(|scope| scope == "offline_access") => {
                &[("prompt", "consent")]
            }
            _ => &[],
        };
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &self.settings.client_id),
                ("redirect_uri", attempt.redirect_uri),
                ("scope", &scopes.join(" ")),
                ("state", attempt.state),
                ("code_challenge", attempt.challenge),
                ("code_challenge_method", "S256"),
            ])
            .extend_pairs((self.settings.kind != Kind::GitHub).then_some(("nonce", attempt.nonce)))
            .extend_pairs(for_refresh);
        Ok(url)
    }

    /// `named` is the `iss` that came with the code (RFC 9207).
    pub(crate) async fn redeem(
        &self,
        code: &str,
        verifier: &str,
        redirect_uri: &str,
        named: Option<&str>,
    ) -> Result<Issued, Failure> {
        let metadata = self.metadata().await?;
        if self.settings.kind != Kind::GitHub
            && named.map_or(metadata.names_itself_in_responses, |named| named != metadata.issuer)
        {
            return Err(Failure::refused("the code does not come from the provider"));
        }
        self.issue(vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri),
        ])
        .await
    }

    pub(crate) async fn refresh(&self, token: &str) -> Result<Issued, Failure> {
        let mut issued =
            self.issue(vec![("grant_type", "refresh_token"), ("refresh_token", token)]).await?;
        issued.tokens.refresh.get_or_insert_with(|| token.to_owned());
        Ok(issued)
    }

    async fn issue<'a>(&'a self, mut form: Vec<(&'a str, &'a str)>) -> Result<Issued, Failure> {
        let (Provider { kind, client_id, secret, .. }, metadata) =
            (&self.settings, self.metadata().await?);
        let mut request =
            self.fetcher.request(Method::POST, metadata.endpoint(Endpoint::Token)?)?;
        let takes_basic = metadata.auth_methods.is_empty()
            || metadata.auth_methods.iter().any(|one| one == "client_secret_basic");
        if *kind == Kind::OpenId && takes_basic {
            let encoded =
                |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
            request = request.basic_auth(encoded(client_id), Some(encoded(secret)));
        } else {
            form.extend([("client_id", client_id.as_str()), ("client_secret", secret)]);
        }
        let answer = self.fetcher.send(request.form(&form)).await?;
        let text = |name: &str| {
            answer.body[name].as_str().filter(|text| !text.is_empty()).map(String::from)
        };
        let Some(access) = text("access_token").filter(|_| answer.status.is_success()) else {
            // Its description is left out, since some repeat the token.
            let error = text("error").unwrap_or_default();
            let why = format!(
                "the provider's token endpoint answered {}, `{}`",
                answer.status,
                excerpt(&error)
            );
            let is_refusal = REFUSALS.contains(&&*error) && !answer.status.is_server_error();
            return Err(if is_refusal { Failure::refused(why) } else { Failure::outage(why) });
        };
        let life = answer.body["expires_in"].as_u64().or_else(|| text("expires_in")?.parse().ok());
        let tokens = Tokens {
            access,
            refresh: text("refresh_token"),
            expires: life.map(|life| now().saturating_add(life)),
        };
        Ok(Issued { tokens, id_token: text("id_token") })
    }

    /// `None` if the provider has said nothing new of the user. With the `nonce` of a login, it must.
    pub(crate) async fn identify(
        &self,
        issued: &Issued,
        nonce: Option<&str>,
    ) -> Result<Option<Identity>, Failure> {
        let (kind, access) = (self.settings.kind, &issued.tokens.access);
        if kind == Kind::GitHub {
            return github::identify(&self.fetcher, &self.settings.url, access).await.map(Some);
        }
        let metadata = self.metadata().await?;
        let signed = match &issued.id_token {
            Some(token) => Some(
                openid::verify(&self.fetcher, (&self.settings, &metadata), token, nonce).await?,
            ),
            None if nonce.is_some() => {
                return Err(Failure::outage("the provider gave no ID token"));
            }
            None => None,
        };
        // Entra's endpoint takes only tokens for its own API, and knows less than its ID token.
        let asked = if kind == Kind::Entra {
            None
        } else {
            openid::user_info(&self.fetcher, &metadata, access).await?
        };
        openid::identity(kind, signed, asked)
    }
}
