//! Sends requests, and follows redirects without letting credentials leave their origin.

use std::time::Duration;

use mcpfn_web::http::{Web, WebError, is_web};
use mcpfn_wire::redact::Redactor;
use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::multipart::{Form, Part};
use reqwest::{Method, Response, StatusCode, Url};

use crate::fault::SendError;

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub payload: Payload,
}

pub(crate) enum Payload {
    None,
    Bytes(Vec<u8>),
    Multipart(Vec<FormPart>),
}

pub(crate) struct FormPart {
    pub name: String,
    pub file_name: Option<String>,
    pub media_type: Option<String>,
    pub bytes: Vec<u8>,
}

pub(crate) struct Http(Web);

impl Default for Http {
    fn default() -> Http {
        Http(Web::connecting_within(CONNECT_TIMEOUT))
    }
}

impl Http {
    pub(crate) async fn get(&self, url: Url) -> Result<Response, SendError> {
        let request =
            Request { method: Method::GET, url, headers: HeaderMap::new(), payload: Payload::None };
        self.send_within(request, &Redactor::default(), Some(DOWNLOAD_TIMEOUT)).await
    }

    /// The caller's own time limit applies.
    pub(crate) async fn send(
        &self,
        request: Request,
        secrets: &Redactor,
    ) -> Result<Response, SendError> {
        self.send_within(request, secrets, None).await
    }

    async fn send_within(
        &self,
        mut request: Request,
        secrets: &Redactor,
        timeout: Option<Duration>,
    ) -> Result<Response, SendError> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(&request, timeout).await?;
            match redirect_target(&response) {
                Some(target) => request.redirect(response.status(), target, secrets)?,
                None => return Ok(response),
            }
        }
        Err(SendError::TooManyRedirects { most: MAX_REDIRECTS })
    }

    async fn send_once(
        &self,
        request: &Request,
        timeout: Option<Duration>,
    ) -> Result<Response, SendError> {
        let mut builder = self
            .0
            .request(request.method.clone(), request.url.clone())?
            .headers(request.headers.clone());
        if let Some(timeout) = timeout {
            builder = builder.timeout(timeout);
        }
        let expects_body = [Method::POST, Method::PUT, Method::PATCH].contains(&request.method);
        builder = match &request.payload {
            // Some servers answer 411 without it.
            Payload::None if expects_body => builder.header(CONTENT_LENGTH, 0),
            Payload::None => builder,
            Payload::Bytes(bytes) => builder.body(bytes.clone()),
            Payload::Multipart(parts) => builder.multipart(form(parts)?),
        };
        Ok(builder.send().await.map_err(WebError::from)?)
    }
}

impl Request {
    fn redirect(
        &mut self,
        status: StatusCode,
        mut target: Url,
        secrets: &Redactor,
    ) -> Result<(), SendError> {
        let origin = target.origin().ascii_serialization();
        let leaves_origin = target.origin() != self.url.origin();
        let is_same_path =
            target.path().trim_end_matches('/') == self.url.path().trim_end_matches('/');
        let is_post = self.method == Method::POST;
        let becomes_get = status == 303 && self.method != Method::HEAD;
        // As from `http:` to `https:`. A GET would succeed, and nothing would have been done.
        if is_post && leaves_origin && is_same_path && !matches!(status.as_u16(), 307 | 308) {
            return Err(SendError::Moved { origin });
        }
        // It may lead to the new thing, to the same operation elsewhere, or to a login page.
        if is_post && status == 302 && (!is_same_path || target == self.url) {
            let place = secrets.hide(format!("{origin}{}", target.path()));
            return Err(SendError::Unclear { place });
        }
        if becomes_get {
            self.method = Method::GET;
            self.payload = Payload::None;
            self.headers.remove(CONTENT_TYPE);
        }
        if leaves_origin {
            if !matches!(self.payload, Payload::None) {
                return Err(SendError::BodyRedirected { origin });
            }
            let accept = self.headers.remove(ACCEPT);
            self.headers = accept.map(|accept| (ACCEPT, accept)).into_iter().collect();
            drop_secrets(&mut target, secrets);
        }
        self.url = target;
        Ok(())
    }
}

fn redirect_target(response: &Response) -> Option<Url> {
    if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    let location = String::from_utf8_lossy(response.headers().get(LOCATION)?.as_bytes());
    response.url().join(&location).ok().filter(is_web)
}

/// Many redirects repeat the query, and with it any key. The rest is kept to the byte, since it may
/// be signed.
fn drop_secrets(url: &mut Url, secrets: &Redactor) {
    let Some(query) = url.query() else { return };
    let is_harmless = |pair: &&str| {
        let value = pair.split_once('=').map_or(*pair, |(_, value)| value);
        !secrets.is_in(&percent_decode_str(value).decode_utf8_lossy())
    };
    let kept = query.split('&').filter(is_harmless).collect::<Vec<_>>().join("&");
    url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
}

fn form(parts: &[FormPart]) -> Result<Form, SendError> {
    // Names are written as browsers write them, which is what servers read.
    let quotable = |name: &str| name.replace('"', "%22").replace(char::is_control, " ");
    let mut form = Form::new().percent_encode_noop();
    for given in parts {
        let mut part = Part::bytes(given.bytes.clone());
        if let Some(name) = &given.file_name {
            part = part.file_name(quotable(name));
        }
        if let Some(media_type) = &given.media_type {
            part = part
                .mime_str(media_type)
                .map_err(|_| SendError::MediaType { media_type: media_type.clone() })?;
        }
        form = form.part(quotable(&given.name).replace('\\', "%5C"), part);
    }
    Ok(form)
}
