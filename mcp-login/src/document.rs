//! Fetches a client ID metadata document. Anybody can name one, so it must be at a public address.

use std::time::Duration;

use mcpfn_web::http::{Body, Web};
use mcpfn_web::public;
use reqwest::header::ACCEPT;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use tokio::sync::Semaphore;

use crate::exchange::Refused;

const LARGEST: usize = 16 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);
const MOST_AT_ONCE: usize = 32;

#[derive(Deserialize)]
pub(crate) struct Document {
    client_id: String,
    pub client_name: Option<String>,
    pub redirect_uris: Vec<String>,
    token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

pub(crate) struct Documents {
    web: Web,
    fetches: Semaphore,
}

fn refusal(why: &str) -> Refused {
    Refused::invalid(format!("The client's id is the URL of a metadata document, but {why}."))
}

/// An id that is not in its plainest form could pass for another.
fn url_of(id: &str) -> Result<Url, Refused> {
    let is_plain = |url: &Url| {
        url.as_str() == id
            && url.scheme() == "https"
            && url.path() != "/"
            && url.fragment().is_none()
            && !url.authority().contains('@')
    };
    let url = Url::parse(id)
        .ok()
        .filter(is_plain)
        .ok_or_else(|| refusal("it is not a plain https URL with a path"))?;
    public::may_be_public(&url)
        .then_some(url)
        .ok_or_else(|| refusal("that is not at a public address"))
}

impl Documents {
    pub(crate) fn new() -> Documents {
        Documents { web: public::web(), fetches: Semaphore::new(MOST_AT_ONCE) }
    }

    /// It is needed once for each login, so it is not cached.
    pub(crate) async fn fetch(&self, id: &str) -> Result<Document, Refused> {
        let url = url_of(id)?;
        let _turn = self.fetches.try_acquire().map_err(|_| {
            Refused::unavailable("Too many people are logging in. Try again shortly.")
        })?;
        download(&self.web, url).await
    }
}

/// What went wrong on the way is not told, since that would map the network for a stranger.
async fn download(web: &Web, url: Url) -> Result<Document, Refused> {
    let body = async {
        let request = web
            .request(Method::GET, url.clone())
            .ok()?
            .header(ACCEPT, "application/json")
            .timeout(TIMEOUT);
        let response =
            request.send().await.ok().filter(|response| response.status() == StatusCode::OK)?;
        Body::read(response, LARGEST).await.ok()?.whole()
    };
    let body = body.await.ok_or_else(|| {
        refusal(
            "it could not be had from a public address, with no redirect, in 5 seconds and 16 KiB",
        )
    })?;
    let document: Document = serde_json::from_slice(&body)
        .map_err(|_| refusal("it is not JSON with `client_id` and `redirect_uris`"))?;
    let is_public_client =
        document.token_endpoint_auth_method.as_deref().is_none_or(|method| method == "none")
            || document.token_endpoint_auth_methods_supported.iter().any(|method| method == "none");
    if document.client_id != url.as_str() {
        Err(refusal("that names another id"))
    } else if !is_public_client {
        Err(refusal("its `token_endpoint_auth_method` is not `none`"))
    } else {
        Ok(document)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_plain_url_at_a_public_address_is_an_id() {
        for good in [
            "https://app.example.com/client.json",
            "https://93.184.216.34/c",
            "https://[2606:2800::1]/c",
        ] {
            assert!(url_of(good).is_ok(), "{good}");
        }
        let hosts = "localhost 127.0.0.1 10.0.0.1 192.168.1.1 172.16.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 2130706433 0x7f.1 \
            [::1] [::] [::ffff:a00:1] [fd00::1] [fe80::1] [64:ff9b::a00:1] [2002:a00:1::] [2001::1] me@app.example.com";
        let shapes = [
            "http://app.example.com/c",
            "https://app.example.com/",
            "https://app.example.com/a/../c",
            "https://app.example.com/c#x",
        ];
        for bad in hosts
            .split_whitespace()
            .map(|host| format!("https://{host}/c"))
            .chain(shapes.map(String::from))
        {
            assert!(url_of(&bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_document_must_be_small_direct_and_its_own() {
        let fetch = |status: u16, change: fn(&mut serde_json::Value)| {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}/c", listener.local_addr().unwrap());
            let mut document =
                json!({"client_id": url, "redirect_uris": ["https://app.example.com/back"]});
            change(&mut document);
            std::thread::spawn(move || {
                let mut socket = listener.accept().unwrap().0;
                let _ = socket.read(&mut [0; 4096]);
                let _ = write!(
                    socket,
                    "HTTP/1.1 {status} X\r\nlocation: /d\r\nconnection: close\r\n\r\n{document}"
                );
            });
            mcpfn::testing::block_on(download(&Web::default(), url.parse().unwrap())).is_ok()
        };
        assert!(fetch(200, |_| {}));
        assert!(!fetch(302, |_| {}));
        assert!(
            !fetch(200, |document| document["client_id"] = "https://other.example.com/c".into())
        );
        assert!(!fetch(200, |document| document["client_name"] = "x".repeat(LARGEST).into()));
        assert!(!fetch(200, |document| document["token_endpoint_auth_method"] =
            "client_secret_post".into()));
    }
}
