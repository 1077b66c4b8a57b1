//! The middleware that is built in.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::error::Error;
use crate::base::lock;
use crate::model::middleware::Middleware;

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

/// Allows each caller a burst of `calls`, which refills evenly over `period`.
pub fn rate_limit(calls: u32, period: Duration) -> Middleware {
    let allowances = Mutex::new(Allowances {
        calls,
        period,
        start: Instant::now(),
        full_at: HashMap::new(),
        sweep_above: MIN_CALLERS_TO_SWEEP,
    });
    Arc::new(move |call| {
        let outcome = lock(&allowances).spend(call.ctx().request().subject());
        let Err(wait) = outcome else { return Box::pin(call.run()) };
        let seconds = wait.as_secs() + 1;
        let period = humantime::format_duration(period);
        let why = format!(
            "Over the limit of {calls} calls in {period} (`rate_limit`). Try again in {seconds}s."
        );
        Box::pin(std::future::ready(Err(Error::msg(why))))
    })
}

/// Replaces a result of more than `bytes` with an error.
pub fn max_result_size(bytes: usize) -> Middleware {
    Arc::new(move |call| {
        Box::pin(async move {
            let output = call.run().await?;
            match output.size() {
                size if size <= bytes => Ok(output),
                size => Err(Error::msg(format!(
                    "The result is {size} bytes, over the limit of {bytes} (`max_result_size`). Ask for less."
                ))),
            }
        })
    })
}
