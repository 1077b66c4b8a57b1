//! Fetches a client ID metadata document. Anybody can name one, so it must be at a public address.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ip_network::{Ipv4Network, Ipv6Network};
use mcpfn_web::http::{Body, Web};
use reqwest::dns::{Name, Resolve, Resolving};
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

/// The addresses that it checks are the very ones that are then connected to.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let all = Vec::from_iter(tokio::net::lookup_host((name.as_str(), 0)).await?);
            if !all.iter().map(SocketAddr::ip).all(is_public) {
                return Err("the name has an address that is not public".into());
            }
            Ok(Box::new(all.into_iter()) as _)
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => Ipv4Network::from(address).is_global() && !address.is_multicast(),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address in them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            // Teredo does too, and nothing serves documents through it.
            [0x2001, 0, ..] => false,
            [first, ..] => first >> 13 == 1 && Ipv6Network::from(address).is_global(),
        },
    }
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
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let may_be_public =
        !mcpfn_web::http::is_loopback(&url) && host.parse().ok().is_none_or(is_public);
    may_be_public.then_some(url).ok_or_else(|| refusal("that is not at a public address"))
}

impl Documents {
    pub(crate) fn new() -> Documents {
        // A proxy would look the name up itself.
        let web =
            Web::built_by(|builder| builder.no_proxy().dns_resolver(Arc::new(PublicOnly)).build());
        Documents { web, fetches: Semaphore::new(MOST_AT_ONCE) }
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
    fn a_name_for_this_machine_is_not_resolved() {
        let resolved = mcpfn::testing::block_on(PublicOnly.resolve("localhost".parse().unwrap()));
        assert!(resolved.err().unwrap().to_string().contains("not public"));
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
