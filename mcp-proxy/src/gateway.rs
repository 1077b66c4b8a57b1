//! All the upstreams of one server, as a source of its items.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use futures_util::future::join_all;
use mcpfn_core::catalog::{Source, Unlisted};
use mcpfn_core::login::Linkable;
use mcpfn_core::{Caller, Item, ItemInfo, Kind, Notifier, Result};
use mcpfn_wire::json::{excerpt, shorten};
use mcpfn_wire::shared::{BoxFuture, lock};

use crate::links::subject_of;
use crate::origin::Origin;
use crate::pool::{InUse, Pool};
use crate::report::{Report, Reporter};
use crate::route::Route;
use crate::served::Served;
use crate::status::Status;
use crate::upstream::Upstream;
use crate::upstream_call::Parked;
use crate::{items, linking};

/// The characters of one upstream's instructions, which every conversation pays for.
const LONGEST_INSTRUCTIONS: usize = 16_000;

/// The upstreams of a server.
pub struct Gateway {
    pub(crate) routes: Vec<Arc<Route>>,
    pool: Arc<Pool>,
    pub(crate) served: Arc<tokio::sync::Mutex<Served>>,
    /// For each upstream, its tools' and prompts' names by their other names. Requests read these,
    /// and must not wait for `served`.
    aliases: Vec<Mutex<HashMap<(Kind, String), String>>>,
}

impl Gateway {
    /// Each upstream comes with its prefix. `has_neighbours` says that the server has other items too.
    pub fn new(upstreams: Vec<(String, Upstream)>, has_neighbours: bool) -> Arc<Gateway> {
        let origins =
            Vec::from_iter(Origin::all(upstreams, has_neighbours).into_iter().map(Arc::new));
        Arc::new_cyclic(|gateway: &Weak<Gateway>| {
            let gateway = gateway.clone();
            let reporter: Reporter =
                Arc::new(move |report| Box::pin(take_in(gateway.clone(), report)));
            let pool = Arc::new(Pool::new(&origins, &reporter));
            let route = |origin| {
                Arc::new(Route {
                    origin,
                    pool: pool.clone(),
                    parked: Parked::default(),
                    tools: Mutex::default(),
                })
            };
            let routes: Vec<_> = origins.into_iter().map(route).collect();
            Gateway {
                served: Arc::new(Served::new(routes.clone()).into()),
                aliases: routes.iter().map(|_| Mutex::default()).collect(),
                routes,
                pool,
            }
        })
    }

    /// The tools with which users link their accounts.
    pub fn own_tools(&self) -> Vec<Item> {
        self.routes.iter().flat_map(linking::tools).collect()
    }

    /// False for one of those that `caller` has no use for.
    pub fn shows(&self, info: &ItemInfo, caller: Option<&Caller>) -> bool {
        info.kind() != Kind::Tool
            || self
                .pool
                .origins()
                .find_map(|origin| linking::shows(origin, info.name(), caller))
                .unwrap_or(true)
    }

    /// The connections that give this caller's lists.
    pub(crate) fn connections(&self, caller: Option<&Caller>) -> Vec<(&Origin, InUse)> {
        let origins = self.routes.iter().map(|route| &*route.origin);
        origins
            .filter_map(|origin| Some((origin, self.pool.listing_for(origin, caller)?)))
            .collect()
    }

    /// The upstreams that this caller may use, and that are not up.
    fn absent(&self, caller: Option<&Caller>) -> Vec<(&Origin, Status)> {
        let all = self.connections(caller).into_iter().map(|(origin, one)| (origin, one.status()));
        all.filter(|(origin, status)| origin.allows(caller) && status.client().is_none()).collect()
    }

    fn unlisted_resource(&self, uri: &str, caller: Option<&Caller>) -> Option<Unlisted> {
        let link = (subject_of(caller).to_owned(), uri.to_owned());
        for route in &self.routes {
            if let Some(theirs) = lock(&route.origin.links).get(&link).cloned() {
                return Some(Unlisted::Item(Box::new(items::linked(route, uri, theirs))));
            }
        }
        let absent = self.absent(caller);
        let mut origins = self.pool.origins();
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
        for (origin, aliases) in self.pool.origins().zip(&self.aliases) {
            if let Some(key) = lock(aliases).get(&alias).cloned() {
                return Some(Unlisted::Alias { key, origin: origin.label.clone() });
            }
        }
        let reach = |origin: &Origin| origin.naming.reach(kind, name);
        let longest = self.pool.origins().filter_map(reach).max()?;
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
        if let Some(why) = self.pool.origins().find_map(awaits_link) {
            return Some(Unlisted::Unavailable(why));
        }
        let (origin, status) =
            self.absent(caller).into_iter().find(|(one, _)| reach(one) == Some(longest))?;
        let is_absent = is_absent(origin, &status);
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
    let updating = tokio::task::spawn_blocking(move || {
        for index in served.update(&server, index) {
            let aliases = served.names_of(index).flat_map(|(kind, _, name)| {
                name.aliases.iter().map(move |alias| ((kind, alias.clone()), name.key.clone()))
            });
            let aliases = aliases.collect();
            *lock(&gateway.aliases[index]) = aliases;
        }
    });
    let _ = updating.await;
}

impl Source for Gateway {
    fn attach(&self, server: Notifier) {
        self.pool.attach(server);
    }

    fn varies_by_caller(&self) -> bool {
        self.pool.origins().any(|origin| origin.upstream.is_per_caller)
    }

    fn prepare(&self, caller: Option<&Caller>) -> BoxFuture<()> {
        let (routes, caller) = (self.routes.clone(), caller.cloned());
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
        let section = |(origin, connection): (&Origin, InUse)| {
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
        let origin = self
            .pool
            .origins()
            .find(|origin| origin.label == name && origin.linking_tools.is_some())?;
        Some(Arc::new(origin.accounts.clone()?))
    }

    fn session_ended(&self, id: &str) {
        self.pool.end_session(id);
    }

    fn close(&self) -> BoxFuture<()> {
        let connections = self.pool.take_all();
        Box::pin(async move {
            join_all(connections.iter().map(|connection| connection.close())).await;
        })
    }
}
