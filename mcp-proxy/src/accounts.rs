//! Whose account at an upstream each caller has. Whoever runs the gateway has the login that
//! `mcpfn login` saved, and each other user has the one that they have linked.

use std::sync::{Arc, Mutex, OnceLock};

use mcpfn_client::relay::{begin_login, finish_login};
use mcpfn_client::{OAuth, SavedLogins};
use mcpfn_core::catalog::{random_id, server_of};
use mcpfn_core::login::{Linkable, Vault, is_one_of_many, login_of};
use mcpfn_core::{Caller, Error, Kind, Notifier, Result};
use mcpfn_wire::shared::{BoxFuture, lock};

use crate::linked_store::{self, LinkedStore};
use crate::own_login::OwnLogin;
use crate::recent::Recent;

const KNOWN_SIZE: usize = 8 << 20;

#[derive(Clone)]
pub(crate) struct Accounts {
    pub login: OwnLogin,
    label: String,
    server: Arc<OnceLock<Notifier>>,
    /// By subject: the id of their link, or `None` if they have none, as of when it was last looked up.
    known: Arc<Mutex<Recent<String, Option<String>>>>,
}

impl Accounts {
    pub(crate) fn new(login: OwnLogin, label: &str) -> Accounts {
        let known = Arc::new(Mutex::new(Recent::new(KNOWN_SIZE)));
        Accounts { login, label: label.to_owned(), server: Arc::default(), known }
    }

    pub(crate) fn attach(&self, server: &Notifier) {
        self.server.get_or_init(|| server.clone());
    }

    fn vault(&self) -> Result<Vault> {
        self.server
            .get()
            .and_then(server_of)
            .map(Vault)
            .ok_or_else(|| Error::msg("The server is stopping."))
    }

    fn key(&self, subject: &str) -> String {
        Vault::key(&[&self.label, &self.login.url, subject])
    }

    /// `None` if it has not been looked up.
    pub(crate) fn is_linked(&self, caller: &Caller) -> Option<bool> {
        if self.login.exchanges {
            Some(true)
        } else {
            lock(&self.known).get(&caller.subject().to_owned()).map(Option::is_some)
        }
    }

    /// Asks the store, since any replica may have changed it. Returns whether it has changed.
    pub(crate) async fn look_up(&self, caller: &Caller) -> Result<bool> {
        let id = if self.login.exchanges {
            return Ok(false);
        } else if is_one_of_many(caller) {
            let found = linked_store::id_at(&self.vault()?, &self.key(caller.subject())).await;
            found.map_err(|error| Error::msg(error.message))?
        } else {
            self.oauth_for(None)?.is_logged_in(&self.login.url).await?.then(String::new)
        };
        let (subject, mut known) = (caller.subject().to_owned(), lock(&self.known));
        let has_changed = known.get(&subject).is_some_and(|earlier| *earlier != id);
        let size = subject.len() + 32;
        known.insert(subject, id, size);
        Ok(has_changed)
    }

    /// `caller` is `None` for the connection that is everybody's.
    pub(crate) fn oauth_for(&self, caller: Option<&Caller>) -> Result<OAuth> {
        let oauth = self.login.oauth.clone();
        match caller {
            Some(caller) if self.login.exchanges => {
                let (accounts, caller) = (self.clone(), caller.clone());
                Ok(oauth.exchange(move || {
                    let token = accounts.vault().and_then(|Vault(server)| {
                        Ok(login_of(&server)?.provider_token(&server, &caller))
                    });
                    async {
                        async { token?.await }
                            .await
                            .map_err(|error: Error| error.to_string().into())
                    }
                }))
            }
            Some(caller) if is_one_of_many(caller) => {
                let id = lock(&self.known)
                    .get(&caller.subject().to_owned())
                    .cloned()
                    .flatten()
                    .unwrap_or_default();
                let store = LinkedStore {
                    vault: self.vault()?,
                    key: self.key(caller.subject()),
                    id,
                    is_new: false,
                };
                Ok(oauth.store(store).never_ask("The user must link their account again."))
            }
            _ => Ok(oauth.store(SavedLogins).never_ask(self.login.advice())),
        }
    }

    pub(crate) fn link_url(&self, caller: &Caller) -> Result<String> {
        let Vault(server) = self.vault()?;
        login_of(&server)?.link_url(&server, caller, &self.label)
    }
}

impl Linkable for Accounts {
    fn begin(&self, redirect_uri: &str) -> BoxFuture<Result<(String, String)>> {
        let (accounts, redirect_uri) = (self.clone(), redirect_uri.to_owned());
        Box::pin(async move {
            let (OwnLogin { oauth, url, .. }, Vault(server)) = (&accounts.login, accounts.vault()?);
            Ok(begin_login(oauth, url, server.name(), &redirect_uri).await?)
        })
    }

    fn finish(&self, subject: &str, begun: &str, returned: &str) -> BoxFuture<Result<()>> {
        let (accounts, key, begun, returned) =
            (self.clone(), self.key(subject), begun.to_owned(), returned.to_owned());
        Box::pin(async move {
            let vault = accounts.vault()?;
            let store = LinkedStore { vault: vault.clone(), key, id: random_id(), is_new: true };
            finish_login(
                &accounts.login.oauth.clone().store(store),
                &accounts.login.url,
                &begun,
                &returned,
            )
            .await?;
            vault.0.notifier().list_changed(Kind::Tool);
            Ok(())
        })
    }
}
