//! Keeps an error that clients can bring about at will from filling the log.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::shared::lock;

const INTERVAL: Duration = Duration::from_secs(10);

/// Lets one in ten seconds through. Each place that logs has its own, as a `static`.
#[derive(Default)]
pub struct Throttle(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    logged_at: Option<Instant>,
    count: u64,
}

impl Throttle {
    /// One that has seen nothing.
    pub const fn new() -> Throttle {
        Throttle(Mutex::new(Recent { logged_at: None, count: 0 }))
    }

    /// If it is time to log, how often it has happened since the last line, this time included.
    pub fn pass(&self) -> Option<u64> {
        self.pass_at(Instant::now())
    }

    fn pass_at(&self, now: Instant) -> Option<u64> {
        let mut recent = lock(&self.0);
        recent.count += 1;
        if recent.logged_at.is_some_and(|last| now.duration_since(last) < INTERVAL) {
            return None;
        }
        recent.logged_at = Some(now);
        Some(std::mem::take(&mut recent.count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_out_is_counted_in_the_next_line() {
        let throttle = Throttle::new();
        let start = Instant::now();
        let passed = [0, 1, 9, 10, 11].map(|s| throttle.pass_at(start + Duration::from_secs(s)));
        assert_eq!(passed, [Some(1), None, None, Some(3), None]);
    }
}
