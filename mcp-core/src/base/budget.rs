//! One caller's way into the server's budget of buffered bytes.

use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::response::Charge;

use super::pool::{Held, Holder, Pool};
use super::share::Share;
use super::tracker::Tracked;

/// So little is not counted. The limits on connections, calls and streams bound how many there are.
pub const UNCOUNTED: usize = 4 << 10;
/// Text of up to this size is not weighed: that would slow the common call, and bound little.
pub(crate) const UNWEIGHED: usize = 1 << 10;
/// A message of up to this size may use the reserve, even where callers cannot be told apart.
const SMALL: usize = 64 << 10;

/// Counts bytes against `Limits::max_buffered_size`.
#[derive(Clone)]
pub struct Budget {
    pool: Pool,
    holder: Holder,
}

impl Budget {
    pub(crate) fn new(pool: Pool, holder: Holder) -> Budget {
        Budget { pool, holder }
    }

    /// Refuses at once a message that would only be refused once it had been read in part.
    pub fn expect(&self, bytes: usize) -> Result<(), RpcError> {
        let has_room = self.pool.used().saturating_add(bytes) <= self.ceiling(bytes <= SMALL);
        if has_room { Ok(()) } else { Err(no_room(bytes)) }
    }

    /// Counts the bytes of a message, for as long as the charge is kept.
    pub fn charge(&self, bytes: usize) -> Result<Charge, RpcError> {
        if bytes <= UNCOUNTED {
            return Ok(None);
        }
        Ok(Some(Arc::new(self.hold_for(bytes, bytes)?)))
    }

    /// Counts `bytes` that are held on behalf of a message of `size`.
    pub(crate) fn hold_for(&self, size: usize, bytes: usize) -> Result<Held, RpcError> {
        self.take(bytes, size <= SMALL)
    }

    /// A `charge` for a reply. However large it is, it can be sent if little else is held.
    pub(crate) fn charge_reply(&self, bytes: usize) -> Result<Charge, RpcError> {
        self.charge(bytes.min(self.pool.limit() / 2))
    }

    /// Counts bytes that are kept for long, and so must not fill the reserve of small messages.
    pub(crate) fn keep(&self, bytes: usize) -> Result<Held, RpcError> {
        self.take(bytes, false)
    }

    fn take(&self, bytes: usize, is_small: bool) -> Result<Held, RpcError> {
        self.pool.take(self.holder, bytes, self.ceiling(is_small)).ok_or_else(|| no_room(bytes))
    }

    /// Where callers can be told apart, the pool itself decides who may use its reserve.
    fn ceiling(&self, is_small: bool) -> usize {
        let is_open = is_small || self.holder != Holder::Anyone;
        self.pool.limit() - if is_open { 0 } else { self.pool.reserve() }
    }
}

/// Counts the bytes of another server's reply as they are read, until it is dropped.
pub struct ReplyMeter {
    budget: Budget,
    share: Option<Share>,
    counted: usize,
    held: Vec<(Held, Option<Tracked>)>,
}

impl ReplyMeter {
    pub(crate) fn new(budget: Budget, share: Option<Share>) -> ReplyMeter {
        ReplyMeter { budget, share, counted: 0, held: Vec::new() }
    }

    /// Says that `size` bytes are held now, and fails if there is no room for them.
    pub fn count(&mut self, size: usize) -> Result<(), RpcError> {
        let pool = &self.budget.pool;
        // However large it is, it can be read if little else is held.
        let size = size.min(pool.limit() / 3);
        if size < self.counted {
            self.held.clear();
            self.counted = 0;
        }
        let more = size - self.counted;
        if more > UNCOUNTED {
            let refusal = || {
                RpcError::unavailable(
                    "This ran, but there is no room for its reply just now (`Limits::max_buffered_size`).",
                )
            };
            let portion = self.share.as_ref().map(|share| share.bytes.take(pool, more));
            let portion = portion.map(|taken| taken.ok_or_else(refusal)).transpose()?;
            self.held.push((self.budget.hold_for(size, more).map_err(|_| refusal())?, portion));
            self.counted = size;
        }
        Ok(())
    }
}

fn no_room(bytes: usize) -> RpcError {
    RpcError::unavailable(format!(
        "There is no room for {bytes} more bytes just now (`Limits::max_buffered_size`). Try again shortly."
    ))
}
