//! All the upstreams of one server, as a source of its items.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

use futures_util::future::join_all;
use mcpfn_core::catalog::{Health, ItemDetails, Source, TransformDetails, Unlisted, UpstreamState};
use mcpfn_core::login::Linkable;
use mcpfn_core::{Caller, Item, ItemInfo, Kind, Notifier, Result};
use mcpfn_wire::json::{excerpt, shorten};
use mcpfn_wire::shared::{BoxFuture, lock};
use tokio_util::sync::CancellationToken;

use crate::connection::{Connection, Owner};
use crate::links::subject_of;
use crate::lock_file::LockFile;
use crate::origin::Origin;
use crate::pool::{InUse, Pool};
use crate::report::Report;
use crate::route::Route;
use crate::served::Served;
use crate::setup::Setup;
use crate::status::Status;
use crate::upstream::Upstream;
use crate::upstream_call::Parked;
use crate::{items, linking};

/// The characters of one upstream's instructions, which every conversation pays for.
const LONGEST_INSTRUCTIONS: usize = 16_000;

/// The upstreams of a server.
pub struct Gateway {
    pub(crate) setup: Setup,
    pub(crate) lock: Option<Arc<LockFile>>,
    /// It is replaced as a whole.
    pub(crate) routes: Mutex<Arc<[Arc<Route>]>>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) served: Arc<tokio::sync::Mutex<Served>>,
    pub(crate) stop: CancellationToken,
}

impl Gateway {
    /// It fails with every fault of its upstreams and files.
    pub fn new(setup: Setup) -> Result<Arc<Gateway>> {
        let lock = setup.lock.as_deref().map(|path| LockFile::open(path, false)).transpose()?;
        Gateway::with_lock(setup, lock)
    }

    pub(crate) fn with_lock(setup: Setup, lock: Option<LockFile>) -> Result<Arc<Gateway>> {
        let lock = lock.map(Arc::new);
        let origins = Origin::all(setup.upstreams()?, &lock);
        Ok(Arc::new_cyclic(|gateway: &Weak<Gateway>| {
            let gateway = gateway.clone();
            let pool = Arc::new(Pool::new(Arc::new(move |report| {
                Box::pin(take_in(gateway.clone(), report))
            })));
            let routes = Vec::from_iter(
                origins.into_iter().map(|origin| Route::new(origin, &pool, Parked::default())),
            );
            let mut served = Served::default();
            routes.iter().for_each(|route| served.add(route));
            let (served, stop) = (Arc::new(served.into()), CancellationToken::new());
            let gateway = Gateway { setup, lock, routes: Mutex::default(), pool, served, stop };
            gateway.set_routes(routes);
            gateway
        }))
    }

    pub(crate) fn routes(&self) -> Arc<[Arc<Route>]> {
        lock(&self.routes).clone()
    }

    pub(crate) fn set_routes(&self, routes: Vec<Arc<Route>>) {
        let has_neighbours = self.setup.has_neighbours || routes.len() > 1;
        routes.iter().for_each(|route| route.origin.has_neighbours.store(has_neighbours, Relaxed));
        *lock(&self.routes) = routes.into();
    }

    /// The tools with which users link their accounts.
    pub fn own_tools(&self) -> Vec<Item> {
        self.routes().iter().flat_map(linking::tools).collect()
    }

    /// Whether it has any of those, or may come to.
    pub fn may_link_accounts(&self) -> bool {
        !self.setup.files.is_empty()
            || self.routes().iter().any(|route| route.origin.linking_tools.is_some())
    }

    /// False for one of those that `caller` has no use for.
    pub fn shows(&self, info: &ItemInfo, caller: Option<&Caller>) -> bool {
        let shows = |route: &Arc<Route>| linking::shows(&route.origin, info.name(), caller);
        info.kind() != Kind::Tool
            || info.is_from_own_source()
            || self.routes().iter().find_map(shows).unwrap_or(true)
    }

    /// The connections that give this caller's lists.
    pub(crate) fn connections(&self, caller: Option<&Caller>) -> Vec<(Arc<Origin>, InUse)> {
        let listing = |route: &Arc<Route>| {
            Some((route.origin.clone(), self.pool.listing_for(&route.origin, caller)?))
        };
        self.routes().iter().filter_map(listing).collect()
    }

