//! A login, as it is held and as a `TokenStore` keeps it.

use serde::{Deserialize, Serialize};

/// The version of this format. Raise it when the format changes, and go on reading every earlier one.
pub(super) const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Saved {
    pub version: u32,
    /// Nothing here is shown to any other issuer.
    pub issuer: String,
    /// Set if the client registered itself.
    pub registration: Option<Registration>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Those that were asked for.
    pub scopes: Vec<String>,
}

/// Who the client is to an issuer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Registration {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub token_endpoint_auth_method: Option<String>,
    #[serde(default)]
    pub redirect_uris: Vec<String>,
    /// All that the client may ask for, if the issuer has said.
    pub scope: Option<String>,
}

impl Registration {
    pub(super) fn allows(&self, redirect_uri: &str, scopes: &[String]) -> bool {
        let is_allowed = |scope: &String| {
            self.scope.iter().all(|allowed| allowed.split(' ').any(|allowed| allowed == scope))
        };
        self.redirect_uris.iter().any(|uri| uri == redirect_uri) && scopes.iter().all(is_allowed)
    }
}
