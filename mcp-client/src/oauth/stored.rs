//! One login's place in a `TokenStore`.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, Weak};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcpfn_web::issuer::is_same_issuer;
use mcpfn_wire::shared::lock;
use reqwest::Url;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

use super::saved::{Saved, VERSION};
use super::settings::{OAuth, TokenStore};
use crate::error::{Error, Result};
use crate::web;

/// For each key, the turn that this process's clients take to refresh.
static TURNS: Mutex<BTreeMap<String, Weak<Turn<()>>>> = Mutex::new(BTreeMap::new());

pub(super) struct Stored {
    store: Option<Arc<dyn TokenStore>>,
    key: String,
    only_issuer: Option<String>,
}

/// While it lives, no other client refreshes the login.
pub(super) struct SoleRefresher {
    _among_processes: Option<Box<dyn Send + Sync>>,
    _among_clients: OwnedMutexGuard<()>,
}

impl Stored {
    pub(super) fn new(settings: &OAuth, server: &Url) -> Stored {
        let (store, only_issuer) = (settings.store.clone(), settings.issuer.clone());
        Stored { store, key: key(settings, server), only_issuer }
    }

    /// One that is damaged, or from a later release, only costs a new login.
    pub(super) async fn load(&self) -> Result<Option<Saved>> {
        let text = self.run(|store, key| store.load(key)).await.map_err(failed("read"))?;
        let saved = text.flatten().and_then(|text| serde_json::from_str::<Saved>(&text).ok());
        Ok(saved.filter(|saved| {
            saved.version <= VERSION
                && self.only_issuer.iter().all(|only| is_same_issuer(only, &saved.issuer))
        }))
    }

    pub(super) async fn save(&self, saved: &Saved) -> io::Result<()> {
        let text = serde_json::to_string(saved)?;
        self.run(move |store, key| store.save(key, &text)).await.map(drop)
    }

    pub(super) async fn forget(&self) -> Result<()> {
        self.run(|store, key| store.forget(key)).await.map(drop).map_err(failed("removed"))
    }

    /// `None` if there is no store, and so nobody to share with.
    pub(super) async fn lock(&self) -> Result<Option<SoleRefresher>> {
        if self.store.is_none() {
            return Ok(None);
        }
        let turn = {
            let mut turns = lock(&TURNS);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(&self.key).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(self.key.clone(), Arc::downgrade(&turn));
            turn
        };
        let _among_clients = turn.lock_owned().await;
        let _among_processes =
            self.run(|store, key| store.lock(key)).await.map_err(failed("locked"))?;
        Ok(Some(SoleRefresher { _among_processes, _among_clients }))
    }

    /// Runs `work` where it may block. `None` if there is no store.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn TokenStore, &str) -> io::Result<T> + Send + 'static,
    ) -> io::Result<Option<T>> {
        let Some(store) = self.store.clone() else { return Ok(None) };
        let key = self.key.clone();
        tokio::task::spawn_blocking(move || work(&*store, &key).map(Some)).await?
    }
}

fn failed(how: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::unauthorized(format!("The saved login could not be {how}: {error}."))
}

/// The server's URL. A query may hold a key, so it goes in as a digest, with any id of the client's.
fn key(settings: &OAuth, server: &Url) -> String {
    let url = format!("{}{}", web::origin(server), server.path().trim_end_matches('/'));
    // A person's tokens and a machine's stay apart, even under one id.
    let kind = if settings.is_machine { "#machine" } else { "" };
    match (server.query().unwrap_or_default(), settings.client_id.as_deref().unwrap_or_default()) {
        ("", "") => url,
        (query, id) => {
            let digest = Sha256::digest(format!("{query}#{id}{kind}"));
            format!("{url}#{}", BASE64_URL_SAFE_NO_PAD.encode(digest))
        }
    }
}
