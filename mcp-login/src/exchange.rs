//! The requests and responses of the issuer's endpoints.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::StatusCode;
use http::header::{
    CACHE_CONTROL, CONTENT_TYPE, HeaderValue, LOCATION, REFERRER_POLICY, WWW_AUTHENTICATE,
};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::json::excerpt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) type Response = http::Response<String>;

/// Why a request is refused, as OAuth names it and as a person would say it.
#[derive(Debug)]
pub(crate) struct Refused {
    pub status: StatusCode,
    pub code: &'static str,
    pub why: String,
}

impl Refused {
    pub(crate) fn new(code: &'static str, why: impl Into<String>) -> Refused {
        let status = match code {
            "invalid_client" => StatusCode::UNAUTHORIZED,
            "access_denied" => StatusCode::FORBIDDEN,
            "temporarily_unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Refused { status, code, why: why.into() }
    }

    pub(crate) fn invalid(why: impl Into<String>) -> Refused {
        Refused::new("invalid_request", why)
    }

    pub(crate) fn unavailable(why: impl Into<String>) -> Refused {
        Refused::new("temporarily_unavailable", why)
    }

    pub(crate) fn into_json(self) -> Response {
        let mut response =
            json(self.status, &json!({"error": self.code, "error_description": self.why}));
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"mcp\""));
        }
        response
    }
}

/// The store's failure.
impl From<RpcError> for Refused {
    fn from(error: RpcError) -> Refused {
        Refused::unavailable(error.message)
    }
}

/// A query or a form. A parameter with no value counts as absent.
pub(crate) struct Parameters(HashMap<String, String>);

impl Parameters {
    pub(crate) fn parse(text: &[u8]) -> Result<Parameters, Refused> {
        let mut all = HashMap::new();
        for (name, value) in
            form_urlencoded::parse(text).into_owned().filter(|(_, value)| !value.is_empty())
        {
            if all.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(Refused::invalid(format!("`{}` is given twice.", excerpt(&name))));
            }
        }
        Ok(Parameters(all))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn need(&self, name: &str) -> Result<&str, Refused> {
        self.get(name).ok_or_else(|| Refused::invalid(format!("`{name}` is missing.")))
    }
}

/// SHA-256, as PKCE writes it.
pub(crate) fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

pub(crate) fn response(status: StatusCode, media_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    // With no referrer at all, a browser would not say where a form comes from.
    for (name, value) in
        [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "no-store"), (REFERRER_POLICY, "same-origin")]
    {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub(crate) fn json(status: StatusCode, body: &Value) -> Response {
    response(status, "application/json", body.to_string())
}

pub(crate) fn redirect(url: &str) -> Result<Response, Refused> {
    let mut response = response(StatusCode::SEE_OTHER, "text/plain", String::new());
    let location = HeaderValue::try_from(url)
        .map_err(|_| Refused::invalid("A URL cannot be redirected to."))?;
    response.headers_mut().insert(LOCATION, location);
    Ok(response)
}
