//! Who a client is: by its registration (RFC 7591), which is sealed into its id, or by its document.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http::header::AUTHORIZATION;
use http::request::Parts;
use mcpfn_core::catalog::random_id;
use mcpfn_core::login::Vault;
use mcpfn_web::http::is_loopback;
use mcpfn_wire::json::shorten;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::exchange::{self, Parameters, Refused, Response, digest};
use crate::issuer::{Issuer, Purpose};
use crate::provider::answers::now;

/// For how long a registration can begin logins. The grants that it has then go on.
const REGISTRATION_SECONDS: u64 = 2 * 365 * 24 * 3600;
const LONGEST_NAME: usize = 80;
/// Of all its redirect URIs together. Its id goes in URLs.
const LONGEST_REDIRECTS: usize = 1500;
/// A browser would run or open these itself.
const UNSAFE_SCHEMES: [&str; 11] = [
    "javascript",
    "vbscript",
    "data",
    "file",
    "blob",
    "about",
    "ftp",
    "ws",
    "wss",
    "view-source",
    "filesystem",
];

/// Part of format 1. The names are short, since some hosts keep little room for an id.
#[derive(Serialize, Deserialize)]
pub(crate) struct Client {
    #[serde(rename = "n")]
    pub name: String,
    #[serde(rename = "r")]
    redirect_uris: Vec<String>,
    /// The digest of its secret.
    #[serde(rename = "s", skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

#[derive(Deserialize)]
struct Registration {
    client_name: Option<String>,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
}

pub(crate) fn is_document(id: &str) -> bool {
    id.contains("://")
}

/// It is https, on loopback, or of an app's own scheme, such as `cursor:`.
fn as_redirect(uri: &str) -> Option<Url> {
    let is_safe = |url: &Url| match url.scheme() {
        "http" => is_loopback(url),
        scheme => !UNSAFE_SCHEMES.contains(&scheme),
    };
    let is_plain = |url: &Url| {
        url.fragment().is_none()
            && !url.authority().contains('@')
            && uri.bytes().all(|byte| byte.is_ascii_graphic())
    };
    Url::parse(uri).ok().filter(|url| is_safe(url) && is_plain(url))
}

/// Letters that turn the text around could make the rest of a sentence lie.
fn fit_to_show(name: Option<String>) -> String {
    let is_shown = |letter: &char| {
        !letter.is_control()
            && !matches!(letter, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    shorten(
        name.unwrap_or_default().chars().filter(is_shown).collect::<String>().trim(),
        LONGEST_NAME,
    )
}

impl Client {
    pub(crate) async fn find(issuer: &Issuer, vault: &Vault, id: &str) -> Result<Client, Refused> {
        if is_document(id) {
            let document = issuer.documents.fetch(id).await?;
            return Ok(Client {
                name: fit_to_show(document.client_name),
                redirect_uris: document.redirect_uris,
                secret: None,
            });
        }
        let unknown = || {
            Refused::invalid(
                "This server does not know the app that sent you here. Remove the server from that app, and add it again.",
            )
        };
        issuer.open(vault, Purpose::Client, id).ok_or_else(unknown)
    }

    /// It must be one of the client's to the letter, but for the port on loopback (RFC 8252).
    pub(crate) fn redirect_uri(&self, asked: Option<&str>) -> Result<String, Refused> {
        let without_port = |uri: &str| {
            let host =
                as_redirect(uri).filter(|url| url.scheme() == "http")?.host_str()?.to_owned();
            let rest = uri.strip_prefix("http://")?.strip_prefix(&host)?;
            let rest = rest
                .strip_prefix(':')
                .map_or(rest, |rest| rest.trim_start_matches(|digit: char| digit.is_ascii_digit()));
            // URL libraries add a slash to a bare host.
            Some(format!("{host}{}", if rest.is_empty() { "/" } else { rest }))
        };
        let only = self.redirect_uris.first().filter(|_| self.redirect_uris.len() == 1);
        let asked = asked.or(only.map(String::as_str)).unwrap_or_default();
        let is_same = |own: &String| {
            own == asked || without_port(own).is_some_and(|own| Some(own) == without_port(asked))
        };
        let is_own = as_redirect(asked).is_some() && self.redirect_uris.iter().any(is_same);
        is_own.then(|| asked.to_owned()).ok_or_else(|| {
            Refused::invalid("The `redirect_uri` is not one that the app registered.")
        })
    }
}

pub(crate) fn register(issuer: &Issuer, vault: &Vault, body: &[u8]) -> Result<Response, Refused> {
    let asked: Registration = serde_json::from_slice(body).map_err(|_| {
        Refused::new("invalid_client_metadata", "Send JSON with a list of `redirect_uris`.")
    })?;
    let size: usize = asked.redirect_uris.iter().map(String::len).sum();
    if !(1..=LONGEST_REDIRECTS).contains(&size)
        || !asked.redirect_uris.iter().all(|uri| as_redirect(uri).is_some())
    {
        return Err(Refused::new(
            "invalid_redirect_uri",
            format!(
                "Each redirect URI must be https, on loopback, or of the app's own scheme, with no fragment. Together they may have {LONGEST_REDIRECTS} bytes."
            ),
        ));
    }
    let method = asked.token_endpoint_auth_method.as_deref().unwrap_or("none");
    let secret = match method {
        "none" => None,
        "client_secret_basic" | "client_secret_post" => Some(random_id() + &random_id()),
        _ => {
            return Err(Refused::new(
                "invalid_client_metadata",
                "That `token_endpoint_auth_method` is not supported.",
            ));
        }
    };
    let client = Client {
        name: fit_to_show(asked.client_name),
        redirect_uris: asked.redirect_uris,
        secret: secret.as_deref().map(digest),
    };
    let mut registered = json!({
        "client_id": issuer.seal(vault, Purpose::Client, REGISTRATION_SECONDS, &client)?,
        "client_id_issued_at": now(),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
    });
    if let Some(secret) = secret {
        registered["client_secret"] = secret.into();
        registered["client_secret_expires_at"] = 0.into();
    }
    Ok(exchange::json(StatusCode::CREATED, &registered))
}

/// The digest of the id of the client that is asking, once it has shown any secret that it has.
pub(crate) fn authenticate(
    issuer: &Issuer,
    vault: &Vault,
    request: &Parts,
    form: &Parameters,
) -> Result<String, Refused> {
    let refusal = |why| Refused::new("invalid_client", why);
    let basic = request.headers.get(AUTHORIZATION).and_then(|value| {
        let (scheme, login) = value.to_str().ok()?.split_once(' ')?;
        let login = BASE64_STANDARD
            .decode(login.trim())
            .ok()
            .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
        let login = String::from_utf8(login).ok()?;
        let (id, secret) = login.split_once(':')?;
        Parameters::parse(format!("client_id={id}&client_secret={secret}").as_bytes()).ok()
    });
    let given = basic.as_ref().unwrap_or(form);
    let id = given.get("client_id").ok_or_else(|| refusal("`client_id` is missing."))?;
    if !is_document(id) {
        let (_, client) = issuer
            .open_with_expiry::<Client>(vault, Purpose::Client, id)
            .ok_or_else(|| refusal("The client is unknown. Register again."))?;
        if client.secret.is_some() && client.secret != given.get("client_secret").map(digest) {
            return Err(refusal("The client's secret is missing or wrong."));
        }
    }
    Ok(digest(id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_change_to_a_redirect_uri_but_a_loopback_port_is_accepted() {
        let own = ["https://app.example.com/back", "http://localhost:1/back", "app://done"];
        let client = Client {
            name: String::new(),
            redirect_uris: own.map(String::from).into(),
            secret: None,
        };
        assert!(client.redirect_uri(Some("http://localhost:53682/back")).is_ok());
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..20_000 {
            let original = random.choice(own).unwrap();
            let mut uri = original.to_owned();
            for _ in 0..random.usize(1..3) {
                let piece = random
                    .choice(["@", "/", "\\", ".", "#", "?", ":", "7", "evil", "%2f", " "])
                    .unwrap();
                uri.insert_str(random.usize(..=uri.len()), piece);
            }
            assert!(
                client.redirect_uri(Some(&uri)).is_err()
                    || uri.replace('7', "") == own[1] && uri.ends_with("/back"),
                "{uri}"
            );
        }
    }
}
