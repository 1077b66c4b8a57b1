//! Where users log in.

use mcpfn_web::http::is_loopback;
use reqwest::Url;

const GOOGLE: &str = "https://accounts.google.com";
const ENTRA: &str = "https://login.microsoftonline.com/";

/// The service at which users log in, with the application that you have registered there. Give it to
/// `Auth::login`.
///
/// ```no_run
/// use mcpfn::http::{Auth, Provider};
///
/// let github = Provider::github("Ov23liEXAMPLE", std::env::var("CLIENT_SECRET")?);
/// let auth = Auth::login(github).allow(["group:acme"]);
/// # Ok::<(), mcpfn::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Provider {
    pub(crate) kind: Kind,
    /// An OpenID issuer, or GitHub's site.
    pub(crate) url: String,
    pub(crate) client_id: String,
    pub(crate) secret: String,
    pub(crate) scopes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    GitHub,
    Google,
    Entra,
    OpenId,
}

impl Provider {
    fn new(kind: Kind, url: &str, client_id: &str, secret: &str) -> Provider {
        // A value that was read from a file ends with a line break.
        let [url, client_id, secret] = [url, client_id, secret].map(|text| text.trim().to_owned());
        Provider { kind, url, client_id, secret, scopes: Vec::new() }
    }

    /// GitHub, with an OAuth app or a GitHub App. A user's subject is their numeric id. Their groups are
    /// their organisations, as `acme`, and their teams, as `acme/platform`.
    pub fn github(client_id: impl AsRef<str>, secret: impl AsRef<str>) -> Provider {
        Provider::github_enterprise("https://github.com", client_id, secret)
    }

    /// The same, for a GitHub Enterprise Server at `url`.
    pub fn github_enterprise(
        url: impl AsRef<str>,
        client_id: impl AsRef<str>,
        secret: impl AsRef<str>,
    ) -> Provider {
        Provider::new(
            Kind::GitHub,
            url.as_ref().trim().trim_end_matches('/'),
            client_id.as_ref(),
            secret.as_ref(),
        )
    }

    /// Google. An address counts as verified only if it is of Gmail or of Google Workspace, since any
    /// other account outlives its owner's hold on the address.
    pub fn google(client_id: impl AsRef<str>, secret: impl AsRef<str>) -> Provider {
        Provider::oidc(GOOGLE, client_id, secret)
    }

    /// Microsoft Entra ID, for the one tenant with this id. A user's subject is their object id.
    pub fn entra(
        tenant_id: impl AsRef<str>,
        client_id: impl AsRef<str>,
        secret: impl AsRef<str>,
    ) -> Provider {
        Provider::oidc(
            format!("{ENTRA}{}/v2.0", tenant_id.as_ref().trim().to_lowercase()),
            client_id,
            secret,
        )
    }

    /// Any OpenID Connect provider, by its issuer's URL.
    pub fn oidc(
        issuer: impl AsRef<str>,
        client_id: impl AsRef<str>,
        secret: impl AsRef<str>,
    ) -> Provider {
        let kind = match issuer.as_ref().trim().trim_end_matches('/') {
            GOOGLE => Kind::Google,
            url if url.starts_with(ENTRA) => Kind::Entra,
            _ => Kind::OpenId,
        };
        Provider::new(kind, issuer.as_ref(), client_id.as_ref(), secret.as_ref())
    }

    /// Asks the provider for these scopes too, so that a `ProviderToken` can use its API.
    ///
    /// ```
    /// let github = mcpfn::http::Provider::github("id", "secret").scopes(["repo"]);
    /// ```
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Provider {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// What users know it as.
    pub(crate) fn name(&self) -> String {
        match self.kind {
            Kind::GitHub => "GitHub".to_owned(),
            Kind::Google => "Google".to_owned(),
            Kind::Entra => "Microsoft".to_owned(),
            Kind::OpenId => {
                Url::parse(&self.url).map(|url| url.authority().to_owned()).unwrap_or_default()
            }
        }
    }

    pub(crate) fn fault(&self) -> Option<&'static str> {
        let is_safe =
            |url: Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url));
        let tenant = self.url.strip_prefix(ENTRA).and_then(|rest| rest.split('/').next());
        if !Url::parse(&self.url).is_ok_and(is_safe) {
            Some("the provider's URL must be https, unless it is on loopback")
        } else if tenant.is_some_and(|id| id.len() != 36 || id.contains('.')) {
            Some("Entra needs the id of one tenant, which is a GUID, and not `common` or a domain")
        } else if self.client_id.is_empty() || self.secret.is_empty() {
            Some("the provider's client id or secret is empty")
        } else {
            None
        }
    }
}
