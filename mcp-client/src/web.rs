//! What the transports and OAuth share of HTTP.

pub(crate) use mcpfn_web::http::origin;
use mcpfn_web::http::{Body, WebError};
use mcpfn_wire::json::excerpt;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, Url};

use crate::error::{Error, ErrorKind, Result};

/// Whether `url` is `base`, or lies under it.
pub(crate) fn is_within(url: &Url, base: &Url) -> bool {
    let rest = url.path().strip_prefix(base.path().trim_end_matches('/'));
    url.origin() == base.origin()
        && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(crate) fn failure(error: impl Into<WebError>) -> Error {
    match error.into() {
        error @ WebError::Setup { .. } => Error::invalid_input(sentence(error)),
        WebError::NoRoom { why } => Error::new(ErrorKind::Limit, why),
        error => Error::connection(sentence(error)),
    }
}

pub(crate) fn sentence(clause: impl ToString) -> String {
    let mut text = clause.to_string() + ".";
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}

pub(crate) fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..17));
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case(b"text/event-stream"))
}

/// The whole body; `None` if it is over `most` bytes.
pub(crate) async fn read_body(response: Response, most: usize) -> Result<Option<Vec<u8>>> {
    Ok(Body::read(response, most).await.map_err(failure)?.whole())
}

pub(crate) fn parse_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(mut url) if ["http", "https"].contains(&url.scheme()) => {
            url.set_fragment(None);
            Ok(url)
        }
        _ => {
            // What follows the host may hold a key, and what comes before it a password.
            let start = text
                .split(['/', '?', '@'])
                .next()
                .filter(|_| !text.contains('@'))
                .unwrap_or_default();
            Err(Error::invalid_input(format!(
                "`{}…` is not a URL that starts with http:// or https://. To start a program, use `spawn`.",
                excerpt(start)
            )))
        }
    }
}
