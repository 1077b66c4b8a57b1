//! What the rest of a server asks of its login.

use std::sync::Arc;

use mcpfn_core::catalog::random_id;
use mcpfn_core::login::{ACCOUNT_CLAIM, LoginService, Vault};
use mcpfn_core::{Caller, Error, Result, Server};
use mcpfn_wire::shared::BoxFuture;

use crate::account::{self, Account, Locked};
use crate::exchange::Refused;
use crate::issuer::{Issuer, Purpose};
use crate::link::{LINK_SECONDS, Ticket};
use crate::provider::answers::now;

/// A token with less than this left is refreshed before it is used.
const MARGIN_SECONDS: u64 = 60;

fn told(refused: Refused) -> Error {
    Error::msg(refused.why)
}

fn lasts(account: &Account, seconds: u64) -> bool {
    account.tokens.expires.is_none_or(|expires| expires > now() + seconds)
}

impl Issuer {
    fn account_of(&self, vault: &Vault, caller: &Caller) -> Result<String> {
        let key = caller.claims()[ACCOUNT_CLAIM]
            .as_str()
            .and_then(|sealed| self.open(vault, Purpose::Account, sealed));
        key.ok_or_else(|| {
            Error::msg(format!(
                "This needs a user who has logged in at {}.",
                self.settings.provider.name()
            ))
        })
    }

    async fn fresh_token(&self, vault: &Vault, key: &str) -> Result<String> {
        let ended = || Error::msg("The user's login has ended. They must log in again.");
        let seen = account::read(vault, key).await.map_err(told)?.value.ok_or_else(ended)?;
        if lasts(&seen, MARGIN_SECONDS) {
            return Ok(seen.tokens.access);
        }
        let mut locked = Locked::new(self, vault, key).await.map_err(told)?;
        // Whoever had the lock may have refreshed it.
        if locked.account().is_some_and(|account| account.tokens.access == seen.tokens.access) {
            locked.check_with_provider().await.map_err(told)?;
        }
        let account = locked.account().ok_or_else(ended)?;
        let silent = || {
            Error::msg(format!(
                "{} cannot be reached to renew the user's token. Try again shortly.",
                self.settings.provider.name()
            ))
        };
        lasts(account, 0).then(|| account.tokens.access.clone()).ok_or_else(silent)
    }
}

impl LoginService for Issuer {
    fn provider_token(
        self: Arc<Self>,
        server: &Server,
        caller: &Caller,
    ) -> BoxFuture<Result<String>> {
        let vault = Vault(server.clone());
        let key = self.account_of(&vault, caller);
        // In a task, since a refresh token that has been spent must not be lost with a cancelled call.
        Box::pin(async move {
            tokio::spawn(async move { self.fresh_token(&vault, &key?).await }).await?
        })
    }

    fn current(
        self: Arc<Self>,
        server: &Server,
        caller: &Caller,
    ) -> BoxFuture<Result<Option<Caller>>> {
        let (vault, caller) = (Vault(server.clone()), caller.clone());
        Box::pin(async move {
            // They came in by another of the server's ways.
            let Ok(key) = self.account_of(&vault, &caller) else { return Ok(Some(caller)) };
            let user = account::read(&vault, &key)
                .await
                .map_err(told)?
                .value
                .map(|account| account.identity.caller());
            Ok(user.filter(|user| self.allows(user)).map(|user| {
                let held = Vec::from_iter(
                    self.scopes().into_iter().filter(|scope| caller.has_scope(scope)).cloned(),
                );
                let mut claims = user.claims().clone();
                claims[ACCOUNT_CLAIM] = caller.claims()[ACCOUNT_CLAIM].clone();
                Caller::new(caller.subject())
                    .with_scopes(self.scopes_of(&user, &held))
                    .with_claims(claims)
            }))
        })
    }

    fn link_url(&self, server: &Server, caller: &Caller, upstream: &str) -> Result<String> {
        let vault = Vault(server.clone());
        let (subject, upstream) = (caller.subject().to_owned(), upstream.to_owned());
        let ticket = Ticket {
            id: random_id(),
            account: self.account_of(&vault, caller)?,
            subject,
            upstream,
        };
        Ok(format!(
            "{}?ticket={}",
            self.endpoint("link"),
            self.seal(&vault, Purpose::Link, LINK_SECONDS, &ticket).map_err(told)?
        ))
    }
}
