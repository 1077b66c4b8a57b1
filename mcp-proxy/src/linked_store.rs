//! Keeps one user's login at one upstream, sealed, in the server's store.

use std::io;
use std::time::Duration;

use mcpfn_client::TokenStore;
use mcpfn_core::login::{Entry, Table, Vault};
use mcpfn_wire::error::RpcError;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

const VERSION: u32 = 1;
/// A link whose token is not refreshed for this long is forgotten.
const TTL: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Serialize, Deserialize)]
struct Link {
    version: u32,
    /// It is new each time that the user links an account.
    id: String,
    /// What the client saves.
    login: String,
}

/// It sees only the link with this `id`, so a refresh that was under way cannot bring back one that has ended.
pub(crate) struct LinkedStore {
    pub vault: Vault,
    pub key: String,
    pub id: String,
    /// It makes the link, in place of any other.
    pub is_new: bool,
}

async fn read(vault: &Vault, key: &str) -> Result<Entry<Link>, RpcError> {
    let mut entry = vault.read::<Link>(Table::Links, key).await?;
    entry.value.take_if(|link| link.version > VERSION);
    Ok(entry)
}

/// The id of the link under `key`, if there is one.
pub(crate) async fn id_at(vault: &Vault, key: &str) -> Result<Option<String>, RpcError> {
    Ok(read(vault, key).await?.value.map(|link| link.id))
}

/// A store's methods are called where they may block.
fn finish<T>(work: impl Future<Output = Result<T, RpcError>>) -> io::Result<T> {
    Handle::try_current()
        .map_err(io::Error::other)?
        .block_on(work)
        .map_err(|error| io::Error::other(error.message))
}

impl LinkedStore {
    fn replace(&self, login: Option<&str>) -> io::Result<()> {
        finish(async {
            let mut entry = read(&self.vault, &self.key).await?;
            if !self.is_new && entry.value.as_ref().is_none_or(|link| link.id != self.id) {
                return Ok(());
            }
            entry.value = login.map(|login| Link {
                version: VERSION,
                id: self.id.clone(),
                login: login.to_owned(),
            });
            entry.save(TTL).await
        })
    }
}

impl TokenStore for LinkedStore {
    fn load(&self, _: &str) -> io::Result<Option<String>> {
        let link = finish(read(&self.vault, &self.key))?.value;
        Ok(link.filter(|link| link.id == self.id).map(|link| link.login))
    }

    fn save(&self, _: &str, login: &str) -> io::Result<()> {
        self.replace(Some(login))
    }

    fn forget(&self, _: &str) -> io::Result<()> {
        self.replace(None)
    }

    fn lock(&self, _: &str) -> io::Result<Box<dyn Send + Sync>> {
        finish(self.vault.lock(Table::Links, &self.key))
    }
}
