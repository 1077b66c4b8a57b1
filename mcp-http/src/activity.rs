//! Notices when a connection has had nothing to do for a while.
//!
//! One slow timer for the whole connection is cheaper than one for each request, and covers
//! HTTP/2 and half-sent headers too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::sleep;

/// How often a connection is looked at within its idle timeout.
const CHECKS: u32 = 4;

/// What a connection has been doing.
#[derive(Default)]
pub struct Activity {
    open_requests: AtomicUsize,
    had_request: AtomicBool,
}

/// A request that is not yet answered in full. Its connection is in use until this is dropped.
pub struct OpenRequest(Arc<Activity>);

impl Activity {
    pub fn open_request(self: &Arc<Self>) -> OpenRequest {
        self.open_requests.fetch_add(1, Ordering::Relaxed);
        self.had_request.store(true, Ordering::Relaxed);
        OpenRequest(self.clone())
    }

    pub async fn idle_for(&self, wait: Duration) {
        let mut quiet_checks = 0;
        while quiet_checks < CHECKS {
            sleep(wait / CHECKS).await;
            let had_request = self.had_request.swap(false, Ordering::Relaxed);
            let is_busy = had_request || self.open_requests.load(Ordering::Relaxed) > 0;
            quiet_checks = if is_busy { 0 } else { quiet_checks + 1 };
        }
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.0.open_requests.fetch_sub(1, Ordering::Relaxed);
    }
}
