//! Times requests, but not while the server is waiting for us, or we for a person.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_wire::shared::lock;
use tokio::time::{Instant, sleep};

use crate::error::Error;
use crate::limits::Limits;

/// There is one for each client, since an old server does not say which call a question is for.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<Mutex<Pauses>>);

#[derive(Default)]
struct Pauses {
    open: usize,
    last_ended: Option<Instant>,
}

/// No request times out until this is dropped.
pub(crate) struct Pause(Clock);

impl Clock {
    pub(crate) fn pause(&self) -> Pause {
        lock(&self.0).open += 1;
        Pause(self.clone())
    }

    /// Waits until `limit` has passed with no pause.
    pub(crate) async fn elapsed(&self, limit: Duration) {
        let mut left = limit;
        while !left.is_zero() {
            sleep(left).await;
            left = self.left_of(limit);
        }
    }

    /// Waits until a request's time is up.
    pub(crate) async fn request_timeout(&self, method: &str, limits: &Limits) -> Error {
        let mut total_left = limits.total_timeout;
        let mut left = limits.request_timeout;
        while left <= total_left && !left.is_zero() {
            sleep(left).await;
            total_left -= left;
            left = self.left_of(limits.request_timeout);
        }
        let what = format!("`{method}`");
        if left.is_zero() {
            return Error::timeout(&what, limits.request_timeout, "request_timeout");
        }
        sleep(total_left).await;
        Error::timeout(&what, limits.total_timeout, "total_timeout")
    }

    fn left_of(&self, limit: Duration) -> Duration {
        match *lock(&self.0) {
            Pauses { open: 1.., .. } => limit,
            Pauses { last_ended: Some(end), .. } => limit.saturating_sub(end.elapsed()),
            Pauses { last_ended: None, .. } => Duration::ZERO,
        }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let Pause(Clock(pauses)) = self;
        let mut pauses = lock(pauses);
        pauses.open -= 1;
        pauses.last_ended = Some(Instant::now());
    }
}
