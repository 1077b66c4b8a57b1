//! What is stored of a webhook subscription.
//!
//! Its record has the sealed `terms`, its `progress`, and a `life` that is new each time that it starts
//! afresh, on which each write of progress depends. The record `all` lists every subscription, and each caller
//! has a record that lists theirs. In both, the value is the expiry, which changes at each refresh.

use std::time::Duration;

use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::error::RpcError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::now;
use crate::model::events::Parcel;
use crate::model::server::Server;
use crate::store::seal::{digest, random_id};

const VERSION: u32 = 1;
/// A refresh shows that its caller still has a good token, so nothing lasts longer than this.
pub(super) const LONGEST_TTL: Duration = Duration::from_secs(24 * 3600);
const RECORD_TTL: Duration = Duration::from_secs(2 * 24 * 3600);
pub(super) const ALL: &str = "all";
/// What is announced when `all` has changed.
pub(super) const SIGNAL: &str = "webhooks";

/// Times are in milliseconds since 1970.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Terms {
    pub version: u32,
    pub url: String,
    pub secret: String,
    /// The one before it, and until when that signs too.
    pub old_secret: Option<(String, u64)>,
    pub caller: Value,
    pub name: String,
    /// As JSON text.
    pub arguments: String,
    pub refreshed: u64,
    pub expires: u64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    pub cursor: Option<String>,
    /// Older events are passed over, until it has first caught up.
    pub oldest: Option<u64>,
    pub is_suspended: bool,
    pub delivered_at: Option<u64>,
    pub last_error: Option<String>,
    /// When its receiver last could not be told of a gap.
    pub untold_gap: Option<u64>,
}

#[derive(Clone)]
pub(super) struct Webhook {
    pub id: String,
    life: String,
    pub terms: Terms,
    pub progress: Progress,
}

pub(super) fn millis() -> u64 {
    now().as_millis() as u64
}

pub(super) fn list_of(subject: &str) -> String {
    format!("of:{}", digest(subject))
}

fn set(field: &str, value: String) -> Write {
    Write::Set { field: field.to_owned(), value, ttl: RECORD_TTL }
}

impl Webhook {
    pub(super) fn new(id: String, terms: Terms, progress: Progress) -> Webhook {
        Webhook { id, life: random_id(), terms: Terms { version: VERSION, ..terms }, progress }
    }

    /// `None` if there is none, or it has expired.
    pub(super) async fn read(server: &Server, id: &str) -> Result<Option<Webhook>, RpcError> {
        let mut record = server.store().read(Table::Webhooks, id).await?;
        let terms = record.get("terms").and_then(|sealed| {
            server.keys().open::<Terms>(&["webhook", server.name(), id], sealed)
        });
        let terms = terms.filter(|terms| terms.version == VERSION && terms.expires > millis());
        let progress = record.get("progress").and_then(|text| serde_json::from_str(text).ok());
        let parts = terms.zip(progress).zip(record.remove("life"));
        Ok(parts.map(|((terms, progress), life)| Webhook {
            id: id.to_owned(),
            life,
            terms,
            progress,
        }))
    }

    /// Adds it to a list of at most `most`. Returns whether there was room.
    pub(super) async fn enlist(
        &self,
        server: &Server,
        list: &str,
        most: usize,
    ) -> Result<bool, RpcError> {
        let has_room = Condition::HasRoomFor { field: self.id.clone(), max_fields: most };
        server
            .store()
            .write_if(
                Table::Webhooks,
                list,
                has_room,
                set(&self.id, self.terms.expires.to_string()),
            )
            .await
    }

    pub(super) async fn save(&self, server: &Server, is_new: bool) -> Result<(), RpcError> {
        let sealed = server.keys().seal(&["webhook", server.name(), &self.id], &self.terms);
        let sealed =
            sealed.ok_or_else(|| RpcError::internal("The subscription cannot be stored."))?;
        if is_new {
            server.store().write(Table::Webhooks, &self.id, set("life", self.life.clone())).await?;
            self.save_progress(server).await?;
        }
        server.store().write(Table::Webhooks, &self.id, set("terms", sealed)).await
    }

    /// Returns false if the subscription has ended.
    pub(super) async fn save_progress(&self, server: &Server) -> Result<bool, RpcError> {
        let is_alive =
            Condition::Equals { field: "life".to_owned(), value: Some(self.life.clone()) };
        let progress = serde_json::to_string(&self.progress).unwrap_or_default();
        server
            .store()
            .write_if(Table::Webhooks, &self.id, is_alive, set("progress", progress))
            .await
    }

    pub(super) async fn remove(&self, server: &Server, subject: &str) -> Result<(), RpcError> {
        server.store().write(Table::Webhooks, &self.id, Write::Delete).await?;
        for list in [ALL, &list_of(subject)] {
            server
                .store()
                .write(Table::Webhooks, list, Write::Unset { field: self.id.clone() })
                .await?;
        }
        server.bus().stored(SIGNAL);
        Ok(())
    }

    /// `kind` starts the message's id.
    pub(super) fn parcel(&self, kind: &str, body: String) -> Parcel {
        let old = self
            .terms
            .old_secret
            .iter()
            .filter(|(_, until)| *until > millis())
            .map(|(secret, _)| secret);
        Parcel {
            url: self.terms.url.clone(),
            secrets: [&self.terms.secret].into_iter().chain(old).cloned().collect(),
            subscription: self.id.clone(),
            id: format!("msg_{kind}_{}", random_id()),
            body,
        }
    }
}

/// The subscriptions in a list that have not expired, each with its expiry. The others are taken out of it.
pub(super) async fn living(server: &Server, list: &str) -> Result<Vec<(String, String)>, RpcError> {
    let mut living = Vec::new();
    for (id, expiry) in server.store().read(Table::Webhooks, list).await? {
        if expiry.parse().is_ok_and(|expires: u64| expires > millis()) {
            living.push((id, expiry));
        } else {
            let is_unchanged = Condition::Equals { field: id.clone(), value: Some(expiry) };
            if server
                .store()
                .write_if(Table::Webhooks, list, is_unchanged, Write::Unset { field: id.clone() })
                .await?
            {
                let is_listed_nowhere = list == ALL && Webhook::read(server, &id).await?.is_none();
                is_listed_nowhere.then(|| server.store().discard(Table::Webhooks, &id));
            }
        }
    }
    Ok(living)
}

/// The specification's word for a reply that is not a success.
pub(super) fn failure_of(status: u16) -> &'static str {
    if status >= 500 { "http_5xx" } else { "http_4xx" }
}
