//! All the upstreams of one server, as a source of its items.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use futures_util::future::join_all;
use mcpfn_core::catalog::{ItemDetails, Source, UpstreamItem, server_of};
use mcpfn_core::{Caller, Kind, Notifier, Result, Server};
use mcpfn_wire::shared::{BoxFuture, lock};

use crate::connection::Connection;
use crate::items::{self, Proxied, Shown};
use crate::names::{Given, Taken};
use crate::pool::Pool;
use crate::report::{Report, Reporter};
use crate::upstream::Upstream;
use crate::upstream_call::Parked;

/// What is served of one kind.
#[derive(Default)]
struct Served {
    /// Each item's origin and definitions.
    items: Vec<(String, BTreeMap<Option<String>, Shown>)>,
    /// For each upstream. One that is down keeps its names, so that none comes to mean another item.
    given: Vec<Given>,
}

/// The upstreams of a server, in the order in which they win a name that several want.
pub struct Gateway {
    pools: Vec<Arc<Pool>>,
    parked: Parked,
    server: OnceLock<Notifier>,
    served: Mutex<HashMap<Kind, Served>>,
    /// Nothing is named until every upstream has had time to come up, or the quickest would win.
    has_started: AtomicBool,
    this: Weak<Gateway>,
}

impl Gateway {
    /// Each upstream comes with its prefix.
    pub fn new(upstreams: Vec<(String, Upstream)>) -> Arc<Gateway> {
        Arc::new_cyclic(|gateway: &Weak<Gateway>| {
            let this = gateway.clone();
            let gateway = gateway.clone();
            let reporter: Reporter = Arc::new(move |report| {
                gateway.upgrade().iter().for_each(|gateway| gateway.take_in(&report))
            });
            let pool = |(index, (prefix, upstream)): (usize, (String, Upstream))| {
                let named = upstream
                    .label
                    .clone()
                    .or(Some(prefix.clone()))
                    .filter(|label| !label.is_empty());
                let label = named.unwrap_or_else(|| format!("upstream{}", index + 1));
                Arc::new(Pool::new(prefix, label, upstream, reporter.clone()))
            };
            Gateway {
                pools: upstreams.into_iter().enumerate().map(pool).collect(),
                parked: Parked::default(),
                server: OnceLock::new(),
                served: Mutex::default(),
                has_started: AtomicBool::new(false),
                this,
            }
        })
    }

    fn take_in(&self, report: &Report) {
        let Some(notifier) = self.server.get() else { return };
        match report {
            Report::Updated(uri) => notifier.resource_updated(uri),
            _ if !self.has_started.load(Ordering::SeqCst) => {}
            Report::Announced(kind) => notifier.list_changed(*kind),
            Report::ListsChanged => self.serve_all(&mut lock(&self.served)),
        }
    }

    fn finish_starting(&self) {
        let mut served = lock(&self.served);
        if !self.has_started.swap(true, Ordering::SeqCst) {
            self.serve_all(&mut served);
        }
    }

    fn serve_all(&self, served: &mut HashMap<Kind, Served>) {
        let Some(server) = self.server.get().and_then(server_of) else { return };
        // Resources come first, since a tool may name one as its page.
        let resources = served.entry(Kind::Resource).or_default();
        self.serve(&server, Kind::Resource, resources, &[]);
        let pages = resources.given.clone();
        for kind in [Kind::Tool, Kind::Prompt] {
            self.serve(&server, kind, served.entry(kind).or_default(), &pages);
        }
    }

    /// Puts the items of this kind in the server's catalog, if they have changed.
    fn serve(&self, server: &Server, kind: Kind, served: &mut Served, pages: &[Given]) {
        let all = self.named_items(server, kind, &mut served.given, pages);
        let summary =
            all.iter().map(|item| (item.origin().to_owned(), item.shown.clone())).collect();
        if served.items == summary {
            return;
        }
        let items = all.into_iter().map(Proxied::into_item);
        match server.replace(|item| item.kind() == kind && item.is_from_own_source(), items) {
            Ok(()) => served.items = summary,
            Err(error) => {
                tracing::error!(target: "mcpfn", ?error, "the upstreams' {kind}s could not be served")
            }
        }
    }

    fn named_items(
        &self,
        server: &Server,
        kind: Kind,
        given: &mut Vec<Given>,
        pages: &[Given],
    ) -> Vec<Proxied> {
        let mut own = server.items();
        own.retain(|item| item.kind() == kind && !item.is_from_own_source());
        let mut taken = Taken::default();
        for item in &own {
            taken.take(kind, item.key());
        }
        given.resize(self.pools.len(), Given::new());
        for names in given.iter_mut() {
            names.retain(|_, ours| taken.take(kind, ours));
        }
        let mut all = Vec::new();
        let no_pages = Given::new();
        for (index, (pool, before)) in self.pools.iter().zip(given).enumerate() {
            let pages = pages.get(index).unwrap_or(&no_pages);
            let mut now = Given::new();
            all.extend(items::of_pool(pool, &self.parked, kind, pages, |theirs| {
                let ours = before.remove(theirs).unwrap_or_else(|| match kind {
                    Kind::Resource => {
                        let is_served_here = own.iter().any(|item| item.template_matches(theirs));
                        taken.uri(&pool.label, theirs, is_served_here)
                    }
                    _ => taken.name(kind, &pool.prefix, theirs),
                });
                now.insert(theirs.to_owned(), ours.clone());
                ours
            }));
            if !now.is_empty() {
                *before = now;
            }
        }
        all
    }

    fn connections(&self, caller: Option<&Caller>) -> Vec<Arc<Connection>> {
        self.pools.iter().filter_map(|pool| pool.listing_for(caller)?.ok()).collect()
    }
}

impl Source for Gateway {
    fn attach(&self, server: Notifier) {
        self.server.get_or_init(|| server);
    }

    fn varies_by_caller(&self) -> bool {
        self.pools.iter().any(|pool| pool.upstream.is_per_caller)
    }

    fn prepare(&self, caller: Option<&Caller>) -> BoxFuture<()> {
        let connections = self.connections(caller);
        let this = self.this.clone();
        Box::pin(async move {
            join_all(connections.iter().map(|connection| connection.settled())).await;
            this.upgrade().iter().for_each(|gateway| gateway.finish_starting());
        })
    }

    fn load(&self, caller: Option<&Caller>) -> BoxFuture<Result<()>> {
        let connections = self.connections(caller);
        let this = self.this.clone();
        Box::pin(async move {
            let attempts = connections.iter().map(|connection| connection.first_attempt());
            let outcomes = join_all(attempts).await;
            this.upgrade().iter().for_each(|gateway| gateway.finish_starting());
            outcomes.into_iter().collect()
        })
    }

    fn close(&self) -> BoxFuture<()> {
        let connections: Vec<_> = self.pools.iter().flat_map(|pool| pool.take_all()).collect();
        Box::pin(async move {
            join_all(connections.iter().map(|connection| connection.close())).await;
        })
    }
}
