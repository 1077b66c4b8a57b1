//! Checks the tokens of an OAuth issuer: by their signatures, or by asking it.

mod accepted;
mod claims;
mod fetch;
pub mod introspection;
pub mod jwt;
mod purpose;

pub use claims::{ClaimRules, Claims};
pub use introspection::Login;
