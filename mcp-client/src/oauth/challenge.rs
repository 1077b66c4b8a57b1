//! A server's demand for a token, or for one with more scopes.

use http_auth::ChallengeParser;
use reqwest::header::{HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Renewal {
    Refreshed,
    LoggedIn,
}

#[derive(Default)]
pub(crate) struct Challenge {
    /// The token is good, but lacks a scope.
    pub is_step_up: bool,
    pub scopes: Vec<String>,
    /// Where the server's metadata is.
    pub metadata: Option<String>,
    /// The `Authorization` that was sent.
    pub refused: Option<HeaderValue>,
    /// How this request got that token, if it got it itself.
    pub last_renewal: Option<Renewal>,
    /// A browser may be opened for it.
    pub may_log_in: bool,
}

impl Challenge {
    /// `None` if no new token would help.
    pub(crate) fn of(response: &Response) -> Option<Challenge> {
        let lines =
            response.headers().get_all(WWW_AUTHENTICATE).iter().flat_map(HeaderValue::to_str);
        let mut challenges = lines.flat_map(ChallengeParser::new).flatten();
        let bearer = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        let parameter = |name: &str| {
            let (_, value) =
                bearer.as_ref()?.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            Some(value.to_unescaped())
        };
        let is_step_up = match response.status() {
            StatusCode::UNAUTHORIZED => false,
            StatusCode::FORBIDDEN if parameter("error")? == "insufficient_scope" => true,
            _ => return None,
        };
        Some(Challenge {
            is_step_up,
            scopes: parameter("scope")
                .unwrap_or_default()
                .split_whitespace()
                .map(String::from)
                .collect(),
            metadata: parameter("resource_metadata"),
            refused: None,
            last_renewal: None,
            may_log_in: false,
        })
    }
}
