//! Reaches a server by its URL.

use std::sync::Arc;

use mcpfn_web::http::Web;
use reqwest::Certificate;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::ClientBuilder;
use crate::client::Client;
use crate::error::Result;
#[cfg(feature = "oauth")]
use crate::oauth::{Fetcher, Login, OAuth};
use crate::transport::http::remote::Remote;
use crate::web::parse_url;

#[derive(Clone, Default)]
pub(super) struct HttpSettings {
    headers: HeaderMap,
    extra_roots: Vec<Certificate>,
    #[cfg(feature = "oauth")]
    oauth: Option<OAuth>,
}

impl Client {
    /// Connects to the server at an `http` or `https` URL.
    ///
    /// ```no_run
    /// # async fn example() -> mcpfn::Result<()> {
    /// let client = mcpfn::client::Client::connect("http://127.0.0.1:8000/mcp").await?;
    /// # Ok(()) }
    /// ```
    pub async fn connect(url: impl AsRef<str>) -> Result<Client> {
        Client::builder().connect(url).await
    }
}

impl ClientBuilder {
    /// Sends a header with every HTTP request to the server. Its value is taken to be a secret.
    ///
    /// ```
    /// let builder = mcpfn::client::Client::builder().header("X-Api-Key", "k-12345678");
    /// ```
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let Ok(name) = HeaderName::try_from(name.trim()) else {
            return self.faulty(
                "A header's name has a character that is not allowed, such as a space or a colon."
                    .to_owned(),
            );
        };
        let Ok(mut value) = HeaderValue::try_from(value.trim()) else {
            return self.faulty(format!(
                "The value of the header `{name}` has a line break or a control character."
            ));
        };
        value.set_sensitive(true);
        self.http.headers.insert(name, value);
        self
    }

    /// Sends `Authorization: Bearer TOKEN` with every HTTP request to the server.
    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {}", token.trim()))
    }

    /// Logs in with OAuth whenever the server asks for a token. [`OAuth`] has an example.
    #[cfg(feature = "oauth")]
    pub fn oauth(mut self, oauth: OAuth) -> Self {
        self.http.oauth = Some(oauth);
        self
    }

    /// Trusts the TLS certificates in this PEM text, beside the system's roots.
    ///
    /// ```no_run
    /// let builder = mcpfn::client::Client::builder().trust(std::fs::read("company-ca.pem")?);
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn trust(mut self, pem: impl AsRef<[u8]>) -> Self {
        match Certificate::from_pem_bundle(pem.as_ref()) {
            Ok(certificates) if !certificates.is_empty() => {
                self.http.extra_roots.extend(certificates)
            }
            _ => {
                return self.faulty("What `trust` was given has no certificate in PEM.".to_owned());
            }
        }
        self
    }

    /// Connects to the server at an `http` or `https` URL.
    pub async fn connect(self, url: impl AsRef<str>) -> Result<Client> {
        let handshake = self.handshake()?;
        let url = parse_url(url.as_ref())?;
        let web = Arc::new(Web::trusting(self.http.extra_roots));
        #[cfg(feature = "oauth")]
        let mut login = None;
        #[cfg(feature = "oauth")]
        if let Some(oauth) = self.http.oauth {
            let fetcher = Fetcher::new(web.clone(), url.clone());
            let name = self.info["name"].as_str().unwrap_or_default();
            let timeout = self.limits.login_timeout;
            login = Some(Login::new(oauth, fetcher, name, &handshake.clock, timeout).await?);
        }
        let remote = Remote {
            url,
            web,
            headers: self.http.headers,
            #[cfg(feature = "oauth")]
            login,
            handlers: self.handlers,
            cookies: Default::default(),
        };
        Box::pin(handshake.with_remote(remote)).await.map(Client::new)
    }
}
