//! Asks the client which folders it is working in, and remembers them until they change.
//!
//! The session's record has the list, or else a mark that is new with each change. An answer is
//! stored only over the mark that was there when it was asked for, so one that a change has
//! overtaken is not kept.

use mcpfn_store::backend::{Condition, Table, Write};
use mcpfn_wire::error::RpcError;
use serde::Deserialize;
use serde_json::json;

use super::question::{self, Need};
use crate::model::request::Request;
use crate::model::server::{Runtime, Server};
use crate::session::Session;
use crate::session::ask_error::{AskError, Problem};
use crate::store::seal::random_id;

const FIELD: &str = "roots";

/// A folder or file that the client is working in, from [`Ctx::roots`](crate::Ctx::roots).
///
/// ```
/// use mcpfn::Root;
/// use mcpfn::prelude::*;
///
/// /// Name the open projects.
/// #[tool]
/// async fn projects(ctx: Ctx) -> Result<Vec<String>> {
///     let roots: Vec<Root> = ctx.roots("roots").await?;
///     Ok(roots.into_iter().map(|root| root.name.unwrap_or(root.uri)).collect())
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let answer = json!({"roots": [{"uri": "file:///home/ann/site", "name": "Site"}]});
/// assert_eq!(projects(mcpfn::testing::ctx([("roots", answer)])).await?, ["Site"]);
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// A name to show.
    pub name: Option<String>,
}

pub(crate) async fn roots(request: &Request, key: &str) -> Result<Vec<Root>, AskError> {
    question::require(request, key, Need::Roots)?;
    let cache = Cache::read(request).await;
    if let Some(roots) = cache.as_ref().and_then(Cache::roots) {
        question::claim(request, key)?;
        return Ok(roots);
    }
    let text = question::ask(request, key, "roots/list", json!({})).await?["roots"].to_string();
    let roots = serde_json::from_str(&text).map_err(|_| {
        let why = " `roots` must be a list of objects, each with a `uri`".to_owned();
        AskError::new(key, Problem::BadAnswer(why))
    })?;
    if let Some(cache) = cache {
        cache.fill(&request.server, text).await;
    }
    Ok(roots)
}

/// Takes in `notifications/roots/list_changed`.
pub(crate) async fn forget(server: &Server, session: &Session) -> Result<(), RpcError> {
    if !reports_changes(session) {
        return Ok(());
    }
    let mark = format!("changed {}", random_id());
    let ttl = server.sessions().state_ttl(session);
    server
        .store()
        .for_owner(session.subject())
        .set(Table::SessionState, session.id(), FIELD, mark, ttl)
        .await
}

fn reports_changes(session: &Session) -> bool {
    session.facts().client.capabilities()["roots"]["listChanged"] == true
}

struct Cache<'a> {
    session: &'a Session,
    stored: Option<String>,
}

impl<'a> Cache<'a> {
    /// `None` if the client would not tell us of a change, or the store is down.
    async fn read(request: &'a Request) -> Option<Cache<'a>> {
        let session = request.link.session.as_deref()?;
        if request.revision.is_stateless() || !reports_changes(session) {
            return None;
        }
        let store = request.server.store();
        let stored = store.read_field(Table::SessionState, session.id(), FIELD).await.ok()?;
        Some(Cache { session, stored })
    }

    fn roots(&self) -> Option<Vec<Root>> {
        serde_json::from_str(self.stored.as_ref()?).ok()
    }

    /// If this fails, the client is just asked again next time.
    async fn fill(self, server: &Server, roots: String) {
        if roots.len() <= server.limits().max_state_size {
            let is_unchanged = Condition::Equals { field: FIELD.to_owned(), value: self.stored };
            let ttl = server.sessions().state_ttl(self.session);
            let write = Write::Set { field: FIELD.to_owned(), value: roots, ttl };
            let key = self.session.id();
            let store = server.store().for_owner(self.session.subject());
            let _ = store.write_if(Table::SessionState, key, is_unchanged, write).await;
        }
    }
}
