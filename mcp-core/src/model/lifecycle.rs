//! What runs before a server serves, and after it has stopped. Each hook runs once.

use std::sync::Mutex;

use mcpfn_wire::shared::boxed;
use tokio::time::{Instant, timeout_at};

use super::server::{Runtime, Server};
use crate::base::error::{Error, Result};
use crate::base::{BoxFuture, lock};

/// An `on_start` or `on_stop` function, boxed.
pub(crate) type Hook = Box<dyn FnOnce(Server) -> BoxFuture<Result<()>> + Send>;

/// The hooks that the builder has collected.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Hooks {
    pub on_start: Vec<Hook>,
    pub on_stop: Vec<Hook>,
}

pub(crate) struct Lifecycle {
    on_start: Mutex<Vec<Hook>>,
    /// It is locked while they run, so that a second `shutdown` waits for the first.
    on_stop: tokio::sync::Mutex<Vec<Hook>>,
    /// Counting those of the mounted servers.
    pub has_stop_hooks: bool,
    /// They start before this server, and stop after it.
    mounted: Vec<Server>,
}

impl Lifecycle {
    pub(crate) fn new(hooks: Hooks, mounted: Vec<Server>) -> Lifecycle {
        Lifecycle {
            has_stop_hooks: !hooks.on_stop.is_empty()
                || mounted.iter().any(Runtime::has_stop_hooks),
            on_start: Mutex::new(hooks.on_start),
            on_stop: tokio::sync::Mutex::new(hooks.on_stop),
            mounted,
        }
    }
}

pub(crate) fn start(server: Server) -> BoxFuture<Result<()>> {
    Box::pin(async move {
        let lifecycle = server.lifecycle();
        for child in &lifecycle.mounted {
            start(child.clone()).await?;
        }
        for slot in &server.settings().states {
            slot.fill().await?;
        }
        let hooks = std::mem::take(&mut *lock(&lifecycle.on_start));
        for hook in hooks {
            hook(server.clone()).await?;
        }
        Ok(())
    })
}

/// Runs each `on_stop` hook, even after one has failed. Returns the first failure, and logs the
/// rest.
///
/// The hooks share a `shutdown_timeout` of their own, so that a call which is stuck cannot cost them
/// their time.
pub(crate) async fn stop(server: &Server) -> Result<()> {
    let deadline = Instant::now() + server.limits().shutdown_timeout;
    // In a task, they go on even if this future is dropped.
    let mut failures = tokio::spawn(run_stop_hooks(server.clone(), deadline)).await?.into_iter();
    let first = failures.next();
    for error in failures {
        tracing::error!(target: "mcpfn", ?error, "an `on_stop` hook failed");
    }
    first.map_or(Ok(()), Err)
}

fn run_stop_hooks(server: Server, deadline: Instant) -> BoxFuture<Vec<Error>> {
    Box::pin(async move {
        let lifecycle = server.lifecycle();
        let mut hooks = lifecycle.on_stop.lock().await;
        let mut failures = Vec::new();
        for hook in hooks.drain(..) {
            failures.extend(run_stop_hook(hook, server.clone(), deadline).await.err());
        }
        for child in &lifecycle.mounted {
            failures.extend(run_stop_hooks(child.clone(), deadline).await);
        }
        failures
    })
}

async fn run_stop_hook(hook: Hook, server: Server, deadline: Instant) -> Result<()> {
    // In a task, its panic does not reach the hooks after it.
    let mut running = tokio::spawn(boxed(async { hook(server).await }));
    match timeout_at(deadline, &mut running).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_)) => Err(Error::msg("an `on_stop` hook panicked")),
        Err(_) => {
            running.abort();
            Err(Error::msg("an `on_stop` hook did not finish in time (`Limits::shutdown_timeout`)"))
        }
    }
}
