//! Gets messages to an HTTP+SSE session's stream from a POST that landed on another replica.
//!
//! They wait in the store until that stream's replica has taken them. As events they would be lost
//! while its link was down, and a large one would break the links of all.

use std::time::Duration;

use mcpfn_store::backend::{Table, Write};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::notification::is_notification;

use super::Session;
use super::event::Event;
use super::registry::{STREAM_LEASE, Sessions};
use crate::base::budget::UNCOUNTED;

const MOST_WAITING: usize = 4096;
const MOST_AT_ONCE: usize = 32;
const LONGEST_SLEEP: Duration = Duration::from_secs(15);

impl Sessions {
    /// Sends a message down an HTTP+SSE session's stream, wherever that is.
    pub async fn deliver(&self, session: &Session, text: String) -> Result<(), RpcError> {
        let is_elsewhere =
            self.bus.has_replicas() && !self.bus.subscribers.has_stream_of(&session.id);
        // Progress and log messages may be lost, and must not crowd out replies.
        let is_expendable = text.len() <= UNCOUNTED && is_notification(&text);
        if is_elsewhere && !is_expendable {
            self.store
                .append_within(Table::Mail, &session.id, text, MOST_WAITING, STREAM_LEASE)
                .await?;
            self.bus.stored(&session.id);
            return Ok(());
        }
        self.signal(session, Event::Deliver { session: session.id.clone(), text }).await
    }

    /// Passes a session's mail to its stream, which is here. It returns only if some was lost.
    pub async fn read_mail(&self, session: &Session) {
        if !self.bus.has_replicas() {
            return std::future::pending().await;
        }
        let watch = self.bus.watchers.watch(vec![session.id.clone()]);
        let mut last = 0;
        loop {
            // Each is removed once it is read, so this starts from the first that is left. The
            // numbering starts again if the record has expired.
            while let Ok(entries) =
                self.store.range(Table::Mail, &session.id, 0, MOST_AT_ONCE).await
                && !entries.is_empty()
            {
                let mut removals = Vec::new();
                for entry in entries {
                    if entry.position > last + 1 {
                        return tracing::warn!(target: "mcpfn", "an HTTP+SSE stream fell over {MOST_WAITING} messages behind, and is closed");
                    }
                    last = entry.position;
                    self.bus.subscribers.deliver(&session.id, entry.text);
                    removals.push(self.store.start_write(
                        Table::Mail,
                        &session.id,
                        Write::Unset { field: last.to_string() },
                    ));
                }
                for removal in removals {
                    if removal.await.is_err() {
                        return tracing::warn!(target: "mcpfn", "an HTTP+SSE stream is closed, as its messages might come twice");
                    }
                }
            }
            watch.changed(LONGEST_SLEEP).await;
        }
    }
}
