//! All that is stored about one user, in one sealed record: who they are, their tokens at the provider,
//! and a grant for each client that they have let in. Times are in seconds since 1970.
//!
//! The provider's tokens are the user's and not a grant's, since providers keep only a few for each user.

use std::time::Duration;

use mcpfn_core::login::{Entry, Table, Vault};
use mcpfn_wire::throttle::Throttle;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::exchange::Refused;
use crate::issuer::Issuer;
use crate::provider::Issued;
use crate::provider::answers::{Failure, Identity, Tokens, now};

const VERSION: u32 = 1;
/// A grant that is not refreshed for this long ends.
pub(crate) const IDLE_SECONDS: u64 = 90 * 24 * 3600;
pub(crate) const CODE_SECONDS: u64 = 300;
/// Past this, the one that was used longest ago ends.
const MOST_GRANTS: usize = 100;
/// For how long the provider's silence about a user is taken for a yes.
const OUTAGE_SECONDS: u64 = 24 * 3600;
/// For each of the two steps of asking the provider, which both happen under a lock of 30 seconds.
const STEP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    version: u32,
    pub identity: Identity,
    pub tokens: Tokens,
    /// When the provider first failed to answer, if it has not answered since.
    silent_since: Option<u64>,
    pub grants: Vec<Grant>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    pub id: String,
    /// The digest of its client's id.
    pub client: String,
    /// Those that the user consented to. The rules decide which of them count.
    pub scopes: Vec<String>,
    /// The number of its newest refresh token, or 0 while it has only a code.
    pub generation: u64,
    /// When each of the latest refresh tokens was spent, oldest first.
    pub spent: Vec<u64>,
    pub used: u64,
}

/// What a code or a token stands for. The names are short, as it is sent with every request.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GrantId {
    #[serde(rename = "a")]
    pub account: String,
    #[serde(rename = "g")]
    pub grant: String,
}

impl Account {
    pub(crate) fn grant(&mut self, id: &GrantId) -> Option<&mut Grant> {
        self.grants.iter_mut().find(|grant| grant.id == id.grant && grant.is_alive())
    }
}

impl Grant {
    fn is_alive(&self) -> bool {
        self.used + if self.generation == 0 { CODE_SECONDS } else { IDLE_SECONDS } > now()
    }
}

pub(crate) fn key_of(issuer: &Issuer, subject: &str) -> String {
    Vault::key(&[issuer.url(), issuer.settings.provider.url.trim_end_matches('/'), subject])
}

pub(crate) async fn read(vault: &Vault, key: &str) -> Result<Entry<Account>, Refused> {
    let entry = vault.read::<Account>(Table::Accounts, key).await?;
    if entry.value.as_ref().is_some_and(|account| account.version > VERSION) {
        return Err(Refused::unavailable(
            "This login was stored by a later version of the server.",
        ));
    }
    Ok(entry)
}

/// An account that nobody else is changing, on any replica.
pub(crate) struct Locked<'a> {
    issuer: &'a Issuer,
    entry: Entry<Account>,
    _lock: Box<dyn Send + Sync>,
}

