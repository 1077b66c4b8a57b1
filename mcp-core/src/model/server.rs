//! A built server, and the changes that can be made to it while it runs.

use std::any::type_name;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use mcpfn_store::memory::Memory;
use mcpfn_wire::kind::Kind;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::admission::Admission;
use super::capabilities::Capabilities;
use super::catalog::Catalog;
use super::changes::Change;
use super::drain::{Drain, Draining};
use super::events::Events;
use super::item::Item;
use super::item_info::{ItemDetails, ItemInfo};
use super::lifecycle::{self, Lifecycle};
use super::login::LoginService;
use super::resolve;
use super::settings::Settings;
use super::source::Source;
use super::state::{State, StateType};
use crate::base::budget::Budget;
use crate::base::caller::Caller;
use crate::base::error::{BuildError, Error, Result};
use crate::base::limits::Limits;
use crate::base::lock;
use crate::base::pool::Holder;
use crate::session::bus::{Bus, Replicas};
use crate::session::registry::Sessions;
use crate::store::Store;
use crate::store::seal::Keys;

/// A server that is built and ready to serve. It is cheap to clone, and all clones are the same
/// server.
///
/// `Builder::build` makes one. Pass it to `mcpfn::stdio::serve`, to `mcpfn::http::serve`, or to the
/// test client.
///
/// ```
/// use mcpfn::Server;
/// use mcpfn::prelude::*;
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// # fn main() -> Result<()> {
/// let server: Server = server!(add).name("calculator").build()?;
/// assert_eq!(server.name(), "calculator");
/// assert_eq!(server.items()[0].name(), "add");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Server(Arc<Inner>);

pub(super) struct Inner {
    settings: Settings,
    /// Its name and version as JSON, which every stateless result carries.
    identity: String,
    catalog: RwLock<Catalog>,
    capabilities: Capabilities,
    parents: Mutex<Vec<Parent>>,
    admission: Admission,
    events: Events,
    lifecycle: Lifecycle,
    drain: Drain,
    stopping: CancellationToken,
    keys: Keys,
    store: Store,
    bus: Arc<Bus>,
    sessions: Sessions,
    login: std::sync::OnceLock<Arc<dyn LoginService>>,
    #[cfg(feature = "otel")]
    durations: std::sync::OnceLock<opentelemetry::metrics::Histogram<f64>>,
}

/// A server that mounts this one.
struct Parent {
    server: Weak<Inner>,
    prefix: String,
}

impl Server {
    /// The name that clients are told.
    pub fn name(&self) -> &str {
        self.settings().name()
    }

    /// The version that clients are told.
    pub fn version(&self) -> &str {
        self.settings().info["version"].as_str().unwrap_or_default()
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.settings().limits
    }

