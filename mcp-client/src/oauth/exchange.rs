//! The requests of OAuth itself, which the `oauth2` crate writes.

use mcpfn_web::issuer::{Endpoint, Fetched};
use mcpfn_wire::json::excerpt;
use mcpfn_wire::redact::Redactor;
use mcpfn_wire::shared::BoxFuture;
use oauth2::basic::BasicClient;
use oauth2::url::form_urlencoded::byte_serialize;
use oauth2::{
    AsyncHttpClient, AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    HttpRequest, HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::discovery::Discovered;
use super::fetch::{Fetcher, complaint, failure};
use super::saved::Registration;
use super::settings::Signer;
use crate::error::{Error, Result};

const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// One client, at one issuer, for one resource.
pub(super) struct Exchange<'a> {
    pub fetcher: &'a Fetcher,
    pub found: &'a Discovered,
    pub registration: &'a Registration,
    pub signer: Option<&'a Signer>,
}

/// A login that waits for its person.
#[derive(Serialize, Deserialize)]
pub(super) struct Authorization {
    #[serde(skip)]
    pub url: String,
    pub state: String,
    verifier: PkceCodeVerifier,
    redirect_uri: RedirectUrl,
}

pub(super) enum Grant {
    Code(Box<Authorization>, String),
    Refresh(String),
    ClientCredentials(Vec<String>),
}

pub(super) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
}

