//! How a client logs in.

use std::io;
use std::sync::Arc;

use mcpfn_wire::shared::BoxFuture;

use super::delegation::{Delegation, IdentityProvider};
use crate::error::{BoxError, Error};

pub(super) type Browser =
    Arc<dyn Fn(String) -> BoxFuture<Result<Option<String>, BoxError>> + Send + Sync>;
pub(super) type Signer = Arc<dyn Fn(&str) -> Result<String, BoxError> + Send + Sync>;

/// Settings for logging in with OAuth. The client gets its token from the issuer (the authorization
/// server) that the MCP server names.
///
/// ```no_run
/// use mcpfn::client::{Client, OAuth};
///
/// # async fn example() -> mcpfn::Result<()> {
/// let builder = Client::builder().oauth(OAuth::new());
/// let client = builder.connect("https://notes.example.com/mcp").await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct OAuth {
    /// It acts for itself, and not for a person.
    pub(super) is_machine: bool,
    pub(super) delegation: Option<Delegation>,
    pub(super) client_id: Option<String>,
    /// Where the user of the program would give that id.
    pub(super) id_setting: Option<String>,
    pub(super) secret: Option<String>,
    pub(super) signer: Option<Signer>,
    pub(super) issuer: Option<String>,
    pub(super) trusts_any_issuer: bool,
    pub(super) metadata_document: Option<String>,
    pub(super) scopes: Vec<String>,
    pub(super) redirect_uri: Option<String>,
    pub(super) browser: Option<Browser>,
    /// What to say in place of asking a person.
    pub(super) advice: Option<String>,
    pub(super) store: Option<Arc<dyn TokenStore>>,
}

/// Keeps logins from one run of a program to the next.
///
/// Each is a text with tokens in it, so keep it as you would a password. It has a version, and
/// later releases read it. The methods may block.
///
/// ```
/// # mod keychain {
/// #     pub fn get(_: &str, _: &str) -> std::io::Result<Option<String>> { Ok(None) }
/// #     pub fn set(_: &str, _: &str, _: &str) -> std::io::Result<()> { Ok(()) }
/// # }
/// use std::io;
///
/// use mcpfn::client::{OAuth, TokenStore};
///
/// struct Keychain;
///
/// impl TokenStore for Keychain {
///     fn load(&self, key: &str) -> io::Result<Option<String>> {
///         keychain::get("my-agent", key)
///     }
///
///     fn save(&self, key: &str, login: &str) -> io::Result<()> {
///         keychain::set("my-agent", key, login)
///     }
/// }
///
/// let oauth = OAuth::new().store(Keychain);
/// ```
pub trait TokenStore: Send + Sync + 'static {
    /// What was last saved under `key`, which starts with the server's URL.
    fn load(&self, key: &str) -> io::Result<Option<String>>;

    /// Replaces what is saved under `key`.
    fn save(&self, key: &str, login: &str) -> io::Result<()>;

    /// Forgets what is saved under `key`. By default it saves an empty text.
    fn forget(&self, key: &str) -> io::Result<()> {
        self.save(key, "")
    }

    /// Keeps other processes from refreshing the login under `key`, until the result is dropped. An
    /// issuer may revoke a login whose refresh token is spent twice, so a store that several
    /// processes share needs this. By default it does nothing.
    fn lock(&self, _key: &str) -> io::Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }
}

impl OAuth {
    pub(super) fn check(&self) -> Result<(), Error> {
        let has_secret = self.secret.is_some() || self.signer.is_some();
        let exchanges = matches!(self.delegation, Some(Delegation::Exchange(_)));
        Err(Error::invalid_input(
            if (has_secret || exchanges) && self.issuer.is_none() && !self.trusts_any_issuer {
                "The client's secret, or its user's token, would go to any issuer that the server names. Add `.issuer(URL)` to the `OAuth`, with the issuer that it is for."
            } else if self.is_machine && self.delegation.is_none() && !has_secret {
                "`OAuth::client_credentials` needs a `secret` or an `assertion`."
            } else if self.is_machine && self.client_id.is_none() {
                "`OAuth::exchange` and `OAuth::enterprise` need a `client_id`."
            } else {
                return Ok(());
            },
        ))
    }

    /// Has a person log in, in their browser. The client registers itself with the issuer.
    pub fn new() -> OAuth {
        OAuth::default()
    }

    /// Has the program log in as itself, with no person. Give it a [`secret`](OAuth::secret) or an
    /// [`assertion`](OAuth::assertion), and the [`issuer`](OAuth::issuer) that those are for.
    ///
    /// ```no_run
    /// let oauth = mcpfn::client::OAuth::client_credentials("reporter")
    ///     .secret(std::env::var("REPORTER_SECRET")?)
    ///     .issuer("https://login.example.com");
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn client_credentials(client_id: impl Into<String>) -> OAuth {
        OAuth { is_machine: true, ..OAuth::new().client_id(client_id) }
    }

    /// Acts for a user with no browser, by exchanging an access token of theirs at the issuer (RFC 8693).
    /// `token` gives the current one. It needs a [`client_id`](OAuth::client_id) and an [`issuer`](OAuth::issuer).
    ///
    /// ```
    /// # async fn token_of_user() -> std::io::Result<String> { Ok(String::new()) }
    /// let oauth = mcpfn::client::OAuth::new()
    ///     .client_id("gateway")
    ///     .issuer("https://login.example.com")
    ///     .exchange(async || Ok(token_of_user().await?));
    /// ```
    pub fn exchange<F>(self, token: impl Fn() -> F + Send + Sync + 'static) -> OAuth
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        let delegation = Some(Delegation::Exchange(Arc::new(move || Box::pin(token()))));
        OAuth { is_machine: true, delegation, ..self }
    }

