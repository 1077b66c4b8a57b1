//! What one upstream may hold of the server's calls, tasks and bytes.

use super::pool::Pool;
use super::tracker::{Tracked, Tracker};

/// An upstream may hold no more of a pool than it leaves free. So however many upstreams hang, there
/// is room for the others. Clones are the same share.
#[derive(Clone, Default)]
pub struct Share {
    pub(crate) calls: Portion,
    pub(crate) tasks: Portion,
    pub(crate) bytes: Portion,
}

/// How much of one pool it holds.
#[derive(Clone, Default)]
pub(crate) struct Portion(Tracker);

impl Portion {
    /// Counts `amount` more, before that is taken from `pool`.
    pub(crate) fn take(&self, pool: &Pool, amount: usize) -> Option<Tracked> {
        let of_others = pool.used().saturating_sub(self.0.count());
        self.0.track_within(amount, pool.limit().saturating_sub(of_others).div_ceil(2))
    }
}