    /// The upstreams that this caller may use, and that are not up.
    fn absent(&self, caller: Option<&Caller>) -> Vec<(Arc<Origin>, Status)> {
        let all = self.connections(caller).into_iter().map(|(origin, one)| (origin, one.status()));
        all.filter(|(origin, status)| origin.allows(caller) && status.client().is_none()).collect()
    }

    fn health_of(&self, route: &Route) -> Health {
        let (origin, connections) = (&route.origin, self.pool.connections_of(&route.origin));
        let state_of = |one: &Arc<Connection>| match one.status() {
            status if status.client().is_some() => UpstreamState::Up,
            Status::Connecting => UpstreamState::Starting,
            _ => UpstreamState::Down,
        };
        let common = connections.iter().find(|one| one.owner == Owner::Everybody).map(state_of);
        let best = [UpstreamState::Up, UpstreamState::Down, UpstreamState::Starting]
            .into_iter()
            .find(|state| connections.iter().any(|one| state_of(one) == *state));
        Health {
            name: origin.label.clone(),
            state: common.or(best).unwrap_or(UpstreamState::Idle),
            tools: route.tools_served.load(Relaxed),
            connections: connections.len(),
            last_error: lock(&origin.last_error).clone(),
            faults: origin.faults(),
        }
    }

    fn unlisted_resource(&self, uri: &str, caller: Option<&Caller>) -> Option<Unlisted> {
        let link = (subject_of(caller).to_owned(), uri.to_owned());
        let routes = self.routes();
        for route in routes.iter() {
            if let Some(theirs) = lock(&route.origin.links).get(&link).cloned() {
                return Some(Unlisted::Item(Box::new(items::linked(route, uri, theirs))));
            }
        }
        let absent = self.absent(caller);
        let mut origins = routes.iter().map(|route| &route.origin);
        if let Some((origin, key)) =
            origins.find_map(|one| Some((one, one.naming.unqualified_uri(uri)?)))
        {
            return Some(match absent.iter().find(|(other, _)| other.index == origin.index) {
                Some((_, status)) => {
                    Unlisted::Unavailable(format!("{}.", is_absent(origin, status)))
                }
                None => Unlisted::Alias { key, origin: origin.label.clone() },
            });
        }
        let (origin, status) =
            absent.iter().find(|(_, status)| matches!(status, Status::Connecting))?;
        Some(Unlisted::Unavailable(format!(
            "Resource not found: `{}`. {}, and until it is known which URIs it has, the others' start with their names. List them again.",
            excerpt(uri),
            is_absent(origin, status)
        )))
    }

    fn unlisted_name(&self, kind: Kind, name: &str, caller: Option<&Caller>) -> Option<Unlisted> {
        let alias = (kind, name.to_owned());
        let routes = self.routes();
        let origins = || routes.iter().map(|route| &*route.origin);
        for route in routes.iter() {
            if let Some(key) = lock(&route.aliases).get(&alias).cloned() {
                return Some(Unlisted::Alias { key, origin: route.origin.label.clone() });
            }
        }
        let reach = |origin: &Origin| origin.naming.reach(kind, name);
        let longest = origins().filter_map(reach).max()?;
        let awaits_link = |origin: &Origin| {
            let [link, _] = origin
                .linking_tools
                .clone()
                .filter(|_| longest > 0 && reach(origin) == Some(longest))?;
            let is_unlinked = origin.accounts.as_ref()?.is_linked(caller?) == Some(false);
            (is_unlinked && origin.allows(caller)).then(|| {
                format!("The user has not logged in to `{}`. Call `{link}` first.", origin.label)
            })
        };
        if let Some(why) = origins().find_map(awaits_link) {
            return Some(Unlisted::Unavailable(why));
        }
        let (origin, status) =
            self.absent(caller).into_iter().find(|(one, _)| reach(one) == Some(longest))?;
        let is_absent = is_absent(&origin, &status);
        Some(Unlisted::Unavailable(match longest {
            0 => format!("Unknown {kind}: `{}`. {is_absent}, and may have it.", excerpt(name)),
            _ => format!("{is_absent}. Try again later."),
        }))
    }
}

