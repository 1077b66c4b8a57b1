//! Sends an HTTP request to a server, through its redirects and its demands for a token.

use std::sync::Arc;

use bytes::Bytes;
use mcpfn_web::http::Web;
use mcpfn_wire::error::{INVALID_PARAMS, METHOD_NOT_FOUND, PARSE_ERROR};
use mcpfn_wire::json::shorten;
use mcpfn_wire::redact::Redactor;
use reqwest::header::{AUTHORIZATION, HeaderMap, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode, Url};

use super::cookies::Cookies;
use crate::error::{Error, ErrorKind, Result};
use crate::handlers::{Handlers, Traffic};
use crate::incoming::{Message, own_id, to_text};
#[cfg(feature = "oauth")]
use crate::oauth::{Challenge, Login};
use crate::util::member;
use crate::web;

const MOST_REDIRECTS: usize = 5;
/// A token from the store, a refresh, a login and a step up are the most that one request can need.
const MOST_RENEWALS: usize = 4;
const SHORTEST_KEY: usize = 16;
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
    pub cookies: Cookies,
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

    pub(crate) fn is_logged_in(&self) -> bool {
        #[cfg(feature = "oauth")]
        if let Some(login) = &self.login {
            return login.token().is_some();
        }
        false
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
            // With no word on the token, it may be the session. A refresh is cheap, so that comes first.
            let may_be_session = refusal.is_about_session();
            let may_renew = renewals < if may_be_session { 1 } else { MOST_RENEWALS };
            let Some(mut challenge) = challenge.filter(|_| may_renew) else { return Err(refusal) };
            challenge.refused = token;
            challenge.last_renewal = last_renewal;
            challenge.may_log_in = outgoing.may_log_in && !may_be_session;
            last_renewal = match Box::pin(login.renew(challenge)).await {
                Err(_) if may_be_session => return Err(refusal),
                renewed => renewed?,
            };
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
            let headers = self.cookies.added_to(headers.clone(), &url);
            let request = self.web.request(outgoing.method.clone(), url);
            let mut request = request.map_err(web::failure)?.headers(headers);
            if let Some(body) = &outgoing.body {
                request = request.body(body.clone());
            }
            let response = request.send().await.map_err(web::failure)?;
            self.cookies.take_from(&response);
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
        // After a 303, or a 302 that does more than add a slash, the request may have run.
        let is_repeatable = match response.status().as_u16() {
            301 | 307 | 308 => true,
            302 if same_path && to.path() != from.path() => true,
            _ => outgoing.method == Method::GET,
        };
        if stays && is_repeatable {
            return Ok(to);
        }
        // A long part of our own path may be a key.
        let keys = self.url.path().split('/').filter(|part| part.len() >= SHORTEST_KEY);
        let target = keys.collect::<Redactor>().hide(format!("{}{}", web::origin(&to), to.path()));
        let why = format!(
            "The server redirects to {} ({}). If you trust that, connect to it instead.",
            shorten(&target, 300),
            response.status()
        );
        Err(Error::connection(why))
    }

    async fn refusal(&self, response: Response, sent: &HeaderMap) -> Error {
        let status = response.status();
        let names_the_token = response.headers().contains_key(WWW_AUTHENTICATE);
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
                Error::unauthorized(described(" It wants a token, or a login with OAuth."))
            }
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                Error::unauthorized(described(""))
            }
            (_, Some(error)) => Error::from_server(error),
            (_, None) => Error::new(ErrorKind::Connection, described("")),
        };
        // The specification has 404 for a forgotten session, but the official SDKs have also used 400
        // and 401. What has the request's id, or a code that is about the request, is an answer to it.
        let has_our_id = message.as_ref().and_then(Message::id).and_then(own_id).is_some();
        let is_about_request = error.code().is_some_and(|code| {
            let own = [PARSE_ERROR, METHOD_NOT_FOUND, INVALID_PARAMS].map(i64::from);
            own.contains(&code) || !(-32768..=-32000).contains(&code)
        });
        let is_about_session = sent.contains_key("mcp-session-id")
            && match status.as_u16() {
                400 | 404 => !has_our_id && !is_about_request,
                401 => !names_the_token,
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
