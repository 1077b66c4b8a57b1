//! Keeps the later pages of results in the backend, where any replica finds them.
//!
//! A result is one record, whose entries each hold a run of pages, so that reading a page costs
//! little however large the result is. A second record lists a caller's results, to bound them.

use std::time::Duration;

use mcpfn_store::backend::{Table, Write};
use mcpfn_wire::error::RpcError;
use serde::{Deserialize, Serialize};

use crate::base::limits::Limits;
use crate::base::now;
use crate::model::request::Request;
use crate::store::seal::{digest, random_id};

const FORMAT_VERSION: u32 = 1;
/// About how much text one entry holds, and the most pages that it does.
const ENTRY_SIZE: usize = 64 << 10;
const MOST_IN_ENTRY: usize = 256;
/// The results that one caller may have kept, however small they are.
const MOST_RESULTS: usize = 1000;

#[derive(Serialize, Deserialize)]
struct Entry {
    version: u32,
    /// Those of the tool that gave the result.
    scopes: Vec<String>,
    /// The JSON text of each page's result.
    pages: Vec<String>,
}

/// Where the pages of one result go.
pub(super) struct StoredPages {
    id: String,
    pages_in_entry: usize,
}

impl StoredPages {
    pub(super) fn new(page_size: usize) -> StoredPages {
        StoredPages {
            id: random_id(),
            pages_in_entry: (ENTRY_SIZE / page_size).clamp(1, MOST_IN_ENTRY),
        }
    }

    /// That of the kept page with this index.
    pub(super) fn cursor(&self, index: usize) -> String {
        format!("{}.{}.{}", self.id, index / self.pages_in_entry, index % self.pages_in_entry)
    }

    /// The error is a sentence for the model.
    pub(super) async fn keep(
        &self,
        request: &Request,
        scopes: &[String],
        pages: &[String],
    ) -> Result<(), String> {
        let size = pages.iter().map(String::len).sum();
        let limits = request.server.limits();
        if size > limits.max_paged_size {
            return Err(format!(
                "It is over {} bytes (`Limits::max_paged_size`).",
                limits.max_paged_size
            ));
        }
        // A task's result has the first page for as long as the task is kept.
        let is_task = request.conversation().is_task;
        let ttl = if is_task { longest_ttl(limits) } else { limits.page_ttl };
        self.make_room(request, size, ttl).await.map_err(|error| error.message)?;
        let store = request.store();
        let key = key(request, &self.id);
        for (position, pages) in (1..).zip(pages.chunks(self.pages_in_entry)) {
            let entry =
                Entry { version: FORMAT_VERSION, scopes: scopes.to_vec(), pages: pages.to_vec() };
            let text = serde_json::to_string(&entry).map_err(|error| error.to_string())?;
            let appended = store.append(Table::Pages, &key, text, ttl).await;
            if appended.as_ref().ok() != Some(&position) {
                store.discard(Table::Pages, &key);
                return Err(appended
                    .map_or_else(|error| error.message, |_| "The store is full.".to_owned()));
            }
        }
        Ok(())
    }

    /// Drops the caller's oldest results until there is room for this one, and lists it.
    async fn make_room(
        &self,
        request: &Request,
        size: usize,
        ttl: Duration,
    ) -> Result<(), RpcError> {
        let store = request.store();
        let limits = request.server.limits();
        let owner = digest(request.subject());
        let read = |(id, listed): (String, String)| {
            let (expires, size) = listed.split_once(' ')?;
            Some((expires.parse::<u128>().ok()?, size.parse::<usize>().ok()?, id))
        };
        let listed = store.read(Table::PageIndex, &owner).await?;
        let mut kept: Vec<_> = listed.into_iter().filter_map(read).collect();
        kept.sort();
        let mut total = size;
        for (count, (expires, size, id)) in (1..).zip(kept.into_iter().rev()) {
            total = total.saturating_add(size);
            if expires <= now().as_micros()
                || total > limits.max_paged_size
                || count >= MOST_RESULTS
            {
                store.discard(Table::Pages, &key(request, &id));
                store.write(Table::PageIndex, &owner, Write::Unset { field: id }).await?;
            }
        }
        let listing = format!("{} {size}", (now() + ttl).as_micros());
        store.set(Table::PageIndex, &owner, &self.id, listing, longest_ttl(limits)).await
    }
}

/// The page at `cursor` and the scopes that it needs, unless it is gone or is another caller's.
pub(super) async fn find(
    request: &Request,
    cursor: &str,
) -> Result<Option<(String, Vec<String>)>, RpcError> {
    let Some((id, before, index)) = parse(cursor) else { return Ok(None) };
    let text = request.store().entry_after(Table::Pages, &key(request, id), before.into()).await?;
    let entry = text.and_then(|text| serde_json::from_str::<Entry>(&text).ok());
    let entry = entry.filter(|entry| entry.version == FORMAT_VERSION);
    Ok(entry.and_then(|entry| Some((entry.pages.into_iter().nth(index)?, entry.scopes))))
}

fn longest_ttl(limits: &Limits) -> Duration {
    limits.page_ttl.max(limits.task_ttl)
}

fn parse(cursor: &str) -> Option<(&str, u32, usize)> {
    let (id, place) = cursor.split_once('.')?;
    let (entry, index) = place.split_once('.')?;
    let is_id = id.len() <= 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_id.then_some((id, entry.parse().ok()?, index.parse().ok()?))
}

fn key(request: &Request, id: &str) -> String {
    format!("{}:{id}", digest(request.subject()))
}
