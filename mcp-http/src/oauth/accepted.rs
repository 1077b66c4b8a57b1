//! The tokens that have been accepted, so that each is checked once.

use std::collections::HashMap;
use std::sync::Mutex;

use mcpfn_core::Caller;
use mcpfn_wire::shared::lock;
use sha2::{Digest, Sha256};

/// Past this, they are all forgotten and checked again.
const MOST_TOKENS: usize = 10_000;

/// It holds digests, so that neither its memory nor the time of a look-up gives a token away. Times
/// are in seconds since 1970.
#[derive(Default)]
pub(super) struct Accepted(Mutex<HashMap<[u8; 32], (Caller, u64)>>);

impl Accepted {
    pub(super) fn get(&self, token: &str, now: u64) -> Option<Caller> {
        let digest: [u8; 32] = Sha256::digest(token).into();
        let (caller, until) = lock(&self.0).get(&digest)?.clone();
        (until > now).then_some(caller)
    }

    pub(super) fn insert(&self, token: &str, caller: Caller, until: u64) {
        let digest = Sha256::digest(token).into();
        let mut callers = lock(&self.0);
        if callers.len() >= MOST_TOKENS {
            callers.clear();
        }
        callers.insert(digest, (caller, until));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_known_until_it_expires_or_too_many_are() {
        let accepted = Accepted::default();
        accepted.insert("one", Caller::new("ada"), 100);
        assert_eq!(accepted.get("one", 99).unwrap().subject(), "ada");
        assert!(accepted.get("one", 100).is_none());
        assert!(accepted.get("two", 99).is_none());
        (0..MOST_TOKENS)
            .for_each(|token| accepted.insert(&token.to_string(), Caller::new(""), 100));
        assert!(accepted.get("one", 99).is_none());
    }
}