    /// Returns the value of this type that was passed to `Builder::state`, or made by
    /// `Builder::state_with`. It fails if there is none, or if it has not been made yet.
    ///
    /// ```
    /// # use mcpfn::Builder;
    /// struct Config {
    ///     retries: u32,
    /// }
    ///
    /// let server = Builder::new("notes", "1.0.0").dynamic().state(Config { retries: 3 }).build()?;
    /// assert_eq!(server.state::<Config>()?.retries, 3);
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        match self.settings().state(StateType::of::<T>()) {
            Some(slot) => slot.get(),
            None => {
                Err(Error::msg(format!("no `{}` was passed to `.state(..)`", type_name::<T>())))
            }
        }
    }

    /// Returns the server's tools, resources, resource templates and prompts, in the order that
    /// they are listed. That includes those which some callers cannot see.
    pub fn items(&self) -> Vec<Arc<ItemInfo>> {
        self.catalog().iter().cloned().collect()
    }

    /// Adds an item while the server runs, and tells clients that the list has changed. Each
    /// replica has its own items, so this changes only those of this process.
    ///
    /// ```
    /// use mcpfn::{Builder, Item, Kind};
    ///
    /// let server = Builder::new("plugins", "1.0.0").dynamic().build()?;
    /// server.add(Item::tool("ping", async |_, ()| Ok("pong")))?;
    /// assert_eq!(server.items()[0].name(), "ping");
    ///
    /// assert!(server.remove(Kind::Tool, "ping"));
    /// assert!(server.items().is_empty());
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn add(&self, item: Item) -> Result<(), BuildError> {
        let added = self.prepare([item])?;
        self.change(|| Change { removed: Vec::new(), added }).map(|_| ())
    }

    /// Removes the item with this name, or for a resource this URI, and tells clients that the
    /// list has changed. Returns whether there was one. Calls that are running finish.
    pub fn remove(&self, kind: Kind, name: &str) -> bool {
        let find = || Vec::from_iter(self.catalog().get(kind, name).cloned());
        self.change(|| Change { removed: find(), added: Vec::new() }).is_ok_and(|changed| changed)
    }

    /// Removes the items that `is_old` picks and adds `items`, atomically: no client sees a part of
    /// the change, and if any new item has a fault, nothing changes.
    ///
    /// `is_old` must not itself change a server.
    ///
    /// ```
    /// use mcpfn::{Builder, Item};
    ///
    /// let counter = |table: &str| Item::tool(format!("count_{table}"), async |_, ()| Ok("0"));
    /// let server = Builder::new("tables", "1.0.0").item(counter("users")).build()?;
    ///
    /// server.replace(|old| old.name().starts_with("count_"), [counter("orders")])?;
    /// assert_eq!(server.items().len(), 1);
    /// assert_eq!(server.items()[0].name(), "count_orders");
    /// # Ok::<(), mcpfn::Error>(())
    /// ```
    pub fn replace(
        &self,
        is_old: impl Fn(&ItemInfo) -> bool,
        items: impl IntoIterator<Item = Item>,
    ) -> Result<(), BuildError> {
        let added = self.prepare(items)?;
        let find = || {
            self.items().into_iter().filter(|info| !info.is_built_in() && is_old(info)).collect()
        };
        self.change(|| Change { removed: find(), added }).map(|_| ())
    }

    /// Shuts the server down gracefully, for a program that does not end in `Builder::run`.
    ///
    /// Its listeners and streams end, and new calls are refused. Running calls and tasks get
    /// `Limits::shutdown_timeout` to finish. Then the `on_stop` hooks run, once, and get the same
    /// time again. The error is that of the first hook to fail.
    ///
    /// ```
    /// # use mcpfn::{Builder, Result};
    /// async fn serve(builder: Builder) -> Result<()> {
    ///     let server = builder.start().await?;
    ///     mcpfn::stdio::serve(server.clone()).await?;
    ///     server.shutdown().await
    /// }
    /// ```
    pub async fn shutdown(&self) -> Result<()> {
        self.shutdown_by(tokio::time::sleep(self.limits().shutdown_timeout)).await
    }
}

impl Server {
    /// Gives the sources a moment to bring the items that this caller sees.
    pub(crate) async fn prepare_sources(&self, caller: Option<&Caller>) {
        // They start together, so their waits do not add up.
        let preparing: Vec<_> =
            self.sources().iter().map(|source| source.prepare(caller)).collect();
        for source in preparing {
            source.await;
        }
    }
}

