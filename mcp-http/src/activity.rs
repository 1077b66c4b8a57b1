//! Notices when a connection has had nothing to do for a while, or its client has stopped reading.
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
pub(crate) struct Activity {
    open_requests: AtomicUsize,
    had_request: AtomicBool,
    /// The responses that can go on only when the client has read what they have written.
    waiting_for_reader: AtomicUsize,
    has_written: AtomicBool,
}

/// Why a connection should close.
pub(crate) enum Quiet {
    Idle,
    Stalled,
}

/// A request that is not yet answered in full. Its connection is in use until this is dropped.
pub(crate) struct OpenRequest {
    activity: Arc<Activity>,
    waits_for_reader: bool,
}

impl Activity {
    pub(crate) fn open_request(self: &Arc<Self>) -> OpenRequest {
        self.open_requests.fetch_add(1, Ordering::Relaxed);
        self.had_request.store(true, Ordering::Relaxed);
        OpenRequest { activity: self.clone(), waits_for_reader: false }
    }

    pub(crate) async fn quiet_for(&self, wait: Duration) -> Quiet {
        let mut idle_checks = 0;
        let mut stalled_checks = 0;
        while idle_checks < CHECKS {
            sleep(wait / CHECKS).await;
            let had_request = self.had_request.swap(false, Ordering::Relaxed);
            let has_written = self.has_written.swap(false, Ordering::Relaxed);
            let is_busy =
                had_request || has_written || self.open_requests.load(Ordering::Relaxed) > 0;
            let is_stalled = !has_written && self.waiting_for_reader.load(Ordering::Relaxed) > 0;
            idle_checks = if is_busy { 0 } else { idle_checks + 1 };
            stalled_checks = if is_stalled { stalled_checks + 1 } else { 0 };
            if stalled_checks == CHECKS {
                return Quiet::Stalled;
            }
        }
        Quiet::Idle
    }
}

impl OpenRequest {
    /// Says that the response was asked for more, and whether it gave any, which must now be read.
    pub(crate) fn set_waits_for_reader(&mut self, waits: bool) {
        let Activity { waiting_for_reader, has_written, .. } = &*self.activity;
        match (std::mem::replace(&mut self.waits_for_reader, waits), waits) {
            (false, false) => return,
            (false, true) => {
                waiting_for_reader.fetch_add(1, Ordering::Relaxed);
            }
            (true, false) => {
                waiting_for_reader.fetch_sub(1, Ordering::Relaxed);
            }
            (true, true) => {}
        }
        has_written.store(true, Ordering::Relaxed);
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.set_waits_for_reader(false);
        self.activity.open_requests.fetch_sub(1, Ordering::Relaxed);
    }
}
