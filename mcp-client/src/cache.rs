//! Keeps results for as long as the server says that they stay fresh.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use mcpfn_wire::kind::Kind;
use mcpfn_wire::shared::lock;
use tokio::time::Instant;

use crate::notice::Change;
use crate::reply::Reply;
use crate::request::Request;
use crate::util::field;

/// What an entry takes beyond its text.
const OVERHEAD: usize = 256;

pub(crate) struct Cache {
    most: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By method and parameters.
    entries: HashMap<(String, String), Entry>,
    size: usize,
    /// Counts the invalidations, so that a result which one overtook is not kept.
    generation: u64,
    /// Results may be private, so they go when the credentials change.
    credentials: u64,
}

struct Entry {
    reply: Reply,
    stored: Instant,
    ttl: Duration,
}

/// What the cache was like when a request found nothing in it.
pub(crate) struct Miss {
    generation: u64,
}

impl Cache {
    pub(crate) fn new(most: usize) -> Cache {
        Cache { most, state: Mutex::default() }
    }

    /// `credentials` changes whenever the client's token does.
    pub(crate) fn get(&self, request: &Request, credentials: u64) -> Result<Reply, Miss> {
        let mut state = lock(&self.state);
        if std::mem::replace(&mut state.credentials, credentials) != credentials {
            state.remove(|_| true);
        }
        let entry = state.entries.get(&key_of(request));
        let fresh = entry.filter(|entry| entry.stored.elapsed() < entry.ttl);
        fresh.map(|entry| entry.reply.clone()).ok_or(Miss { generation: state.generation })
    }

    pub(crate) fn insert(&self, request: &Request, reply: &Reply, miss: Miss) {
        let ttl = Duration::from_millis(field(reply.json(), "ttlMs").unwrap_or(0));
        let size = request.members.len() + reply.json().len() + OVERHEAD;
        let mut state = lock(&self.state);
        if ttl.is_zero() || size > self.most || state.generation != miss.generation {
            return;
        }
        if state.size + size > self.most {
            state.entries.clear();
            state.size = 0;
        }
        state.size += size;
        let entry = Entry { reply: reply.clone(), stored: Instant::now(), ttl };
        state.entries.insert(key_of(request), entry);
    }

    pub(crate) fn invalidate(&self, change: &Change) {
        let methods: &[&str] = match change {
            Change::List(Kind::Tool) => &["tools/list"],
            Change::List(Kind::Prompt) => &["prompts/list"],
            Change::List(Kind::Event) => &["events/list"],
            Change::List(_) => &["resources/list", "resources/templates/list"],
            Change::Resource(_) => &["resources/read"],
        };
        lock(&self.state).remove(|method| methods.contains(&method));
    }

    pub(crate) fn clear(&self) {
        lock(&self.state).remove(|_| true);
    }
}

impl State {
    /// What is removed or replaced stays counted in `size` until the cache is next emptied.
    fn remove(&mut self, is_stale: impl Fn(&str) -> bool) {
        self.generation += 1;
        self.entries.retain(|(method, _), _| !is_stale(method));
    }
}

fn key_of(request: &Request) -> (String, String) {
    (request.method.to_string(), request.members.clone())
}