impl<'a> Locked<'a> {
    pub(crate) async fn new(
        issuer: &'a Issuer,
        vault: &Vault,
        key: &str,
    ) -> Result<Locked<'a>, Refused> {
        let _lock = vault.lock(Table::Accounts, key).await?;
        Ok(Locked { issuer, entry: read(vault, key).await?, _lock })
    }

    pub(crate) fn account(&mut self) -> Option<&mut Account> {
        self.entry.value.as_mut()
    }

    /// With its last grant go the provider's tokens.
    pub(crate) async fn save(&mut self) -> Result<(), Refused> {
        self.entry.value.iter_mut().for_each(|account| account.grants.retain(Grant::is_alive));
        self.entry.value.take_if(|account| account.grants.is_empty());
        Ok(self.entry.save(Duration::from_secs(IDLE_SECONDS)).await?)
    }

    /// Takes in a new login at the provider.
    pub(crate) async fn log_in(
        &mut self,
        identity: Identity,
        mut tokens: Tokens,
        grant: Option<Grant>,
    ) -> Result<(), Refused> {
        let (mut grants, earlier) =
            self.entry.value.take().map(|old| (old.grants, old.tokens.refresh)).unwrap_or_default();
        // Some providers give a refresh token only the first time.
        tokens.refresh = tokens.refresh.or(earlier);
        if grants.iter().any(|known| grant.as_ref().is_some_and(|new| new.id == known.id)) {
            return Err(Refused::invalid("This login has been finished already."));
        }
        grants.extend(grant);
        grants.sort_by_key(|grant| grant.used);
        grants.drain(..grants.len().saturating_sub(MOST_GRANTS));
        self.entry.value =
            Some(Account { version: VERSION, identity, tokens, silent_since: None, grants });
        self.save().await
    }

    /// Ends one grant, or with `None`, all of them.
    pub(crate) async fn end(&mut self, only: Option<&GrantId>) -> Result<(), Refused> {
        self.entry.value.iter_mut().for_each(|account| {
            account.grants.retain(|grant| only.is_some_and(|id| id.grant != grant.id))
        });
        self.save().await?;
        mcpfn_wire::shared::lock(&self.issuer.accepted).clear();
        Ok(())
    }

    /// Asks the provider about the user again. If it or the rules refuse them, all their grants end. It
    /// fails only if the provider has been silent for too long.
    pub(crate) async fn check_with_provider(&mut self) -> Result<(), Refused> {
        let issuer = self.issuer;
        let outcome = self.ask_provider().await?;
        let Some(account) = self.account() else { return Ok(()) };
        let subject = account.identity.subject.clone();
        let why = match outcome {
            Ok(()) if issuer.allows(&account.identity.caller()) => {
                account.silent_since = None;
                return self.save().await;
            }
            Ok(()) => "no rule allows them now".to_owned(),
            Err(Failure::Refused { why }) => why,
            Err(Failure::Outage { why }) => {
                static OUTAGES: Throttle = Throttle::new();
                if let Some(count) = OUTAGES.pass() {
                    tracing::warn!(target: "mcpfn", count, error = ?why, "the login's provider cannot be asked about its users");
                }
                let is_too_long =
                    *account.silent_since.get_or_insert(now()) + OUTAGE_SECONDS < now();
                self.save().await?;
                let refusal = || {
                    Refused::unavailable(
                        "The login's provider has not answered for a day. Try again later.",
                    )
                };
                return (!is_too_long).then_some(()).ok_or_else(refusal);
            }
        };
        tracing::info!(target: "mcpfn", ?subject, ?why, "a user is logged out");
        self.end(None).await
    }

    async fn ask_provider(&mut self) -> Result<Result<(), Failure>, Refused> {
        let provider = &self.issuer.provider;
        let Some(account) = self.account() else { return Ok(Ok(())) };
        let tokens = account.tokens.clone();
        let issued = match &tokens.refresh {
            Some(token) => match in_time(provider.refresh(token)).await {
                Ok(issued) => {
                    // The old refresh token may be spent, so the new one is kept whatever follows.
                    account.tokens = issued.tokens.clone();
                    self.save().await?;
                    issued
                }
                Err(failure) => return Ok(Err(failure)),
            },
            None if tokens.expires.is_some_and(|expires| expires <= now()) => {
                return Ok(Err(Failure::refused(
                    "their token has expired, and the provider gave no refresh token",
                )));
            }
            None => Issued { tokens, id_token: None },
        };
        let identity = in_time(provider.identify(&issued, None)).await;
        Ok(identity.and_then(|identity| match (identity, self.account()) {
            (Some(new), Some(account)) if new.subject == account.identity.subject => {
                account.identity = new;
                Ok(())
            }
            (Some(_), _) => Err(Failure::refused("the provider names another user")),
            (None, _) => Ok(()),
        }))
    }
}

pub(crate) async fn in_time<T>(
    request: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout(STEP_TIMEOUT, request)
        .await
        .unwrap_or_else(|_| Err(Failure::outage("the provider did not answer in time")))
}
