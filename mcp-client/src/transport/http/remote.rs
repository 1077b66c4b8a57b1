//! Sends an HTTP request to a server, through its redirects and its demands for a token.

use std::sync::Arc;

use bytes::Bytes;
use mcpfn_web::http::Web;
use mcpfn_wire::json::shorten;
use mcpfn_wire::redact::Redactor;
use reqwest::header::{AUTHORIZATION, HeaderMap, LOCATION};
use reqwest::{Method, Response, StatusCode, Url};

use crate::error::{Error, ErrorKind, Result};
use crate::handlers::{Handlers, Traffic};
use crate::incoming::{Message, to_text};
#[cfg(feature = "oauth")]
use crate::oauth::{Challenge, Login};
use crate::util::member;
use crate::web;

const MOST_REDIRECTS: usize = 5;
/// A token from the store, a refresh, a login and a step up are the most that one request can need.
const MOST_RENEWALS: usize = 4;
/// The most of a refusal's body that is read.
const LARGEST_REFUSAL: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Remote {
    pub url: Url,
    pub web: Arc<Web>,
    /// The user's own, which go with every request.
    pub headers: HeaderMap,
    #[cfg(feature = "oauth")]
    pub login: Option<Arc<Login>>,
    pub handlers: Handlers,
}

pub(crate) struct Outgoing<'a> {
    pub method: Method,
    pub url: &'a Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// Somebody waits for it, so it may open a browser.
    pub may_log_in: bool,
}

