//! Counts work that is under way, to bound it and to wait for its end.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tokio::sync::Notify;

/// A count of running work. Clones share it.
#[derive(Clone, Default)]
pub struct Tracker(Arc<Count>);

#[derive(Default)]
struct Count {
    running: AtomicUsize,
    /// Until something waits, a call that ends is spared the lock inside `emptied`.
    is_awaited: AtomicBool,
    emptied: Notify,
}

/// An amount of work, which is counted until this is dropped.
pub struct Tracked {
    count: Arc<Count>,
    amount: usize,
}

impl Tracked {
    pub(crate) fn amount(&self) -> usize {
        self.amount
    }
}

impl Tracker {
    /// Counts one more.
    pub fn track(&self) -> Tracked {
        self.0.running.fetch_add(1, SeqCst);
        Tracked { count: self.0.clone(), amount: 1 }
    }

    /// Counts `amount` more, unless that would pass `limit`.
    pub fn track_within(&self, amount: usize, limit: usize) -> Option<Tracked> {
        let more = |running: usize| running.checked_add(amount).filter(|total| *total <= limit);
        self.0.running.fetch_update(SeqCst, SeqCst, more).ok()?;
        Some(Tracked { count: self.0.clone(), amount })
    }

    /// How many are running.
    pub fn count(&self) -> usize {
        self.0.running.load(SeqCst)
    }

    /// Waits until none is running.
    pub async fn emptied(&self) {
        self.0.is_awaited.store(true, SeqCst);
        loop {
            let emptied = self.0.emptied.notified();
            if self.count() == 0 {
                return;
            }
            emptied.await;
        }
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let was_last = self.count.running.fetch_sub(self.amount, SeqCst) == self.amount;
        if was_last && self.count.is_awaited.load(SeqCst) {
            self.count.emptied.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    #[test]
    fn it_is_bounded_and_empties_with_the_last_piece_of_work() {
        let tracker = Tracker::default();
        let first = tracker.track();
        let second = tracker.track_within(1, 2).unwrap();
        assert!(tracker.track_within(1, 2).is_none());

        let mut emptied = pin!(tracker.emptied());
        let mut is_empty =
            || emptied.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        drop(first);
        assert!(!is_empty());
        drop(second);
        assert!(is_empty());
    }
}
