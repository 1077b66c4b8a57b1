//! How often each caller may do something.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::error::{Error, Result};
use super::lock;

/// Allows each caller a burst, which refills evenly.
pub struct RateLimit {
    allowances: Mutex<Allowances>,
    setting: &'static str,
}

impl RateLimit {
    /// A refusal names `setting`.
    pub fn new(calls: u32, period: Duration, setting: &'static str) -> RateLimit {
        let allowances = Allowances {
            calls,
            period,
            start: Instant::now(),
            full_at: HashMap::new(),
            sweep_above: MIN_CALLERS_TO_SWEEP,
        };
        RateLimit { allowances: Mutex::new(allowances), setting }
    }

    pub(crate) fn spend(&self, subject: &str) -> Result<()> {
        let spent = lock(&self.allowances).spend(subject);
        spent.map_err(|wait| self.refusal(wait))
    }

    pub(crate) fn refusal(&self, wait: Duration) -> Error {
        let allowances = lock(&self.allowances);
        Error::msg(format!(
            "Over the limit of {} calls in {} (`{}`). Try again in {}s.",
            allowances.calls,
            humantime::format_duration(allowances.period),
            self.setting,
            wait.as_secs() + 1
        ))
    }
}

/// Callers whose allowance is full are forgotten, but only once there are this many.
const MIN_CALLERS_TO_SWEEP: usize = 1024;

/// Each caller's allowance, kept as the time at which it will be full again.
struct Allowances {
    calls: u32,
    period: Duration,
    start: Instant,
    /// By subject, and counted from `start`.
    full_at: HashMap<String, Duration>,
    sweep_above: usize,
}

impl Allowances {
    /// Spends one call, or says how long the caller must wait for one.
    fn spend(&mut self, subject: &str) -> Result<(), Duration> {
        let now = self.start.elapsed();
        if self.full_at.len() > self.sweep_above {
            self.full_at.retain(|_, full_at| *full_at > now);
            self.sweep_above = MIN_CALLERS_TO_SWEEP.max(self.full_at.len() * 2);
        }
        let full_at = self.full_at.entry(subject.to_owned()).or_default();
        let cost = self.period / self.calls.max(1);
        let spent = full_at.saturating_sub(now).saturating_add(cost);
        if spent > self.period || self.calls == 0 {
            return Err(spent.saturating_sub(self.period));
        }
        *full_at = now.saturating_add(spent);
        Ok(())
    }
}