impl Exchange<'_> {
    pub(super) fn authorization(
        &self,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Authorization> {
        let found = self.found;
        if !found.metadata.challenge_methods.iter().any(|method| method == "S256") {
            let issuer = excerpt(&found.issuer);
            return Err(Error::unauthorized(format!(
                "The issuer `{issuer}` does not say that it has PKCE with S256, which MCP requires."
            )));
        }
        let redirect_uri = RedirectUrl::new(redirect_uri.to_owned())
            .map_err(|_| Error::invalid_input("`OAuth::redirect_uri` is not a URL."))?;
        let client = BasicClient::new(ClientId::new(self.registration.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(found.endpoint(Endpoint::Authorization, self.fetcher)?))
            .set_redirect_uri(redirect_uri.clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .add_extra_param("resource", &found.resource)
            .set_pkce_challenge(challenge);
        // OpenID issuers pass over this scope, unless the person is asked.
        if scopes.iter().any(|scope| scope == "offline_access") {
            request = request.add_extra_param("prompt", "consent");
        }
        let (url, state) = request.url();
        Ok(Authorization { url: url.into(), state: state.into_secret(), verifier, redirect_uri })
    }

    /// The code in the URL that the browser was sent back to.
    pub(super) fn code_in(&self, returned: &Url, authorization: &Authorization) -> Result<String> {
        let parameter = |name: &str| {
            returned.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value)
        };
        let names_itself = self.found.metadata.names_itself_in_responses;
        let why = if parameter("state").as_deref() != Some(&authorization.state) {
            "the answer is not for this login".to_owned()
        } else if parameter("iss").map_or(names_itself, |issuer| issuer != self.found.issuer) {
            format!("the answer does not come from the issuer `{}`", excerpt(&self.found.issuer))
        } else if let Some(code) = parameter("code") {
            return Ok(code.into_owned());
        } else {
            complaint(parameter("error").as_deref(), parameter("error_description").as_deref())
        };
        Err(Error::unauthorized(format!("Logging in failed: {why}.")))
    }

    pub(super) async fn redeem(&self, grant: Grant) -> Result<Tokens> {
        let mut client = BasicClient::new(ClientId::new(self.registration.client_id.clone()))
            .set_token_uri(TokenUrl::from_url(self.found.endpoint(Endpoint::Token, self.fetcher)?));
        if let Some((secret, auth_type)) =
            self.registration.client_secret.clone().zip(self.auth_type())
        {
            client = client.set_client_secret(ClientSecret::new(secret)).set_auth_type(auth_type);
        }
        let mut extras = vec![("resource", self.found.resource.clone())];
        extras.extend(self.assertion()?);
        // The three kinds of request share these methods, but no trait.
        macro_rules! send {
            ($request:expr) => {{
                let mut request = $request;
                for (name, value) in extras {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(self.fetcher).await
            }};
        }
        let outcome = match grant {
            Grant::Code(authorization, code) => {
                let client = client.set_redirect_uri(authorization.redirect_uri);
                send!(
                    client
                        .exchange_code(AuthorizationCode::new(code))
                        .set_pkce_verifier(authorization.verifier)
                )
            }
            Grant::Refresh(token) => {
                let token = RefreshToken::new(token);
                send!(client.exchange_refresh_token(&token))
            }
            Grant::ClientCredentials(scopes) => send!(
                client.exchange_client_credentials().add_scopes(scopes.into_iter().map(Scope::new))
            ),
        };
        match outcome {
            Ok(tokens) => Ok(Tokens {
                access: tokens.access_token().secret().clone(),
                refresh: tokens.refresh_token().map(|token| token.secret().clone()),
            }),
            Err(RequestTokenError::Request(error)) => Err(error),
            // These would quote the response, which may hold a token.
            Err(_) => {
                Err(Error::unauthorized("The issuer's answer has no token that can be read."))
            }
        }
    }

    /// For the grants that the library lacks.
    pub(super) async fn redeem_form(&self, form: Vec<(&str, String)>) -> Result<Tokens> {
        let secrets: Redactor = form
            .iter()
            .filter(|(name, _)| ["subject_token", "assertion"].contains(name))
            .map(|(_, token)| token)
            .collect();
        let Fetched { status, body, .. } = self.post_form(Endpoint::Token, form).await?;
        let text = |name: &str| body[name].as_str().map(|text| secrets.hide(text.to_owned()));
        let refusal = || {
            let why = complaint(text("error").as_deref(), text("error_description").as_deref());
            Error::unauthorized(format!("The issuer gave no token: {status}, {why}."))
        };
        let access =
            body["access_token"].as_str().filter(|_| status.is_success()).ok_or_else(refusal)?;
        Ok(Tokens { access: access.to_owned(), refresh: None })
    }

    /// RFC 7009.
    pub(super) async fn revoke(&self, token: String) -> Result<()> {
        let answer = self.post_form(Endpoint::Revocation, vec![("token", token)]).await?;
        let why = complaint(answer.body["error"].as_str(), None);
        let refusal =
            || Error::unauthorized(format!("The issuer answered {}, {why}.", answer.status));
        answer.status.is_success().then_some(()).ok_or_else(refusal)
    }

    /// For the requests that the library does not write, or writes only for https.
    async fn post_form(
        &self,
        endpoint: Endpoint,
        mut form: Vec<(&str, String)>,
    ) -> Result<Fetched> {
        let url = self.found.endpoint(endpoint, self.fetcher)?;
        let mut request = self.fetcher.request(Method::POST, url.as_str()).map_err(failure)?;
        let id = &self.registration.client_id;
        form.extend(self.assertion()?);
        match self.registration.client_secret.clone().zip(self.auth_type()) {
            Some((secret, AuthType::BasicAuth)) => {
                let encoded = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
                request = request.basic_auth(encoded(id), Some(encoded(&secret)));
            }
            Some((secret, _)) => {
                form.extend([("client_id", id.clone()), ("client_secret", secret)])
            }
            None => form.push(("client_id", id.clone())),
        }
        self.fetcher.send(request.form(&form)).await.map_err(failure)
    }

    fn assertion(&self) -> Result<Vec<(&'static str, String)>> {
        let Some(sign) = self.signer else { return Ok(Vec::new()) };
        let assertion = sign(&self.found.issuer).map_err(|error| {
            Error::unauthorized(format!("The client's assertion could not be made: {error}"))
        })?;
        Ok(vec![
            ("client_assertion", assertion),
            ("client_assertion_type", JWT_ASSERTION.to_owned()),
        ])
    }

    /// How the secret is sent; `None` if it is not.
    fn auth_type(&self) -> Option<AuthType> {
        let methods = ["client_secret_basic", "client_secret_post", "none"];
        let listed = self.found.auth_method(methods);
        match self.registration.token_endpoint_auth_method.as_deref().or(listed) {
            Some("none") => None,
            Some("client_secret_post") => Some(AuthType::RequestBody),
            _ => Some(AuthType::BasicAuth),
        }
    }
}

/// Posts to the token endpoint. Only the tokens are handed on, as issuers spell the rest in ways
/// that the library refuses, such as `expires_in` as a string.
async fn post(fetcher: Fetcher, request: HttpRequest) -> Result<HttpResponse> {
    let (parts, form) = request.into_parts();
    // Some issuers repeat the token that they refuse.
    let sent = oauth2::url::form_urlencoded::parse(&form)
        .filter(|(name, _)| name.ends_with("token") || name.ends_with("secret"));
    let secrets: Redactor = sent.map(|(_, value)| value).collect();
    let request = fetcher
        .request(parts.method, &parts.uri.to_string())
        .map_err(failure)?
        .headers(parts.headers)
        .body(form);
    let fetched = fetcher.send(request).await.map_err(failure)?;
    let body = &fetched.body;
    if !fetched.status.is_success() || body["error"].is_string() {
        let description =
            body["error_description"].as_str().map(|text| secrets.hide(text.to_owned()));
        let why = complaint(body["error"].as_str(), description.as_deref());
        let error =
            Error::unauthorized(format!("The issuer gave no token: {}, {why}.", fetched.status));
        let is_refusal = fetched.status.as_u16() < 429;
        return Err(if is_refusal { error.refused_by_issuer() } else { error });
    }
    let tokens = json!({"token_type": "bearer", "access_token": body["access_token"], "refresh_token": body["refresh_token"]});
    Ok(HttpResponse::new(tokens.to_string().into()))
}

impl AsyncHttpClient<'_> for Fetcher {
    type Error = Error;
    type Future = BoxFuture<Result<HttpResponse>>;

    fn call(&self, request: HttpRequest) -> Self::Future {
        Box::pin(post(self.clone(), request))
    }
}
