//! The connections to one upstream: one for everybody, or one for each caller or session.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_core::catalog::Relayed;
use mcpfn_core::{Caller, Ctx, Error, Result};
use mcpfn_wire::shared::lock;
use tokio::time::Instant;

use crate::connection::Connection;
use crate::report::Reporter;
use crate::upstream::Upstream;

const MOST_CONNECTIONS: usize = 256;
const MOST_FOR_ONE_CALLER: usize = MOST_CONNECTIONS / 4;
/// A caller's or a session's connection is closed once it has not been used for this long.
const IDLE: Duration = Duration::from_secs(30 * 60);
const IDLE_WHEN_FULL: Duration = Duration::from_secs(60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Everybody,
    Caller(String),
    Session { key: String, holder: Option<String> },
}

impl Key {
    /// The caller whose session this is.
    fn holder(&self) -> Option<&str> {
        let Key::Session { holder, .. } = self else { return None };
        holder.as_deref()
    }
}

/// Each with the time of its last use.
type Table = HashMap<Key, (Arc<Connection>, Instant)>;
type Connections = Arc<Mutex<Table>>;

pub(crate) struct Pool {
    pub prefix: String,
    pub label: String,
    pub upstream: Upstream,
    reporter: Reporter,
    connections: Connections,
}

impl Pool {
    pub(crate) fn new(
        prefix: String,
        label: String,
        upstream: Upstream,
        reporter: Reporter,
    ) -> Pool {
        Pool { prefix, label, upstream, reporter, connections: Connections::default() }
    }

    /// The connection whose items this caller sees; `None` if they see none.
    pub(crate) fn listing_for(&self, caller: Option<&Caller>) -> Option<Result<Arc<Connection>>> {
        match self.upstream.is_per_caller {
            true => Some(self.get(Key::Caller(caller?.subject().to_owned()), caller, true)),
            false => Some(self.get(Key::Everybody, None, true)),
        }
    }

    /// The connection that carries this request.
    pub(crate) fn carrying(&self, ctx: &Ctx) -> Result<Arc<Connection>> {
        match self.upstream.is_per_session.then(|| ctx.conversation_key()).flatten() {
            Some(key) => {
                self.get(Key::Session { key, holder: ctx.holder_subject() }, ctx.caller(), false)
            }
            None => self
                .listing_for(ctx.caller())
                .unwrap_or_else(|| Err(Error::msg("There is no caller."))),
        }
    }

    /// Those whose items are served, each with the subject that alone may see them, in a fixed order.
    pub(crate) fn listing(&self) -> Vec<(Option<String>, Arc<Connection>)> {
        let listed = |(key, (connection, _)): (&Key, &(Arc<Connection>, Instant))| match key {
            Key::Everybody => Some((None, connection.clone())),
            Key::Caller(subject) => Some((Some(subject.clone()), connection.clone())),
            Key::Session { .. } => None,
        };
        let mut all: Vec<_> = lock(&self.connections).iter().filter_map(listed).collect();
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        all
    }

    pub(crate) fn take_all(&self) -> Vec<Arc<Connection>> {
        lock(&self.connections).drain().map(|(_, (connection, _))| connection).collect()
    }

    fn get(&self, key: Key, caller: Option<&Caller>, lists: bool) -> Result<Arc<Connection>> {
        let mut all = lock(&self.connections);
        if let Some((connection, last_used)) = all.get_mut(&key) {
            *last_used = Instant::now();
            connection.set_caller(caller);
            return Ok(connection.clone());
        }
        let is_own = |other: &Key| key.holder().is_some() && other.holder() == key.holder();
        let has_its_share =
            |all: &Table| all.keys().filter(|other| is_own(other)).count() >= MOST_FOR_ONE_CALLER;
        if has_its_share(&all) {
            close_stalest(&mut all, is_own);
        }
        if has_its_share(&all) {
            return Err(Error::msg(format!(
                "You have {MOST_FOR_ONE_CALLER} connections to the upstream `{}`, which is the most.",
                self.label
            )));
        }
        if all.len() >= MOST_CONNECTIONS {
            close_stalest(&mut all, |other| *other != Key::Everybody);
        }
        if all.len() >= MOST_CONNECTIONS && key != Key::Everybody {
            return Err(Error::msg(format!(
                "The upstream `{}` has {MOST_CONNECTIONS} connections, which is the most.",
                self.label
            )));
        }
        let reporter = lists.then(|| self.reporter.clone());
        let connection = Connection::open(
            &self.label,
            &self.upstream,
            caller.cloned(),
            key != Key::Everybody,
            reporter,
        );
        all.insert(key.clone(), (connection.clone(), Instant::now()));
        if key != Key::Everybody {
            let closing = close_when_idle(self.connections.clone(), key);
            tokio::spawn(connection.stop.clone().run_until_cancelled_owned(closing));
        }
        Ok(connection)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.take_all().iter().for_each(|connection| connection.stop.cancel());
    }
}

/// The table holds one reference and its own task another. Any more are those of calls.
fn has_calls(connection: &Arc<Connection>) -> bool {
    Arc::strong_count(connection) > 2
}

/// Makes room for a new connection, if one has been idle for a while.
fn close_stalest(all: &mut Table, may_close: impl Fn(&Key) -> bool) {
    let idle = all.iter().filter(|(key, (connection, last_used))| {
        may_close(key) && last_used.elapsed() > IDLE_WHEN_FULL && !has_calls(connection)
    });
    let stalest = idle.min_by_key(|(_, (_, last_used))| *last_used).map(|(key, _)| key.clone());
    if let Some((connection, _)) = stalest.and_then(|key| all.remove(&key)) {
        connection.stop.cancel();
    }
}

async fn close_when_idle(connections: Connections, key: Key) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let mut all = lock(&connections);
        let Some((connection, last_used)) = all.get(&key) else { return };
        if last_used.elapsed() > IDLE && !has_calls(connection) {
            connection.stop.cancel();
            all.remove(&key);
        }
    }
}
