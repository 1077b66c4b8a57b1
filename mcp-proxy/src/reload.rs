//! Applies changes to a gateway's files while it serves.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use mcpfn_core::catalog::Source;
use mcpfn_core::{Error, Result};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::gateway::Gateway;
use crate::linking;
use crate::origin::Origin;
use crate::route::Route;

/// A file is read once it has stayed the same for this long, since half of one may lack a restriction.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Connects to the upstreams, and follows the gateway's files until it closes.
pub fn start(gateway: &Arc<Gateway>) -> Result<()> {
    tokio::spawn(gateway.prepare(None));
    if !gateway.setup.files.is_empty() || gateway.lock.is_some() {
        let following = follow(Arc::downgrade(gateway), Hangups::listen()?);
        tokio::spawn(gateway.stop.clone().run_until_cancelled_owned(following));
    }
    Ok(())
}

/// What changes when a file does.
#[derive(PartialEq, Clone)]
struct Stamp(Option<(PathBuf, SystemTime, u64)>);

impl Stamp {
    fn of(path: &Path) -> Stamp {
        let read = || {
            let metadata = path.metadata().ok()?;
            Some((path.canonicalize().ok()?, metadata.modified().ok()?, metadata.len()))
        };
        Stamp(read())
    }
}

async fn follow(gateway: Weak<Gateway>, mut hangups: Hangups) -> Option<()> {
    // The files may have changed since the gateway was built, so they are read once more.
    let (mut applied, mut last_seen) = (None, None);
    loop {
        let is_asked = tokio::select! {
            () = hangups.next() => true,
            () = sleep(POLL_INTERVAL) => false,
        };
        let gateway = gateway.upgrade()?;
        let own = gateway.clone();
        let stamps = move || {
            Vec::from_iter(
                own.setup.files.iter().chain(&own.setup.lock).map(|path| Stamp::of(path)),
            )
        };
        let seen = Some(spawn_blocking(stamps).await.ok()?);
        if is_asked || (seen != applied && seen == last_seen) {
            if let Err(error) = reload(&gateway, is_asked).await {
                let error = error.to_string();
                tracing::error!(target: "mcpfn", ?error, "the gateway's file was not reloaded, and the old one stays in force");
            }
            applied.clone_from(&seen);
        }
        last_seen = seen;
    }
}

async fn reload(gateway: &Arc<Gateway>, is_asked: bool) -> Result<()> {
    let (own, mut served) = (gateway.clone(), gateway.served.clone().lock_owned().await);
    let apply = move || -> Result<_> {
        let server = own.pool.server().ok_or_else(|| Error::msg("The server is stopping."))?;
        let old = own.routes();
        if own.lock.as_ref().map(|lock| lock.read_again()).transpose()? == Some(true) {
            for route in old.iter() {
                route.origin.forget_faults();
                own.pool.connections_of(&route.origin).iter().for_each(|one| one.list_again());
            }
        }
        let (mut routes, mut started) = (Vec::new(), Vec::new());
        for origin in Origin::all(own.setup.upstreams()?, &own.lock) {
            let earlier = old.iter().find(|route| route.origin.label == origin.label);
            if let Some(same) = earlier.filter(|route| route.origin.is_like(&origin)) {
                routes.push(same.clone());
                continue;
            }
            let route = Route::new(
                origin,
                &own.pool,
                earlier.map(|route| route.parked.clone()).unwrap_or_default(),
            );
            earlier.inspect(|earlier| drop(earlier.successor.set(route.clone())));
            served.add(&route);
            started.push(route.clone());
            routes.push(route);
        }
        let ended = Vec::from_iter(
            old.iter().filter(|route| !routes.iter().any(|kept| Arc::ptr_eq(kept, route))),
        );
        for route in &ended {
            own.pool.retire(&route.origin, route.successor.get().map(|next| &*next.origin));
        }
        own.set_routes(routes);
        for route in &ended {
            served.remove(&server, route);
            route.retired.cancel();
        }
        let is_old = |name: &str| {
            ended
                .iter()
                .flat_map(|route| route.origin.linking_tools.iter().flatten())
                .any(|old| old == name)
        };
        if let Err(error) =
            server.replace(|item| is_old(item.name()), started.iter().flat_map(linking::tools))
        {
            tracing::error!(target: "mcpfn", ?error, "the tools for linking accounts cannot be served");
        }
        let label = |route: &Arc<Route>| route.origin.label.clone();
        Ok((
            Vec::from_iter(started.iter().map(label)),
            Vec::from_iter(ended.into_iter().map(label)),
        ))
    };
    let (started, ended) = spawn_blocking(apply).await??;
    tokio::spawn(gateway.stop.clone().run_until_cancelled_owned(gateway.prepare(None)));
    if is_asked || !started.is_empty() || !ended.is_empty() {
        // It is a warning so that it is seen wherever a failure would be.
        tracing::warn!(target: "mcpfn", ?started, ?ended, "the gateway's file was reloaded");
    }
    Ok(())
}

struct Hangups {
    #[cfg(unix)]
    signal: tokio::signal::unix::Signal,
}

impl Hangups {
    fn listen() -> std::io::Result<Hangups> {
        Ok(Hangups {
            #[cfg(unix)]
            signal: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        })
    }

    async fn next(&mut self) {
        #[cfg(unix)]
        if self.signal.recv().await.is_some() {
            return;
        }
        std::future::pending().await
    }
}
