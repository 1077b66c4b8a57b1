//! One server's issuer: its settings, its URLs and what it seals.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mcpfn_core::Caller;
use mcpfn_core::login::{Rule, Vault};
use mcpfn_wire::host::is_loopback;
use reqwest::Url;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::document::Documents;
use crate::exchange::Refused;
use crate::provider::Connection;
use crate::provider::answers::now;
use crate::provider::settings::Provider;

/// Where an issuer's metadata is, before the issuer's own path.
pub const METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
/// Anybody can make a login reach the provider, so only so many do at once.
const MOST_LOGINS: usize = 64;

/// What the user has said of a login.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Settings {
    pub provider: Provider,
    pub allowed: Vec<Rule>,
    /// Each rule, with the scopes that those whom it is about may have.
    pub granted: Vec<(Rule, Vec<String>)>,
    pub token_lifetime: Duration,
}

impl Settings {
    /// What is wrong with them, and how to mend it.
    pub fn fault(&self) -> Option<&'static str> {
        let mut rules = self.allowed.iter().chain(self.granted.iter().map(|(rule, _)| rule));
        if self.allowed.is_empty() {
            Some(
                "a login must say who may enter, since anyone can have an account at a provider. Add `.allow([..])` or `--allow`, with rules such as `group:acme`, `user:ada@example.com` or `anyone`",
            )
        } else if rules.any(|rule| matches!(rule, Rule::Scope(_))) {
            Some(
                "a user who logs in has no scopes until rules grant them, so a login's rules cannot be `scope:X`",
            )
        } else {
            self.provider.fault()
        }
    }
}

/// Where the MCP endpoint is, as clients see it.
#[allow(missing_docs)]
pub struct Urls {
    pub origin: String,
    pub path: String,
    /// Each spelling that a client may give as its `resource`.
    pub resources: Vec<String>,
}

/// A server's own OAuth issuer.
pub struct Issuer {
    pub(crate) settings: Settings,
    pub(crate) urls: Urls,
    url: String,
    pub(crate) provider: Connection,
    pub(crate) documents: Documents,
    pub(crate) logins: Semaphore,
    /// By the digest of an access token: its caller, and until when that need not be looked up again.
    pub(crate) accepted: Mutex<HashMap<[u8; 32], (Caller, Instant)>>,
}

/// The kinds of sealed text. One kind never opens as another.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Client,
    Consent,
    Pending,
    Code,
    Access,
    Refresh,
    Account,
    Link,
}

impl Issuer {
    /// Fails with what must be changed.
    pub fn new(settings: Settings, urls: Urls) -> Result<Issuer, &'static str> {
        settings.fault().map_or(Ok(()), Err)?;
        if !Url::parse(&urls.origin)
            .is_ok_and(|url| url.scheme() == "https" || url.host_str().is_some_and(is_loopback))
        {
            return Err("a login needs a public URL with https, unless it is on loopback");
        }
        Ok(Issuer {
            // Clients of 2025-03-26 look only at the root. Any other path may share its origin.
            url: format!("{}{}", urls.origin, if urls.path == "/mcp" { "" } else { &urls.path }),
            provider: Connection::new(settings.provider.clone()),
            documents: Documents::new(),
            logins: Semaphore::new(MOST_LOGINS),
            accepted: Mutex::default(),
            settings,
            urls,
        })
    }

    /// Its identifier.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The path of its metadata.
    pub fn metadata_path(&self) -> String {
        format!("{METADATA_PATH}{}", &self.url[self.urls.origin.len()..])
    }

    /// They are under the MCP endpoint, so that they go wherever that is mounted.
    pub(crate) fn endpoint(&self, name: &str) -> String {
        format!("{}{}/oauth/{name}", self.urls.origin, self.urls.path)
    }

    pub(crate) fn metadata(&self) -> Value {
        let methods = ["none", "client_secret_basic", "client_secret_post"];
        json!({
            "issuer": self.url,
            "authorization_endpoint": self.endpoint("authorize"),
            "token_endpoint": self.endpoint("token"),
            "registration_endpoint": self.endpoint("register"),
            "revocation_endpoint": self.endpoint("revoke"),
            "scopes_supported": self.scopes(),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": methods,
            "revocation_endpoint_auth_methods_supported": methods,
            "client_id_metadata_document_supported": true,
            "authorization_response_iss_parameter_supported": true,
        })
    }

    /// All that a rule grants to somebody.
    pub(crate) fn scopes(&self) -> BTreeSet<&String> {
        self.settings.granted.iter().flat_map(|(_, scopes)| scopes).collect()
    }

    /// Those of `asked` that the rules grant to `user` today.
    pub(crate) fn scopes_of(&self, user: &Caller, asked: &[String]) -> Vec<String> {
        let is_granted = |scope: &&String| {
            self.settings
                .granted
                .iter()
                .any(|(rule, scopes)| scopes.contains(scope) && rule.allows(user))
        };
        asked.iter().filter(is_granted).cloned().collect()
    }

    pub(crate) fn allows(&self, user: &Caller) -> bool {
        Rule::any_allows(&self.settings.allowed, Some(user))
    }

    pub(crate) fn check_resource(&self, resource: Option<&str>) -> Result<(), Refused> {
        let is_ours = |named: &str| {
            Url::parse(named).is_ok_and(|url| {
                self.urls.resources.iter().any(|own| own == url.as_str().trim_end_matches('/'))
            })
        };
        let refusal = || {
            Refused::new(
                "invalid_target",
                format!("Tokens from here are only for {}{}.", self.urls.origin, self.urls.path),
            )
        };
        resource.is_none_or(is_ours).then_some(()).ok_or_else(refusal)
    }

    /// It opens only at this issuer, and only for so many seconds.
    pub(crate) fn seal(
        &self,
        vault: &Vault,
        purpose: Purpose,
        seconds: u64,
        value: &impl Serialize,
    ) -> Result<String, Refused> {
        Ok(vault.seal([purpose.as_str(), &self.url], &(now().saturating_add(seconds), value))?)
    }

    pub(crate) fn open<T: DeserializeOwned>(
        &self,
        vault: &Vault,
        purpose: Purpose,
        text: &str,
    ) -> Option<T> {
        self.open_with_expiry(vault, purpose, text)
            .filter(|(expires, _)| *expires > now())
            .map(|(_, value)| value)
    }

    /// It may have expired.
    pub(crate) fn open_with_expiry<T: DeserializeOwned>(
        &self,
        vault: &Vault,
        purpose: Purpose,
        text: &str,
    ) -> Option<(u64, T)> {
        vault.open([purpose.as_str(), &self.url], text)
    }
}

impl Purpose {
    /// These are part of format 1.
    fn as_str(self) -> &'static str {
        match self {
            Purpose::Client => "login-client",
            Purpose::Consent => "login-consent",
            Purpose::Pending => "login-pending",
            Purpose::Code => "login-code",
            Purpose::Access => "login-access",
            Purpose::Refresh => "login-refresh",
            Purpose::Account => "login-account",
            Purpose::Link => "login-link",
        }
    }
}
