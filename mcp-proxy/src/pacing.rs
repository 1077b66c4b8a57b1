//! Spaces out the listings of an upstream that keeps saying that its lists have changed.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const SHORTEST_GAP: Duration = Duration::from_millis(20);
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// For an upstream whose word has come to mean nothing.
const LONGEST_GAP_FOR_NO_NEWS: Duration = Duration::from_secs(5);
/// After this long with no word, the next is acted on at once.
const QUIET: Duration = Duration::from_secs(2);
/// The wait is this many times the work, so that no upstream takes more than a fifth of a core.
const REST_FOR_WORK: u32 = 4;

pub(crate) struct Pacing {
    gap: Duration,
    rest: Duration,
    listed: Instant,
}

impl Pacing {
    pub(crate) fn new() -> Pacing {
        Pacing { gap: Duration::ZERO, rest: Duration::ZERO, listed: Instant::now() }
    }

    /// Waits until the next listing may start.
    pub(crate) async fn wait(&mut self) {
        if self.listed.elapsed() > QUIET {
            self.gap = Duration::ZERO;
        }
        sleep_until(self.listed + self.gap.max(self.rest)).await;
    }

    /// A listing has ended, and serving it took `work`.
    pub(crate) fn note(&mut self, work: Duration, had_news: bool) {
        let longest = if had_news { LONGEST_GAP } else { LONGEST_GAP_FOR_NO_NEWS };
        self.gap = (self.gap * 2).clamp(SHORTEST_GAP, longest);
        self.rest = work * REST_FOR_WORK;
        self.listed = Instant::now();
    }
}