impl Remote {
    /// Any status but success is an error.
    pub(crate) async fn send(&self, outgoing: Outgoing<'_>) -> Result<Response> {
        let mut headers = self.headers.clone();
        headers.extend(outgoing.headers.clone());
        #[cfg(feature = "oauth")]
        if let Some(login) = &self.login {
            return Box::pin(self.send_logged_in(login, outgoing, headers)).await;
        }
        let response = self.follow(&outgoing, &headers, !self.headers.is_empty()).await?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.refusal(response, &headers).await)
        }
    }

    #[cfg(feature = "oauth")]
    pub(crate) fn credentials(&self) -> u64 {
        self.login.as_ref().map_or(0, |login| login.generation())
    }

    #[cfg(feature = "oauth")]
    async fn send_logged_in(
        &self,
        login: &Arc<Login>,
        outgoing: Outgoing<'_>,
        own: HeaderMap,
    ) -> Result<Response> {
        let mut renewals = 0;
        let mut last_renewal = None;
        loop {
            let token = login.token();
            let mut headers = own.clone();
            if let Some(token) = &token {
                headers.insert(AUTHORIZATION, token.clone());
            }
            let response = self.follow(&outgoing, &headers, true).await?;
            if response.status().is_success() {
                return Ok(response);
            }
            // A request that is refused for its token has not run, so it can be sent again.
            let challenge = Challenge::of(&response);
            let refusal = self.refusal(response, &headers).await;
            let may_renew = renewals < MOST_RENEWALS && !refusal.is_about_session();
            let Some(mut challenge) = challenge.filter(|_| may_renew) else { return Err(refusal) };
            challenge.refused = token;
            challenge.last_renewal = last_renewal;
            challenge.may_log_in = outgoing.may_log_in;
            last_renewal = Box::pin(login.renew(challenge)).await?;
            renewals += 1;
        }
    }

    async fn follow(
        &self,
        outgoing: &Outgoing<'_>,
        headers: &HeaderMap,
        has_secret: bool,
    ) -> Result<Response> {
        let mut url = outgoing.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut request = self
                .web
                .request(outgoing.method.clone(), url)
                .map_err(web::failure)?
                .headers(headers.clone());
            if let Some(body) = &outgoing.body {
                request = request.body(body.clone());
            }
            let response = request.send().await.map_err(web::failure)?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            url = self.redirected(outgoing, &response, has_secret)?;
        }
        Err(Error::connection(format!(
            "{} redirects more than {MOST_REDIRECTS} times.",
            web::origin(&self.url)
        )))
    }

    /// Where a redirect leads, if the request and its credentials may go there.
    fn redirected(
        &self,
        outgoing: &Outgoing,
        response: &Response,
        has_secret: bool,
    ) -> Result<Url> {
        let from = response.url();
        let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
        let Some(mut to) = location.and_then(|location| from.join(location).ok()) else {
            return Err(Error::protocol(format!(
                "{} redirects to no valid URL.",
                web::origin(from)
            )));
        };
        let same_path = to.path().trim_end_matches('/') == from.path().trim_end_matches('/');
        // Behind a proxy, a framework that adds a slash often names the wrong scheme or port.
        if same_path && to.path() != from.path() && to.host() == from.host() {
            let path = to.path().to_owned();
            to = from.clone();
            to.set_path(&path);
        }
        let has_credentials = has_secret || !self.url.username().is_empty();
        let stays = if has_credentials {
            web::is_within(&to, outgoing.url)
        } else {
            to.origin() == from.origin()
        };
        // After a 303, or a 302, the request may have run.
        let is_repeatable =
            outgoing.method == Method::GET || matches!(response.status().as_u16(), 307 | 308);
        if stays && is_repeatable {
            return Ok(to);
        }
        let target =
            if to.origin() == from.origin() { "another path".to_owned() } else { web::origin(&to) };
        let why = format!(
            "The server redirects to {target} ({}). If you trust that, connect to it instead.",
            response.status()
        );
        Err(Error::connection(why))
    }

    async fn refusal(&self, response: Response, sent: &HeaderMap) -> Error {
        let status = response.status();
        let body = web::read_body(response, LARGEST_REFUSAL).await.ok().flatten();
        let text = without_secrets(to_text(body.unwrap_or_default()), sent);
        if !text.is_empty() {
            self.handlers.show(Traffic::Received, &text);
        }
        let message = Message::parse(text.clone()).ok();
        let sent_error = message
            .as_ref()
            .and_then(Message::error)
            .filter(|error| member(error, "code").is_some());
        let said = sent_error.map_or(text.clone(), |error| Error::from_server(error).to_string());
        let said = shorten(&said.split_whitespace().collect::<Vec<_>>().join(" "), 300);
        let described = |hint: &str| {
            let colon = if said.is_empty() { "" } else { ": " };
            let said = said.trim_end_matches('.');
            format!("{} answered {status}{colon}{said}.{hint}", web::origin(&self.url))
        };
        let error = match (status, sent_error) {
            (StatusCode::UNAUTHORIZED, _) if !sent.contains_key(AUTHORIZATION) => {
                Error::unauthorized(described(
                    " Give the client a token, or let it log in with `.oauth(..)`.",
                ))
            }
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                Error::unauthorized(described(""))
            }
            (_, Some(error)) => Error::from_server(error),
            (_, None) => Error::new(ErrorKind::Connection, described("")),
        };
        // The specification has 404 for a forgotten session, but the official SDKs have also used 400 and 401.
        let said = said.to_lowercase();
        let usual_words = ["no valid session id", "server not initialized", "session not found"];
        let is_about_session = match status.as_u16() {
            // A call that ran may have failed with this status too, and an error of its own.
            404 => error.code().is_none() || said.contains("session"),
            400 | 401 => usual_words.iter().any(|words| said.contains(words)),
            _ => false,
        };
        error.with_status(status.as_u16()).about_session(is_about_session)
    }
}

/// Some servers repeat the token that they refuse.
fn without_secrets(text: String, sent: &HeaderMap) -> String {
    let secrets =
        sent.values().filter(|value| value.is_sensitive()).flat_map(|value| value.to_str());
    let words = secrets.filter_map(|secret| secret.split_whitespace().last());
    words.collect::<Redactor>().hide(text)
}
