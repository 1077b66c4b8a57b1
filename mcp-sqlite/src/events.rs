//! Events between the processes that share a file. Each process reads the rows that are new to it.

use std::time::Duration;

use mcpfn_store::backend::{Delivery, Inbox};
use rusqlite::{Connection, Result, params};
use tokio::sync::mpsc;

use crate::records::{micros, now};

/// A process that is paused for longer finds a gap.
const KEPT_FOR: Duration = Duration::from_secs(30);
const MOST_UNDELIVERED: usize = 4096;

pub(crate) fn publish(database: &Connection, server: &str, text: &str) -> Result<()> {
    let mut insert =
        database.prepare_cached("INSERT INTO events (server, time, text) VALUES (?, ?, ?)")?;
    insert.execute(params![server, now(), text]).map(drop)
}

/// The id before which all have been kept long enough, if there are any. The newest always stays, so
/// that no id is used twice.
pub(crate) fn oldest_to_keep(database: &Connection) -> Result<Option<i64>> {
    let sql = "SELECT id FROM (SELECT coalesce((SELECT id FROM events WHERE time > ? ORDER BY id LIMIT 1), (SELECT max(id) FROM events)) AS id)
        WHERE id > (SELECT min(id) FROM events)";
    let mut query = database.prepare_cached(sql)?;
    query.query_map([now() - micros(KEPT_FOR)], |row| row.get(0))?.next().transpose()
}

pub(crate) fn remove_before(database: &Connection, id: i64) -> Result<()> {
    database.prepare_cached("DELETE FROM events WHERE id < ?")?.execute([id]).map(drop)
}

pub(crate) struct Listener {
    server: String,
    last_heard: i64,
    deliveries: mpsc::Sender<Delivery>,
}

impl Listener {
    /// The inbox may run a user's function, so it gets a thread apart from the disk's.
    pub(crate) fn start(
        database: &Connection,
        server: &str,
        inbox: Inbox,
    ) -> std::io::Result<Listener> {
        let newest =
            database.query_row("SELECT coalesce(max(id), 0) FROM events", [], |row| row.get(0));
        let (deliveries, mut waiting) = mpsc::channel(MOST_UNDELIVERED);
        let deliver = async move {
            while let Some(delivery) = waiting.recv().await {
                inbox(delivery);
            }
        };
        // The runtime is made on its thread: dropping one inside another would panic.
        let thread = || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(deliver),
            Err(error) => {
                tracing::error!(target: "mcpfn", %error, "cannot hear the other processes' events")
            }
        };
        std::thread::Builder::new().name("mcpfn-events".to_owned()).spawn(thread)?;
        Ok(Listener {
            server: server.to_owned(),
            last_heard: newest.map_err(std::io::Error::other)?,
            deliveries,
        })
    }

    pub(crate) fn hear(&mut self, database: &Connection) -> Result<()> {
        let mut query = database.prepare_cached(
            "SELECT id, iif(server = ?, text, NULL) FROM events WHERE id > ? ORDER BY id",
        )?;
        let mut rows = query.query(params![self.server, self.last_heard])?;
        // What there is no room for waits in the file.
        while self.deliveries.capacity() >= 2
            && let Some(row) = rows.next()?
        {
            let (id, text) = <(i64, Option<String>)>::try_from(row)?;
            let gap = (id != self.last_heard + 1).then_some(Delivery::Gap);
            for delivery in gap.into_iter().chain(text.map(Delivery::Event)) {
                let _ = self.deliveries.try_send(delivery);
            }
            self.last_heard = id;
        }
        Ok(())
    }
}