fn is_absent(origin: &Origin, status: &Status) -> String {
    let how = if matches!(status, Status::Connecting) { "still starting" } else { "down" };
    format!("The upstream `{}` is {how}", origin.label)
}

async fn take_in(gateway: Weak<Gateway>, report: Report) {
    let Some(gateway) = gateway.upgrade() else { return };
    let Some(server) = gateway.pool.server() else { return };
    let index = match report {
        Report::Announced(kind) => return server.notifier().list_changed(kind),
        Report::Listed(index) => index,
    };
    let mut served = gateway.served.clone().lock_owned().await;
    // Calls are served on this thread, and an upstream may have thousands of items.
    let _ = tokio::task::spawn_blocking(move || served.update(&server, index)).await;
}

impl Source for Gateway {
    fn attach(&self, server: Notifier) {
        self.pool.attach(server);
    }

    fn varies_by_caller(&self) -> bool {
        let varies = |upstream: &Upstream| {
            upstream.is_per_caller
                || !upstream.allowed.is_empty()
                || upstream.overrides.iter().any(|one| one.transform.has_rules())
        };
        // A file may gain a rule at any time.
        !self.setup.files.is_empty()
            || self.routes().iter().any(|route| varies(&route.origin.upstream))
    }

    fn prepare(&self, caller: Option<&Caller>) -> BoxFuture<()> {
        let (routes, caller) = (self.routes(), caller.cloned());
        Box::pin(async move {
            let settle = async |route: &Arc<Route>| {
                // While the store is down, what was last known stands.
                let _ = linking::is_ready(route, caller.as_ref()).await;
                route.pool.listing_for(&route.origin, caller.as_ref())?.settled().await;
                Some(())
            };
            join_all(routes.iter().map(settle)).await;
        })
    }

    fn load(&self, caller: Option<&Caller>) -> BoxFuture<Result<()>> {
        let connections = Vec::from_iter(self.connections(caller).into_iter().map(|(_, one)| one));
        Box::pin(async move {
            join_all(connections.iter().map(|connection| connection.first_attempt()))
                .await
                .into_iter()
                .collect()
        })
    }

    fn unlisted(&self, kind: Kind, key: &str, caller: Option<&Caller>) -> Option<Unlisted> {
        match kind {
            Kind::Resource => self.unlisted_resource(key, caller),
            _ => self.unlisted_name(kind, key, caller),
        }
    }

    fn instructions(&self, caller: Option<&Caller>) -> Vec<String> {
        let section = |(origin, connection): (Arc<Origin>, InUse)| {
            let text = connection.listing().instructions.filter(|_| origin.allows(caller))?;
            let text =
                Some(shorten(text.trim(), LONGEST_INSTRUCTIONS)).filter(|text| !text.is_empty())?;
            let names = match origin.naming.prefix(Kind::Tool) {
                prefix if prefix.is_empty() => String::new(),
                prefix => format!("Here its tools' names start with `{prefix}`.\n\n"),
            };
            Some(format!("## {}\n\n{names}{text}", origin.label))
        };
        self.connections(caller).into_iter().filter_map(section).collect()
    }

    fn linkable(&self, name: &str) -> Option<Arc<dyn Linkable>> {
        let routes = self.routes();
        let mut origins = routes.iter().map(|route| &route.origin);
        let origin =
            origins.find(|origin| origin.label == name && origin.linking_tools.is_some())?;
        Some(Arc::new(origin.accounts.clone()?))
    }

    fn health(&self) -> Vec<Health> {
        self.routes().iter().map(|route| self.health_of(route)).collect()
    }

    fn session_ended(&self, id: &str) {
        self.pool.end_session(id);
    }

    fn close(&self) -> BoxFuture<()> {
        self.stop.cancel();
        let connections = self.pool.take_all();
        Box::pin(async move {
            join_all(connections.iter().map(|connection| connection.close())).await;
        })
    }
}
