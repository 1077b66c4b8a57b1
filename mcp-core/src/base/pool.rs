//! A limited amount of something, of which no one caller can take all.
//!
//! An eighth of a pool is its reserve, which is open only to callers who hold little.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock, Mutex};

use super::caller::Caller;
use super::lock;
use super::tracker::{Tracked, Tracker};

/// Who holds a part of a pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Holder {
    /// Callers cannot be told apart, so there is nobody to keep a reserve for.
    Anyone,
    /// The hash of a subject.
    One(u64),
}

impl Holder {
    pub(crate) fn of(caller: Option<&Caller>) -> Holder {
        match caller {
            Some(caller) if !caller.stands_for_all() => Holder::One(hash(caller.subject())),
            _ => Holder::Anyone,
        }
    }
}

/// It has a random key, so that nobody can pick a subject that passes for another.
pub(crate) fn hash(subject: &str) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    HASHER.hash_one(subject)
}

type Holdings = Arc<Mutex<HashMap<u64, usize>>>;

/// Clones share the one pool.
#[derive(Clone)]
pub(crate) struct Pool {
    used: Tracker,
    limit: usize,
    holdings: Holdings,
}

/// A part of a pool, until it is dropped.
pub(crate) struct Held {
    tracked: Tracked,
    holder: Option<(Holdings, u64)>,
}

impl Pool {
    pub(crate) fn new(limit: usize) -> Pool {
        Pool { used: Tracker::default(), limit, holdings: Holdings::default() }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn reserve(&self) -> usize {
        self.limit.div_ceil(8).min(self.limit.saturating_sub(1))
    }

    pub(crate) fn used(&self) -> usize {
        self.used.count()
    }

    pub(crate) fn take_one(&self, holder: Holder) -> Option<Held> {
        self.take(holder, 1, self.limit)
    }

    /// Takes `amount`, unless more than `ceiling` would then be in use.
    pub(crate) fn take(&self, holder: Holder, amount: usize, ceiling: usize) -> Option<Held> {
        let Holder::One(id) = holder else {
            return Some(Held { tracked: self.used.track_within(amount, ceiling)?, holder: None });
        };
        let mut holdings = lock(&self.holdings);
        let held = holdings.get(&id).copied().unwrap_or_default().saturating_add(amount);
        let holds_little = held <= self.reserve().div_ceil(4);
        let open = if holds_little { self.limit } else { self.limit - self.reserve() };
        let tracked = self.used.track_within(amount, open.min(ceiling))?;
        holdings.insert(id, held);
        Some(Held { tracked, holder: Some((self.holdings.clone(), id)) })
    }

    /// Waits until none of it is held.
    pub(crate) async fn emptied(&self) {
        self.used.emptied().await;
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let Some((holdings, id)) = &self.holder else { return };
        let mut holdings = lock(holdings);
        let left = holdings.remove(id).unwrap_or_default().saturating_sub(self.tracked.amount());
        if left > 0 {
            holdings.insert(*id, left);
        }
    }
}
