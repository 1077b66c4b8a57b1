//! A built server, and the changes that can be made to it while it runs.

use std::any::{TypeId, type_name};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use mcpfn_wire::kind::Kind;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::admission::Admission;
use super::capabilities::Capabilities;
use super::catalog::Catalog;
use super::item::Item;
use super::item_info::ItemInfo;
use super::lifecycle::{self, Lifecycle};
use super::prepared::CheckedTypes;
use super::settings::Settings;
use super::state::State;
use crate::base::error::{BuildError, Error, Result};
use crate::base::limits::Limits;
use crate::base::lock;
use crate::session::bus::{Bus, Replicas};
use crate::session::event::Event;
use crate::session::registry::Sessions;
use crate::store::Store;
use crate::store::memory::Memory;
use crate::store::seal::Keys;

/// A server that is ready to serve. It is cheap to clone, and all clones are the same server.
#[derive(Clone)]
pub struct Server(Arc<Inner>);

struct Inner {
    settings: Settings,
    /// Its name and version as JSON, which every stateless result carries.
    identity: String,
    catalog: RwLock<Catalog>,
    capabilities: Capabilities,
    parents: Mutex<Vec<Parent>>,
    admission: Admission,
    lifecycle: Lifecycle,
    stopping: CancellationToken,
    keys: Keys,
    store: Store,
    bus: Arc<Bus>,
    sessions: Sessions,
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

    /// The value of this type that was given to the builder's `state`, or made by `state_with`.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        match self.settings().state(TypeId::of::<T>()) {
            Some(slot) => slot.get(),
            None => {
                Err(Error::other(format!("no `{}` was passed to `.state(..)`", type_name::<T>())))
            }
        }
    }

    /// Its tools, resources, resource templates and prompts, in the order that they are listed.
    pub fn items(&self) -> Vec<Arc<ItemInfo>> {
        self.catalog().iter().cloned().collect()
    }

    /// Adds an item and tells clients that the list has changed. Replicas each have their own
    /// catalog: this changes only the one in this process.
    pub fn add(&self, item: Item) -> Result<(), BuildError> {
        let kind = item.kind;
        let faults = match ItemInfo::prepare(item, self.settings(), &mut CheckedTypes::default()) {
            Ok(info) => self.insert(info),
            Err(faults) => faults,
        };
        BuildError::check(faults)?;
        self.notifier().list_changed(kind);
        Ok(())
    }

    /// Removes the item with this name, or for a resource this URI, and tells clients that the
    /// list has changed. Returns whether there was one. Calls that are running finish.
    pub fn remove(&self, kind: Kind, name: &str) -> bool {
        let removed = self.evict(kind, name);
        if removed {
            self.notifier().list_changed(kind);
        }
        removed
    }

    /// A handle that tells subscribers of changes, from anywhere.
    pub fn notifier(&self) -> Notifier {
        Notifier(Arc::downgrade(&self.0))
    }

    /// Stops the server, for a program that does not end in `run`.
    ///
    /// Its listeners and streams end, and new calls are refused. Running calls and tasks get
    /// `Limits::shutdown_timeout` to finish. Then the `on_stop` hooks run, once, and get as long
    /// again. The error is that of the first hook to fail.
    pub async fn shutdown(&self) -> Result<()> {
        self.shutdown_by(Instant::now() + self.limits().shutdown_timeout).await
    }
}

/// For the transports, and for what runs them.
#[doc(hidden)]
impl Server {
    pub fn sessions(&self) -> &Sessions {
        &self.0.sessions
    }

    pub fn tool(&self, name: &str) -> Option<Arc<ItemInfo>> {
        self.catalog().tools.get(name).cloned()
    }

    pub fn has_free_slot(&self) -> bool {
        self.admission().has_room_for_call()
    }

    /// It is cancelled by `shutdown`. Each listener stops by a child of it.
    pub fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    /// Waits for the tasks whose results would outlive this process.
    pub async fn shared_tasks_ended(&self) {
        if self.bus().has_replicas() {
            self.admission().tasks_ended().await;
        }
    }

    /// Makes the state of `state_with`, and runs the `on_start` hooks, unless that has been done.
    pub async fn run_start_hooks(&self) -> Result<()> {
        lifecycle::start(self.clone()).await
    }

    pub fn has_stop_hooks(&self) -> bool {
        self.lifecycle().has_stop_hooks
    }

    pub async fn run_stop_hooks(&self) -> Result<()> {
        lifecycle::stop(self).await
    }

