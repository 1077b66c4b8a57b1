//! Checks the tokens of an OAuth issuer: by their signatures, or by asking it.

mod accepted;
mod claims;
mod fetch;
pub(crate) mod introspection;
pub(crate) mod jwt;
mod purpose;

pub(crate) use claims::{ClaimRules, Claims};
pub(crate) use introspection::Login;
