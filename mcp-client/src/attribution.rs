//! Tells which of a proxy's calls a question or a notification belongs to.
//!
//! On a stream that calls share, such as a child's output, neither names its call. It then goes to
//! a call only if there can be no doubt whose it is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::shared::BoxFuture;
use tokio::time::Instant;

/// How long a server may go on talking for a call that was given up.
const AFTERMATH: Duration = Duration::from_secs(10);

/// Takes what a server says in the course of one call to whoever that call is for.
pub trait Relay: Send + Sync {
    /// Calls with the same owner may hear each other's messages. `None` shares with no other.
    fn owner(&self) -> Option<&str>;

    /// Hears how many bytes of the reply are held as they are read, and fails if that is too many.
    fn count(&self, size: usize) -> Result<(), RpcError>;

    /// Passes on a notification. `params` is JSON text.
    fn notify(&self, method: &str, params: &str);

    /// The JSON text of the answer to a question, if there is one. It asks before it is awaited.
    fn ask(&self, method: &str, params: &str) -> BoxFuture<Option<String>>;
}

/// The relayed requests of one connection.
#[derive(Default)]
pub(crate) struct Relays {
    by_id: BTreeMap<u64, Arc<dyn Relay>>,
    /// When one was last given up, and its owner, if all those of late have had the same.
    abandoned: Option<(Instant, Option<String>)>,
}

impl Relays {
    pub(crate) fn insert(&mut self, id: u64, relay: Arc<dyn Relay>) {
        self.by_id.insert(id, relay);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(crate) fn finish(&mut self, id: u64) {
        self.by_id.remove(&id);
    }

    pub(crate) fn abandon(&mut self, id: u64) {
        let Some(relay) = self.by_id.remove(&id) else { return };
        let owner = relay.owner().filter(|_| self.is_clear_for(&*relay)).map(String::from);
        self.abandoned = Some((Instant::now(), owner));
    }

    /// `origin` is the request on whose own stream the message came, if there is one.
    pub(crate) fn find(&self, origin: Option<u64>) -> Option<Arc<dyn Relay>> {
        if let Some(id) = origin {
            return self.by_id.get(&id).cloned();
        }
        let mut all = self.by_id.values().rev();
        let newest = all.next()?;
        let is_alone = all.all(|other| {
            Arc::ptr_eq(other, newest)
                || (other.owner().is_some() && other.owner() == newest.owner())
        });
        (is_alone && self.is_clear_for(&**newest)).then(|| newest.clone())
    }

    fn is_clear_for(&self, relay: &dyn Relay) -> bool {
        let recent = self.abandoned.as_ref().filter(|(when, _)| when.elapsed() < AFTERMATH);
        recent.is_none_or(|(_, owner)| owner.is_some() && owner.as_deref() == relay.owner())
    }
}
