//! What a provider says. `Identity` and `Tokens` are part of the stored format.

use mcpfn_core::Caller;
use mcpfn_web::issuer::IssuerError;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub subject: String,
    /// Those that are verified, with the main one first.
    pub emails: Vec<String>,
    pub name: Option<String>,
    pub groups: Vec<String>,
}

impl Identity {
    pub(crate) fn caller(&self) -> Caller {
        Caller::new(&self.subject).with_claims(json!({
            "sub": self.subject,
            "email": self.emails.first(),
            "email_verified": !self.emails.is_empty(),
            "verified_emails": self.emails,
            "name": self.name,
            "groups": self.groups,
        }))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// In seconds since 1970.
    pub expires: Option<u64>,
}

mcpfn_wire::error_enum! {
    /// Why a provider gave no answer that can be used. It holds no token.
    pub(crate) enum Failure {
        Refused { why: String } => "{why}",
        Outage { why: String } => "{why}",
    }
}

impl Failure {
    /// The provider no longer vouches for this user or this token.
    pub(crate) fn refused(why: impl ToString) -> Failure {
        Failure::Refused { why: why.to_string() }
    }

    /// It says nothing about the user.
    pub(crate) fn outage(why: impl ToString) -> Failure {
        Failure::Outage { why: why.to_string() }
    }
}

impl From<IssuerError> for Failure {
    fn from(error: IssuerError) -> Failure {
        Failure::outage(error)
    }
}

/// In seconds since 1970.
pub(crate) fn now() -> u64 {
    jsonwebtoken::get_current_timestamp()
}