/// Its parts.
impl Server {
    pub(super) fn empty(
        settings: Settings,
        lifecycle: Lifecycle,
        keys: Keys,
        replicas: Option<Replicas>,
    ) -> Server {
        let limits = &settings.limits;
        let store = match &replicas {
            Some(replicas) => Store::shared(replicas.backend.clone()),
            None => Store::in_memory(Memory::new(limits.max_records, limits.max_stored_size)),
        };
        let bus = Arc::new(Bus::new(replicas));
        let name = settings.name().to_owned();
        Server(Arc::new(Inner {
            identity: json!({"name": name, "version": settings.info["version"]}).to_string(),
            catalog: RwLock::default(),
            capabilities: Capabilities::new(&settings),
            parents: Mutex::default(),
            admission: Admission::new(limits),
            events: Events::new(limits),
            lifecycle,
            drain: Drain::default(),
            stopping: CancellationToken::new(),
            sessions: Sessions::new(name, limits.clone(), keys.clone(), store.clone(), bus.clone()),
            login: Default::default(),
            keys,
            store,
            bus,
            #[cfg(feature = "otel")]
            durations: Default::default(),
            settings,
        }))
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub(crate) fn identity(&self) -> &str {
        &self.0.identity
    }

    pub(crate) fn catalog(&self) -> RwLockReadGuard<'_, Catalog> {
        self.0.catalog.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    pub(crate) fn admission(&self) -> &Admission {
        &self.0.admission
    }

    pub(crate) fn events(&self) -> &Events {
        &self.0.events
    }

    pub(super) fn lifecycle(&self) -> &Lifecycle {
        &self.0.lifecycle
    }

    pub(crate) fn drain(&self) -> &Drain {
        &self.0.drain
    }

    pub(crate) fn login(&self) -> &std::sync::OnceLock<Arc<dyn LoginService>> {
        &self.0.login
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.0.keys
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn bus(&self) -> &Arc<Bus> {
        &self.0.bus
    }

    #[cfg(feature = "otel")]
    pub(crate) fn durations(&self) -> &std::sync::OnceLock<opentelemetry::metrics::Histogram<f64>> {
        &self.0.durations
    }
}

/// For changes to the catalog, and for telling of them.
impl Server {
    pub(super) fn is(&self, other: &Server) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(super) fn downgrade(&self) -> Weak<Inner> {
        Arc::downgrade(&self.0)
    }

    pub(super) fn upgrade(weak: &Weak<Inner>) -> Option<Server> {
        weak.upgrade().map(Server)
    }

    pub(super) fn add_parent(&self, parent: &Server, prefix: &str) {
        let parent = Parent { server: parent.downgrade(), prefix: prefix.to_owned() };
        lock(&self.0.parents).push(parent);
    }

    pub(super) fn catalog_mut(&self) -> RwLockWriteGuard<'_, Catalog> {
        self.0.catalog.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The servers that mount this one, each with its prefix.
    pub(super) fn parents(&self) -> Vec<(Server, String)> {
        let mut parents = lock(&self.0.parents);
        parents.retain(|parent| parent.server.strong_count() > 0);
        let alive =
            |parent: &Parent| Some((Server::upgrade(&parent.server)?, parent.prefix.clone()));
        parents.iter().filter_map(alive).collect()
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Server").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// What the transports need of a server, and so does whatever runs them.
#[allow(missing_docs)]
pub trait Runtime {
    fn sessions(&self) -> &Sessions;
    /// The tool with this name, if `caller` may know of it.
    fn tool(&self, name: &str, caller: Option<&Caller>) -> Option<Arc<ItemInfo>>;
    fn event(&self, name: &str, caller: Option<&Caller>) -> Option<Arc<ItemInfo>>;
    fn shows(&self, info: &ItemInfo, caller: Option<&Caller>) -> bool;
    /// What the bytes of `caller`'s messages are counted against.
    fn budget(&self, caller: Option<&Caller>) -> Budget;
    fn has_free_slot(&self) -> bool;
    /// What keeps its foreign items up to date.
    fn sources(&self) -> &[Arc<dyn Source>];
    /// It is cancelled by `shutdown`. Each listener stops by a child of it.
    fn stopping(&self) -> &CancellationToken;
    /// Makes the state of `state_with`, and runs the `on_start` hooks, unless that has been done.
    fn run_start_hooks(&self) -> impl Future<Output = Result<()>> + Send;
    fn has_stop_hooks(&self) -> bool;
    fn run_stop_hooks(&self) -> impl Future<Output = Result<()>> + Send;
    /// A `shutdown` whose calls have until `deadline` resolves.
    fn shutdown_by(&self, deadline: impl Future<Output = ()>) -> impl Future<Output = Result<()>>;
}

impl Runtime for Server {
    fn sessions(&self) -> &Sessions {
        &self.0.sessions
    }

    fn tool(&self, name: &str, caller: Option<&Caller>) -> Option<Arc<ItemInfo>> {
        resolve::tool(self, &self.catalog(), name, caller).cloned()
    }

    fn event(&self, name: &str, caller: Option<&Caller>) -> Option<Arc<ItemInfo>> {
        self.catalog().events.get(name).filter(|info| self.shows(info, caller)).cloned()
    }

    fn shows(&self, info: &ItemInfo, caller: Option<&Caller>) -> bool {
        resolve::is_visible_to(self, info, caller)
    }

    fn budget(&self, caller: Option<&Caller>) -> Budget {
        self.admission().budget(Holder::of(caller))
    }

    fn has_free_slot(&self) -> bool {
        self.admission().has_room_for_call()
    }

    fn sources(&self) -> &[Arc<dyn Source>] {
        &self.settings().sources
    }

    fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    async fn run_start_hooks(&self) -> Result<()> {
        lifecycle::start(self.clone()).await
    }

    fn has_stop_hooks(&self) -> bool {
        self.lifecycle().has_stop_hooks
    }

    async fn run_stop_hooks(&self) -> Result<()> {
        lifecycle::stop(self).await
    }

    async fn shutdown_by(&self, deadline: impl Future<Output = ()>) -> Result<()> {
        self.admission().close();
        self.begin_drain();
        self.stopping().cancel();
        let has_work_left = tokio::select! {
            biased;
            () = self.admission().all_ended() => false,
            () = deadline => true,
        };
        if has_work_left {
            tracing::warn!(target: "mcpfn", "stopping with work still running (`Limits::shutdown_timeout`)");
            self.end_tasks_by(std::future::ready(())).await;
        }
        self.run_stop_hooks().await
    }
}
