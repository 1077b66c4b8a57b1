//! Code that runs around every call, read and get.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::BoxFuture;
use super::arguments::invalid;
use crate::wire::envelope::Field;
use crate::{Caller, Ctx, Error, ItemInfo, Output, Result, Server, lock};

/// A middleware function, boxed.
pub type Middleware = Arc<dyn Fn(Call) -> BoxFuture<Result<Output>> + Send + Sync>;

/// A call, read or get on its way to its function. Middleware looks at it, and then either
/// [runs](Call::run) it or returns something else.
pub struct Call {
    ctx: Ctx,
    server: Server,
    item: Arc<ItemInfo>,
    next: usize,
}

impl Call {
    /// Passes through the middleware of `server`, then of each server that `item` is mounted from.
    pub(crate) fn enter(
        ctx: Ctx,
        server: &Server,
        item: &Arc<ItemInfo>,
        next: usize,
    ) -> BoxFuture<Result<Output>> {
        match (server.0.middleware.get(next), &item.mounted_from) {
            (Some(middleware), _) => {
                middleware(Call { ctx, server: server.clone(), item: item.clone(), next: next + 1 })
            }
            (None, Some((server, item))) => Call::enter(ctx, server, item, 0),
            (None, None) => (item.prepared.item.handler)(ctx),
        }
    }

    /// Goes on to the next middleware, and in the end to the function.
    pub fn run(self) -> impl Future<Output = Result<Output>> + Send + use<> {
        Call::enter(self.ctx, &self.server, &self.item, self.next)
    }

    /// The tool, resource or prompt.
    pub fn item(&self) -> &ItemInfo {
        &self.item
    }

    /// The URI that is being read, for a resource.
    pub fn uri(&self) -> Option<String> {
        self.item.uri().and(self.ctx.0.message.text(Field::Uri)).map(String::from)
    }

    /// The arguments or URI variables, repaired as the function will get them, without defaults.
    pub fn arguments(&self) -> Result<Value> {
        let input = self.item.prepared.input();
        match input.compiled.conform(self.ctx.0.arguments(), input.rules) {
            (repaired, faults) if faults.count == 0 => Ok(serde_json::from_str(&repaired)?),
            (_, faults) => Err(invalid(&faults)),
        }
    }

    /// Who is calling, if that is known.
    pub fn caller(&self) -> Option<&Caller> {
        self.ctx.caller()
    }

    /// The call's context.
    pub fn ctx(&self) -> &Ctx {
        &self.ctx
    }
}

/// Allows each caller a burst of `calls`, which refills evenly over `period`.
pub fn rate_limit(calls: u32, period: Duration) -> Middleware {
    struct Debts {
        /// When each caller's allowance will be full again, counted from `start`.
        full_at: HashMap<String, Duration>,
        sweep_above: usize,
    }
    let (start, cost) = (Instant::now(), period / calls.max(1));
    let debts = Mutex::new(Debts { full_at: HashMap::new(), sweep_above: 1024 });
    Arc::new(move |call| {
        let now = start.elapsed();
        let mut debts = lock(&debts);
        if debts.full_at.len() > debts.sweep_above {
            debts.full_at.retain(|_, full_at| *full_at > now);
            debts.sweep_above = 1024.max(debts.full_at.len() * 2);
        }
        let full_at = debts.full_at.entry(call.ctx.0.link.subject().to_owned()).or_default();
        let debt = full_at.saturating_sub(now).saturating_add(cost);
        if debt > period || calls == 0 {
            let (wait, period) =
                (debt.saturating_sub(period).as_secs() + 1, humantime::format_duration(period));
            let why = format!(
                "Over the limit of {calls} calls in {period} (`rate_limit`). Try again in {wait}s."
            );
            return Box::pin(std::future::ready(Err(Error::msg(why))));
        }
        *full_at = now.saturating_add(debt);
        drop(debts);
        Box::pin(call.run())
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