    /// Acts for a user with no browser, on the word of their company's identity provider. This is the
    /// enterprise-managed authorization extension (ID-JAG). It needs a [`client_id`](OAuth::client_id).
    ///
    /// ```
    /// use mcpfn::client::{IdentityProvider, OAuth};
    ///
    /// # async fn id_token() -> std::io::Result<String> { Ok(String::new()) }
    /// let company = IdentityProvider::new("https://sso.example.com", "agent", async || Ok(id_token().await?));
    /// let oauth = OAuth::new().client_id("agent-at-notes").enterprise(company);
    /// ```
    pub fn enterprise(self, provider: IdentityProvider) -> OAuth {
        OAuth { is_machine: true, delegation: Some(Delegation::Enterprise(provider)), ..self }
    }

    /// Sets the id under which the client is already registered with the issuer.
    ///
    /// ```
    /// let oauth = mcpfn::client::OAuth::new()
    ///     .client_id("my-agent")
    ///     .redirect_uri("http://127.0.0.1:8976/callback");
    /// ```
    pub fn client_id(self, id: impl Into<String>) -> OAuth {
        OAuth { client_id: Some(id.into()), ..self }
    }

    /// Names your own flag or field for the client's id. If an issuer lets no client register itself,
    /// the error tells the user to give an id there.
    ///
    /// ```
    /// let oauth = mcpfn::client::OAuth::new().client_id_comes_from("--client-id");
    /// ```
    pub fn client_id_comes_from(self, setting: impl Into<String>) -> OAuth {
        OAuth { id_setting: Some(setting.into()), ..self }
    }

    /// Sets the secret that goes with the client's id. It needs an [`issuer`](OAuth::issuer).
    pub fn secret(self, secret: impl Into<String>) -> OAuth {
        OAuth { secret: Some(secret.into().trim().to_owned()), ..self }
    }

    /// Proves the client's id with a JWT, in place of a secret (`private_key_jwt`). `sign` gets the
    /// audience, and makes a new JWT whose `iss` and `sub` are that id.
    ///
    /// ```
    /// # fn sign_jwt(_: &str, _: &str) -> std::io::Result<String> { Ok(String::new()) }
    /// let oauth = mcpfn::client::OAuth::client_credentials("reporter")
    ///     .assertion(|audience| Ok(sign_jwt("reporter", audience)?))
    ///     .issuer("https://login.example.com");
    /// ```
    pub fn assertion(
        self,
        sign: impl Fn(&str) -> Result<String, BoxError> + Send + Sync + 'static,
    ) -> OAuth {
        OAuth { signer: Some(Arc::new(sign)), ..self }
    }

    /// Refuses any issuer but this one. A client with a secret or an assertion must name it, or a
    /// server could have those sent to an issuer of its own.
    pub fn issuer(self, issuer: impl Into<String>) -> OAuth {
        OAuth { issuer: Some(issuer.into()), ..self }
    }

    /// Does without an [`issuer`](OAuth::issuer), and sends the secret or the assertion to whichever
    /// one the server names. That server can then take the secret for itself.
    pub fn send_secret_to_any_issuer(self) -> OAuth {
        OAuth { trusts_any_issuer: true, ..self }
    }

    /// Sets the https URL of the client's metadata document. That URL is the client's id, with an
    /// issuer that takes such ids.
    ///
    /// ```
    /// let url = "https://agent.example.com/client.json";
    /// let oauth = mcpfn::client::OAuth::new().metadata_document(url);
    /// ```
    pub fn metadata_document(self, url: impl Into<String>) -> OAuth {
        OAuth { metadata_document: Some(url.into()), ..self }
    }

    /// Sets the scopes to ask for at first. Default: those that the server names.
    ///
    /// ```
    /// let oauth = mcpfn::client::OAuth::new().scopes(["notes:read"]);
    /// ```
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> OAuth {
        OAuth { scopes: scopes.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets where the issuer sends the browser back to. If that is on loopback, the client listens
    /// there. Default: `http://127.0.0.1:PORT/callback`, on a free port.
    pub fn redirect_uri(self, uri: impl Into<String>) -> OAuth {
        OAuth { redirect_uri: Some(uri.into()), ..self }
    }

    /// Replaces the step that shows a person the URL at which they log in. `visit` gives the URL
    /// that they were sent back to, or `None` to have the client wait for them on loopback.
    /// Default: the URL is printed on stderr, and opened in the system's browser.
    ///
    /// ```
    /// let oauth = mcpfn::client::OAuth::new().browser(async |url| {
    ///     println!("To log in, open {url}");
    ///     Ok(None)
    /// });
    /// ```
    pub fn browser<F>(self, visit: impl Fn(String) -> F + Send + Sync + 'static) -> OAuth
    where
        F: Future<Output = Result<Option<String>, BoxError>> + Send + 'static,
    {
        OAuth { browser: Some(Arc::new(move |url| Box::pin(visit(url)))), ..self }
    }

    /// Uses and refreshes a [saved](OAuth::store) login, but never asks a person for a new one. A
    /// request that needs one fails with `advice`.
    ///
    /// ```
    /// use mcpfn::client::{OAuth, SavedLogins};
    ///
    /// let oauth = OAuth::new().store(SavedLogins).never_ask("Run `agent login` first.");
    /// ```
    pub fn never_ask(self, advice: impl Into<String>) -> OAuth {
        OAuth { advice: Some(advice.into()), ..self }
    }

    /// Keeps logins in `store`. Default: they last only as long as the client. [`TokenStore`] has
    /// an example.
    pub fn store(self, store: impl TokenStore) -> OAuth {
        OAuth { store: Some(Arc::new(store)), ..self }
    }
}
