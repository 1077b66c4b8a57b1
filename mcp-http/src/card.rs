//! The server card, which says what a server is before a client connects to it.

use http::request::Parts;
use http::{HeaderName, HeaderValue, StatusCode, header};
use mcpfn_wire::revision::supported_dates;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::endpoint::Endpoint;
use crate::response::{self, Response};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json";

/// What the builder knows for the card. A text that it lacks is empty.
#[allow(missing_docs)]
pub struct Card {
    /// If there is one, anybody may read the card.
    pub name: Option<String>,
    /// What the server tells a client of itself.
    pub info: Value,
    pub description: &'static str,
    pub homepage: &'static str,
    pub repository: Option<Value>,
}

pub(crate) fn is_public(endpoint: &Endpoint) -> bool {
    endpoint.server.state::<Card>().is_ok_and(|card| card.name.is_some())
}

pub(crate) fn respond(endpoint: &Endpoint, parts: &Parts) -> Response {
    let Ok(card) = endpoint.server.state::<Card>() else {
        return response::empty(StatusCode::NOT_FOUND);
    };
    let url = endpoint.public_url.as_ref().map(|url| format!("{}{}", url.origin, url.path));
    let text = card.document(url).to_string();
    let tag = format!(
        "\"{:x}\"",
        Sha256::digest(&text).iter().take(8).fold(0_u64, |all, byte| all << 8 | u64::from(*byte))
    );
    let is_known = parts
        .headers
        .get(header::IF_NONE_MATCH)
        .and_then(|known| known.to_str().ok())
        .is_some_and(|known| known.contains(&tag));
    let mut response = match parts.method {
        http::Method::OPTIONS => response::empty(StatusCode::NO_CONTENT),
        http::Method::GET | http::Method::HEAD if is_known => {
            response::empty(StatusCode::NOT_MODIFIED)
        }
        http::Method::GET | http::Method::HEAD => response::json(StatusCode::OK, text),
        _ => return response::wrong_method("GET", "Read the card with GET."),
    };
    let for_anybody = [
        ("cache-control", "public, max-age=3600"),
        ("access-control-allow-origin", "*"),
        ("access-control-allow-methods", "GET"),
        ("access-control-allow-headers", "Content-Type, If-None-Match"),
        ("access-control-expose-headers", "ETag"),
    ];
    let headers = response.headers_mut();
    for (name, value) in for_anybody
        .into_iter()
        .filter(|_| card.name.is_some())
        .chain([("content-type", "application/mcp-server-card+json")])
    {
        headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    headers.extend(HeaderValue::try_from(tag).ok().map(|tag| (header::ETAG, tag)));
    response
}

impl Card {
    fn document(&self, url: Option<String>) -> Value {
        let text = |key: &str, otherwise: &str| {
            let words = self.info[key].as_str().unwrap_or(otherwise).split_whitespace();
            Some(Vec::from_iter(words).join(" ")).filter(|text| !text.is_empty())
        };
        // The schema takes no more.
        let short = |key, otherwise| text(key, otherwise).map(|text| format!("{text:.100}"));
        let plain = |text: &str, others: &str| {
            text.replace(|c: char| !c.is_ascii_alphanumeric() && !others.contains(c), "-")
        };
        let name = self.name.clone().unwrap_or_else(|| {
            let host = url
                .as_ref()
                .and_then(|url| url.parse::<http::Uri>().ok()?.host().map(String::from));
            let namespace =
                Vec::from_iter(host.as_deref().unwrap_or("localhost").rsplit('.')).join(".");
            format!(
                "{:.100}/{}",
                plain(&namespace, "."),
                plain(&short("name", "").unwrap_or("server".to_owned()), "._")
            )
        });
        let remotes = url.map(|url| json!([{"type": "streamable-http", "url": url, "supportedProtocolVersions": supported_dates()}]));
        let mut document = json!({
            "$schema": SCHEMA,
            "description": short("description", self.description).or(short("name", "")).unwrap_or(name.clone()),
            "name": name,
            "version": self.info["version"],
            "title": short("title", ""),
            "websiteUrl": text("websiteUrl", self.homepage),
            "repository": self.repository,
            "icons": self.info["icons"],
            "remotes": remotes,
        });
        document
            .as_object_mut()
            .into_iter()
            .for_each(|members| members.retain(|_, value| !value.is_null()));
        document
    }
}
