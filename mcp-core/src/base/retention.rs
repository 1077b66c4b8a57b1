//! Counts the bytes that are put in the store for a while, in case they must be sent again.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mcpfn_wire::throttle::Throttle;

use super::lock;
use super::pool::{Held, Holder, Pool};

/// What storing a message takes, apart from its text.
const OVERHEAD: usize = 256;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Retention {
    pool: Pool,
    pub ttl: Duration,
    logs: Mutex<Logs>,
}

#[derive(Default)]
struct Logs {
    /// By key: when its expiry was last put off, and what each of its entries holds.
    by_key: HashMap<String, (Instant, VecDeque<Held>)>,
    swept_at: Option<Instant>,
}

impl Retention {
    pub(crate) fn new(limit: usize, ttl: Duration) -> Retention {
        Retention { pool: Pool::new(limit), ttl, logs: Mutex::default() }
    }

    /// Whether `holder` may add `bytes` to the log under `key`, which keeps its last `keep` entries.
    /// If so they count for as long as they are kept.
    pub(crate) fn admit(&self, holder: Holder, key: &str, keep: usize, bytes: usize) -> bool {
        let mut logs = lock(&self.logs);
        if logs.swept_at.is_none_or(|swept| swept.elapsed() > SWEEP_INTERVAL) {
            logs.by_key.retain(|_, (renewed, _)| renewed.elapsed() < self.ttl);
            logs.swept_at = Some(Instant::now());
        }
        let Some(part) = self.pool.take(holder, bytes + OVERHEAD, self.pool.limit()) else {
            static REFUSALS: Throttle = Throttle::new();
            if let Some(count) = REFUSALS.pass() {
                tracing::warn!(target: "mcpfn", count, "there is no room to keep a message, so it cannot be sent again (`Limits::max_replay_size`)");
            }
            return false;
        };
        let (renewed, parts) =
            logs.by_key.entry(key.to_owned()).or_insert((Instant::now(), VecDeque::new()));
        *renewed = Instant::now();
        parts.push_back(part);
        if parts.len() > keep {
            parts.pop_front();
        }
        true
    }

    /// The log under `key` has had its expiry put off.
    pub(crate) fn renew(&self, key: &str) {
        if let Some((renewed, _)) = lock(&self.logs).by_key.get_mut(key) {
            *renewed = Instant::now();
        }
    }
}
