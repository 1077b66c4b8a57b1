//! One client's subscription to an upstream's resource. If the upstream's entry changes, it moves to the
//! new connection.

use std::sync::{Arc, Mutex};

use mcpfn_core::catalog::Following;
use mcpfn_wire::error::RpcError;
use mcpfn_wire::shared::lock;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::pool::{Asker, InUse};
use crate::route::Route;
use crate::subscriptions::Follower;

type Notify = Arc<dyn Fn() + Send + Sync>;

pub(crate) struct Subscriber {
    state: Arc<Mutex<State>>,
    _moving: DropGuard,
}

struct State {
    held: Option<(Follower, InUse)>,
    notify: Option<Notify>,
}

impl Subscriber {
    /// Also gives a wait for the upstream to take it. One connection follows `most` URIs.
    pub(crate) fn start(
        mut route: Arc<Route>,
        asker: Asker,
        uri: String,
        most: usize,
    ) -> Result<(Subscriber, impl Future<Output = ()>), RpcError> {
        let (follower, connection) = follow(&route, &asker, &uri, most)?;
        let followed = connection.until_followed(&follower);
        let state =
            Arc::new(Mutex::new(State { held: Some((follower, connection)), notify: None }));
        let (stop, own) = (CancellationToken::new(), Arc::downgrade(&state));
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            loop {
                route.retired.cancelled().await;
                let next = route.successor.get().cloned();
                let allowed =
                    next.as_ref().filter(|next| next.origin.allows(asker.caller.as_ref()));
                let held = allowed.and_then(|next| follow(next, &asker, &uri, most).ok());
                let state = own.upgrade()?;
                let mut state = lock(&state);
                held.iter()
                    .zip(&state.notify)
                    .for_each(|((follower, _), notify)| follower.on_change(notify.clone()));
                state.held = held;
                let Some(next) = next else { return Some(()) };
                route = next;
            }
        }));
        Ok((Subscriber { state, _moving: stop.drop_guard() }, followed))
    }
}

fn follow(
    route: &Route,
    asker: &Asker,
    uri: &str,
    most: usize,
) -> Result<(Follower, InUse), RpcError> {
    let connection = route.pool.carrying(&route.origin, asker.clone())?;
    let follower = connection.follow(uri, most).ok_or_else(|| {
        RpcError::invalid_params(format!(
            "{most} resources of the upstream `{}` are subscribed to already (`Limits::max_subscriptions`).",
            route.origin.label
        ))
    })?;
    Ok((follower, connection))
}

impl Following for Subscriber {
    fn on_change(&self, notify: Notify) {
        let mut state = lock(&self.state);
        state.held.iter().for_each(|(follower, _)| follower.on_change(notify.clone()));
        state.notify = Some(notify);
    }
}
