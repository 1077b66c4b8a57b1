//! One caller's way into the server's budget of buffered bytes.

use std::sync::Arc;

use mcpfn_wire::error::RpcError;
use mcpfn_wire::response::Charge;

use super::pool::{Held, Holder, Pool};

/// So little is not counted. The limits on connections, calls and streams bound how many there are.
pub const UNCOUNTED: usize = 4 << 10;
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
        self.charge(bytes).map(drop)
    }

    /// Counts the bytes of a message, for as long as the charge is kept.
    pub fn charge(&self, bytes: usize) -> Result<Charge, RpcError> {
        if bytes <= UNCOUNTED {
            return Ok(None);
        }
        let may_use_reserve = bytes <= SMALL || self.holder != Holder::Anyone;
        Ok(Some(Arc::new(self.take(bytes, may_use_reserve)?)))
    }

    /// The same for a reply. However large it is, it can be sent if little else is held.
    pub(crate) fn charge_reply(&self, bytes: usize) -> Result<Charge, RpcError> {
        self.charge(bytes.min(self.pool.limit() / 2))
    }

    /// Counts bytes that are kept for long, and so must not fill the reserve of small messages.
    pub(crate) fn keep(&self, bytes: usize) -> Result<Held, RpcError> {
        self.take(bytes, self.holder != Holder::Anyone)
    }

    fn take(&self, bytes: usize, may_use_reserve: bool) -> Result<Held, RpcError> {
        let limit = self.pool.limit();
        let ceiling = if may_use_reserve { limit } else { limit - self.pool.reserve() };
        self.pool.take(self.holder, bytes, ceiling).ok_or_else(|| {
            RpcError::unavailable(format!(
                "There is no room for {bytes} more bytes just now (`Limits::max_buffered_size`). Try again shortly."
            ))
        })
    }
}
