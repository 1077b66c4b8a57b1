//! Checks access tokens. It reads the store at most every few seconds for each, and never asks the provider.

use std::time::{Duration, Instant};

use mcpfn_core::login::{ACCOUNT_CLAIM, Vault};
use mcpfn_core::{Caller, Server};
use mcpfn_wire::shared::lock;
use sha2::{Digest, Sha256};

use crate::account::{self, GrantId};
use crate::issuer::{Issuer, Purpose};
use crate::provider::answers::now;

/// For how long another replica may go on accepting a token that has been revoked.
const REMEMBERED_FOR: Duration = Duration::from_secs(2);
/// Past this, they are all forgotten and checked again.
const MOST_REMEMBERED: usize = 10_000;

/// Why a token gave no caller.
pub enum Refusal {
    /// The client is told this.
    Invalid(&'static str),
    /// The store could not be read.
    Unavailable(String),
}

impl Issuer {
    /// The caller of a token that was checked just now.
    pub fn recall(&self, token: &str) -> Option<Caller> {
        let digest: [u8; 32] = Sha256::digest(token).into();
        lock(&self.accepted)
            .get(&digest)
            .filter(|(_, until)| *until > Instant::now())
            .map(|(caller, _)| caller.clone())
    }

    /// The caller of a token.
    pub async fn verify(&self, server: &Server, token: &str) -> Result<Caller, Refusal> {
        let (vault, start) = (Vault(server.clone()), Instant::now());
        let (expires, id) = self
            .open_with_expiry::<GrantId>(&vault, Purpose::Access, token)
            .ok_or(Refusal::Invalid("The token is not valid."))?;
        let left = expires
            .checked_sub(now())
            .filter(|left| *left > 0)
            .ok_or(Refusal::Invalid("The token has expired."))?;
        let unavailable = |refused: crate::exchange::Refused| Refusal::Unavailable(refused.why);
        let ended = || Refusal::Invalid("The token has been revoked.");
        let mut account = account::read(&vault, &id.account)
            .await
            .map_err(unavailable)?
            .value
            .ok_or_else(ended)?;
        let user = account.identity.caller();
        let grant = account.grant(&id).filter(|_| self.allows(&user)).ok_or_else(ended)?;
        let mut claims = user.claims().clone();
        claims["exp"] = expires.into();
        claims[ACCOUNT_CLAIM] = self
            .seal(&vault, Purpose::Account, account::IDLE_SECONDS, &id.account)
            .map_err(unavailable)?
            .into();
        let caller = Caller::new(user.subject())
            .with_scopes(self.scopes_of(&user, &grant.scopes))
            .with_claims(claims);

        let mut accepted = lock(&self.accepted);
        if accepted.len() >= MOST_REMEMBERED {
            accepted.clear();
        }
        let until = start + REMEMBERED_FOR.min(Duration::from_secs(left - 1));
        accepted.insert(Sha256::digest(token).into(), (caller.clone(), until));
        Ok(caller)
    }
}
