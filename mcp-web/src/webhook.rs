//! Posts webhooks, signed as Standard Webhooks says.

use std::error::Error;
use std::io;
use std::time::{Duration, SystemTime};

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use reqwest::{Method, Url};

use crate::http::{Body, Web, is_loopback, is_web};
use crate::public;

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_URL: usize = 2048;
const LARGEST_REPLY: usize = 4096;

/// Where webhooks may go: to any public https address, and to the origins that it is given.
pub struct Sender {
    public: Web,
    allowed: Web,
    origins: Vec<Url>,
    allows_loopback: bool,
}

/// The key in a secret, which is `whsec_` and the base64 of 24 to 64 bytes.
pub fn key_of(secret: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT
        .decode(secret.strip_prefix("whsec_")?)
        .ok()
        .filter(|key| (24..=64).contains(&key.len()))
}

impl Sender {
    /// Each of `origins` is such as `http://hooks.internal:8080`, or is `loopback`. It fails with one that is not.
    pub fn new(origins: &[String]) -> Result<Sender, &String> {
        let others = origins.iter().filter(|origin| *origin != "loopback");
        let parse = |origin| {
            Url::parse(String::as_str(origin))
                .ok()
                .filter(|url| is_web(url) && url.path() == "/")
                .ok_or(origin)
        };
        Ok(Sender {
            public: public::web(),
            allowed: Web::built_by(|builder| builder.no_proxy().build()),
            origins: others.map(parse).collect::<Result<_, _>>()?,
            allows_loopback: origins.iter().any(|origin| origin == "loopback"),
        })
    }

    /// The URL and what may connect to it, or else the end of a sentence that says why nothing may.
    pub fn route(&self, url: &str) -> Result<(Url, &Web), &'static str> {
        let url = Url::parse(url).ok().filter(|parsed| {
            url.len() <= LONGEST_URL && is_web(parsed) && !parsed.authority().contains('@')
        });
        let url = url.ok_or("must be an https URL of at most 2,048 bytes, with no user name")?;
        if self.origins.iter().any(|allowed| allowed.origin() == url.origin())
            || (self.allows_loopback && is_loopback(&url))
        {
            Ok((url, &self.allowed))
        } else if url.scheme() == "https" && public::may_be_public(&url) {
            Ok((url, &self.public))
        } else {
            Err(
                "must be https, at a public address, unless the server allows its origin (MCPFN_WEBHOOK_ORIGINS)",
            )
        }
    }

    /// Gives the status and the start of the reply, or else a word for the failure, which tells nothing more of the network.
    pub async fn post(
        &self,
        url: &str,
        secrets: &[String],
        [subscription, id]: [&str; 2],
        body: String,
    ) -> Result<(u16, String), &'static str> {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().to_string();
        let signatures =
            Vec::from_iter(secrets.iter().filter_map(|secret| signature(secret, id, &time, &body)));
        let request = self
            .route(url)
            .ok()
            .and_then(|(url, web)| web.request(Method::POST, url).ok())
            .ok_or("connection_refused")?;
        let request = request
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", time)
            .header("webhook-signature", signatures.join(" "))
            .header("x-mcp-subscription-id", subscription);
        let response =
            request.body(body).timeout(TIMEOUT).send().await.map_err(|error| word_for(&error))?;
        let status = response.status().as_u16();
        let reply = Body::read(response, LARGEST_REPLY)
            .await
            .ok()
            .and_then(Body::whole)
            .unwrap_or_default();
        Ok((status, String::from_utf8_lossy(&reply).into_owned()))
    }
}

fn signature(secret: &str, id: &str, time: &str, body: &str) -> Option<String> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &key_of(secret)?);
    Some(format!("v1,{}", STANDARD.encode(hmac::sign(&key, [id, time, body].join(".").as_bytes()))))
}

/// rustls reports its failures as invalid data, within another I/O error.
fn word_for(error: &reqwest::Error) -> &'static str {
    let is_invalid = |error: &io::Error| error.kind() == io::ErrorKind::InvalidData;
    let is_tls = |error: &io::Error| {
        is_invalid(error)
            || error.get_ref().and_then(|inner| inner.downcast_ref()).is_some_and(is_invalid)
    };
    if error.is_timeout() {
        "timeout"
    } else if std::iter::successors(error.source(), |cause| (*cause).source())
        .filter_map(|cause| cause.downcast_ref())
        .any(is_tls)
    {
        "tls_error"
    } else {
        "connection_refused"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_https_urls_and_allowed_origins_are_sent_to() {
        let origins = ["http://hooks.internal:8080".to_owned()];
        let sender = Sender::new(&origins).unwrap();
        for allowed in
            ["https://example.com/hook?a=1", "https://8.8.8.8/", "http://hooks.internal:8080/a"]
        {
            assert!(sender.route(allowed).is_ok(), "{allowed}");
        }
        let refused = "http://example.com/ https://localhost/ https://127.1/ https://0x7f000001/ https://[::1]/ https://10.0.0.1/ \
            https://169.254.0.1/ https://[::ffff:192.168.0.1]/ https://[fd00::1]/ https://100.64.0.1/ https://0.0.0.0/ \
            http://hooks.internal:8081/ https://a:b@example.com/ file:///a example.com";
        for url in refused.split(' ') {
            assert!(sender.route(url).is_err(), "{url}");
        }
        assert!(Sender::new(&["hooks.internal".to_owned()]).is_err());
    }
}