    /// A `shutdown` whose calls have until `deadline`.
    pub async fn shutdown_by(&self, deadline: Instant) -> Result<()> {
        self.admission().close();
        self.stopping().cancel();
        if timeout_at(deadline, self.admission().all_ended()).await.is_err() {
            tracing::warn!(target: "mcpfn", "stopping with work still running (`Limits::shutdown_timeout`)");
        }
        self.run_stop_hooks().await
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
            Some(replicas) => Store::new(replicas.backend.clone(), true),
            None => {
                Store::new(Arc::new(Memory::new(limits.max_records, limits.max_stored_size)), false)
            }
        };
        let bus = Arc::new(Bus::new(replicas));
        let name = settings.name().to_owned();
        Server(Arc::new(Inner {
            identity: json!({"name": name, "version": settings.info["version"]}).to_string(),
            catalog: RwLock::default(),
            capabilities: Capabilities::new(&settings),
            parents: Mutex::default(),
            admission: Admission::new(limits),
            lifecycle,
            stopping: CancellationToken::new(),
            sessions: Sessions::new(name, limits.clone(), keys.clone(), store.clone(), bus.clone()),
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

    pub(super) fn lifecycle(&self) -> &Lifecycle {
        &self.0.lifecycle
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

/// Changes to the catalog, which reach the servers that mount this one. Each returns its faults.
impl Server {
    /// The one way into the catalog, for annotated, added and mounted items.
    pub(super) fn insert(&self, info: ItemInfo) -> Vec<String> {
        if !self.settings().filters.iter().all(|keep| keep(&info)) {
            return Vec::new();
        }
        let info = Arc::new(info);
        if let Err(fault) = self.catalog_mut().insert(info.clone()) {
            return vec![fault];
        }
        self.capabilities().cover(&info);
        let mut faults = Vec::new();
        for (parent, prefix) in self.parents() {
            faults.extend(parent.insert_mounted(self, &prefix, &info));
        }
        if !faults.is_empty() {
            self.evict(info.kind(), info.key());
        }
        faults
    }

    pub(super) fn mount(&self, child: &Server, prefix: String) -> Vec<String> {
        let parent = Parent { server: Arc::downgrade(&self.0), prefix: prefix.clone() };
        lock(&child.0.parents).push(parent);
        let mut faults = Vec::new();
        for info in child.items() {
            faults.extend(self.insert_mounted(child, &prefix, &info));
        }
        faults
    }

    fn insert_mounted(&self, child: &Server, prefix: &str, info: &Arc<ItemInfo>) -> Vec<String> {
        match info.mounted(child, prefix) {
            Ok(mounted) => self.insert(mounted),
            Err(fault) => vec![fault],
        }
    }

    fn evict(&self, kind: Kind, key: &str) -> bool {
        let Some(removed) = self.catalog_mut().remove(kind, key) else { return false };
        for (parent, _) in self.parents() {
            for copy in parent.items().iter().filter(|info| info.is_mounted_from(&removed)) {
                parent.evict(kind, copy.key());
            }
        }
        true
    }

    fn catalog_mut(&self) -> RwLockWriteGuard<'_, Catalog> {
        self.0.catalog.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The servers that mount this one, each with its prefix.
    fn parents(&self) -> Vec<(Server, String)> {
        let mut parents = lock(&self.0.parents);
        parents.retain(|parent| parent.server.strong_count() > 0);
        let alive =
            |parent: &Parent| Some((Server(parent.server.upgrade()?), parent.prefix.clone()));
        parents.iter().filter_map(alive).collect()
    }

    fn announce(&self, event: &Event) {
        // The outcome is not awaited: a notifier works from plain threads too.
        let _sending = self.bus().broadcast(event.clone());
        for (parent, _) in self.parents() {
            parent.announce(event);
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Server").field("name", &self.name()).finish_non_exhaustive()
    }
}

/// Tells subscribed clients of changes, on every replica. It never blocks, and works from any
/// thread, inside a request or not.
#[derive(Clone, Debug)]
pub struct Notifier(Weak<Inner>);

impl Notifier {
    /// Says that the resource at `uri` has changed.
    pub fn resource_updated(&self, uri: impl Into<String>) {
        self.send(Event::Updated { uri: uri.into() });
    }

    /// Says that the list of tools, resources or prompts has changed.
    pub fn list_changed(&self, kind: Kind) {
        self.send(Event::ListChanged { kind });
    }

    /// Tells the client that asked that its user has finished on the page of an `ask_url`. The id
    /// is from `Ctx::elicitation_id`.
    pub fn elicitation_complete(&self, id: impl Into<String>) {
        self.send(Event::ElicitationComplete { id: id.into() });
    }

    fn send(&self, event: Event) {
        if let Some(inner) = self.0.upgrade() {
            Server(inner).announce(&event);
        }
    }
}
