//! The pages that a person sees. They run no script, load nothing, and cannot be framed.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http::header::{CONTENT_SECURITY_POLICY, HeaderValue, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::exchange::{self, Refused, Response};

const STYLE: &str = include_str!("page.css");

/// It has no `form-action`, which browsers would also apply to the redirects that follow.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; base-uri 'none'; frame-ancestors 'none'"
    )
});

pub(crate) fn page(status: StatusCode, title: &str, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { main { h1 { (title) } (content) } }
        }
    };
    let mut response = exchange::response(status, "text/html; charset=utf-8", page.into_string());
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, POLICY.as_str()),
        (X_FRAME_OPTIONS, "DENY"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub(crate) fn failure(refused: Refused) -> Response {
    page(
        refused.status,
        "This did not work",
        html! { p { (refused.why) } p { small { "Error: " code { (refused.code) } } } },
    )
}

/// The refusal comes first, so that a stray Enter allows nothing.
pub(crate) fn decision(action: &str, sealed: &str, yes: &str) -> Markup {
    html! {
        form method="post" action=(action) {
            input type="hidden" name="request" value=(sealed);
            button name="decision" value="deny" { "Cancel" }
            button name="decision" value="allow" { (yes) }
        }
    }
}
