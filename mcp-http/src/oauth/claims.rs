//! Makes a caller of the claims that an issuer has vouched for, if they are meant for this server.

use mcpfn_core::Caller;
use mcpfn_wire::json::shorten;
use mcpfn_wire::throttle::Throttle;
use serde_json::Value;

use super::fetch;
use crate::setup_error::SetupError;

/// What the user has said about an issuer's claims.
#[derive(Clone)]
pub(crate) struct ClaimRules {
    /// With none, the server's own URLs.
    pub audiences: Vec<String>,
    pub audience_claim: String,
    /// Those beside `scope` and `scp`.
    pub scope_claims: Vec<String>,
    pub wants_access_token: bool,
}

impl Default for ClaimRules {
    fn default() -> Self {
        ClaimRules {
            audiences: Vec::new(),
            audience_claim: "aud".to_owned(),
            scope_claims: Vec::new(),
            wants_access_token: false,
        }
    }
}

pub(crate) struct Claims {
    pub issuer: String,
    pub rules: ClaimRules,
    mismatches: Throttle,
}

impl Claims {
    /// `urls` are those that the server is served at.
    pub(crate) fn new(
        issuer: &str,
        mut rules: ClaimRules,
        urls: Vec<String>,
    ) -> Result<Claims, SetupError> {
        fetch::fetcher()
            .checked(issuer)
            .map_err(|_| SetupError::InsecureIssuer { issuer: issuer.to_owned() })?;
        if rules.audiences.is_empty() {
            rules.audiences = urls;
        }
        Ok(Claims { issuer: issuer.to_owned(), rules, mismatches: Throttle::new() })
    }

    pub(crate) fn caller(&self, subject: String, claims: Value) -> Result<Caller, &'static str> {
        // An answer to introspection need not name the issuer, since that gave it.
        if claims.get("iss").is_some_and(|named| !texts(named).any(|named| named == self.issuer)) {
            self.report("iss", std::slice::from_ref(&self.issuer), &claims["iss"]);
            return Err("The token is from another issuer.");
        }
        let ClaimRules { audiences, audience_claim, scope_claims, .. } = &self.rules;
        let named = claim(&claims, audience_claim);
        // Clients differ on whether a resource's URL ends in a slash.
        let is_ours = |named: &str| {
            audiences.iter().any(|own| named == own || named.strip_suffix('/') == Some(own))
        };
        if !texts(named).any(is_ours) {
            self.report(audience_claim, audiences, named);
            return Err("The token is for another audience.");
        } else if subject.is_empty() {
            return Err("The token has no subject.");
        }
        // Issuers use either claim, as a list or as one string.
        let usual = [&claims["scope"], &claims["scp"]]
            .into_iter()
            .flat_map(texts)
            .flat_map(str::split_whitespace);
        let mut caller = Caller::new(subject).with_scopes(usual);
        for name in scope_claims {
            caller = match claim(&claims, name) {
                Value::String(text) => caller.with_scopes(text.split_whitespace()),
                // A role called "not admin" is not the scope `admin`.
                list => caller.with_scopes(texts(list)),
            };
        }
        Ok(caller.with_claims(claims))
    }

    /// The token is genuine, so this is most likely a mistake in the settings of one side or the other.
    fn report(&self, claim: &str, expected: &[String], found: &Value) {
        if let Some(count) = self.mismatches.pass() {
            let found = shorten(&found.to_string(), 300);
            tracing::warn!(target: "mcpfn", count, "a token was refused: its `{claim}` is {found}, and must be one of {expected:?}");
        }
    }
}

fn claim<'a>(claims: &'a Value, name: &str) -> &'a Value {
    claims.get(name).unwrap_or_else(|| name.split('.').fold(claims, |object, key| &object[key]))
}

/// A string, or the strings in a list.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}
