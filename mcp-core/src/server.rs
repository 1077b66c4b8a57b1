//! A built server, and the changes that can be made to it while it runs.

use std::any::{Any, TypeId, type_name};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, Weak};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Semaphore, watch};

use crate::catalog::Catalog;
use crate::dispatch::capabilities;
use crate::handler::middleware::Middleware;
use crate::state::Shared;
use crate::state::backend::Backend;
use crate::state::event::Event;
use crate::state::seal::Keys;
use crate::{BuildError, Error, Item, ItemInfo, Kind, Limits, Result, SchemaStyle, State, lock};

/// What the builder collects.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Plan {
    pub settings: Settings,
    pub items: Vec<Item>,
    pub mounts: Vec<(String, Server)>,
    pub middleware: Vec<Middleware>,
    pub keys: Option<String>,
    pub backend: Option<Arc<dyn Backend>>,
    pub faults: Vec<String>,
}

/// Says whether an item is served.
pub type Filter = Box<dyn Fn(&ItemInfo) -> bool + Send + Sync>;

/// The part of a [`Plan`] that a running server keeps.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Settings {
    /// The specification's `Implementation`: name, version and so on.
    pub info: Value,
    pub instructions: Option<String>,
    pub states: Vec<(TypeId, Arc<dyn Any + Send + Sync>)>,
    pub filters: Vec<Filter>,
    pub limits: Limits,
    pub schema_style: SchemaStyle,
    pub strict_arguments: bool,
    pub list_ttl: Duration,
    pub dynamic: bool,
    pub mask_errors: bool,
    pub hide_forbidden: bool,
}

/// A server that is ready to serve. It is cheap to clone, and all clones are the same server.
#[derive(Clone)]
pub struct Server(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub settings: Settings,
    /// Its name and version as JSON, which every stateless result carries.
    pub identity: String,
    pub middleware: Vec<Middleware>,
    pub capabilities: AtomicU8,
    pub in_flight: AtomicUsize,
    pub threads: Arc<Semaphore>,
    pub tasks: Arc<Semaphore>,
    pub stopping: watch::Sender<bool>,
    pub shared: Shared,
    #[cfg(feature = "otel")]
    pub durations: std::sync::OnceLock<opentelemetry::metrics::Histogram<f64>>,
    catalog: RwLock<Catalog>,
    /// The servers that mount this one, each with its prefix.
    parents: Mutex<Vec<(Weak<Inner>, String)>>,
}

impl Plan {
    /// Builds the server, or reports every fault.
    pub fn build(self) -> Result<Server, BuildError> {
        let Plan { mut settings, items, mounts, middleware, keys, backend, mut faults } = self;
        faults.extend(settings.limits.check());
        settings.dynamic |= mounts.iter().any(|(_, child)| child.0.settings.dynamic);
        settings.hide_forbidden |= mounts.iter().any(|(_, child)| child.0.settings.hide_forbidden);
        if settings.strict_arguments && settings.schema_style == SchemaStyle::OpenAiStrict {
            faults.push("`SchemaStyle::OpenAiStrict` sends null for absent arguments, so it cannot go with `.strict_arguments()`".to_owned());
        }
        if backend.is_some() && keys.is_none() {
            faults.push("replicas that share Redis must share a key too, or none can open the sessions and questions of another: set MCPFN_KEY to the output of `openssl rand -hex 32`".to_owned());
        }
        let keys =
            Keys::new(keys.as_deref()).map_err(|fault| faults.push(fault)).unwrap_or_default();
        let server = Server(Arc::new(Inner {
            identity: serde_json::json!({"name": settings.info["name"], "version": settings.info["version"]}).to_string(),
            middleware,
            capabilities: AtomicU8::new(0),
            in_flight: AtomicUsize::new(0),
            threads: Arc::new(Semaphore::new(settings.limits.max_in_flight)),
            tasks: Arc::new(Semaphore::new(settings.limits.max_tasks)),
            stopping: watch::Sender::new(false),
            shared: Shared::new(keys, backend, &settings.limits),
            #[cfg(feature = "otel")]
            durations: Default::default(),
            catalog: RwLock::default(),
            parents: Mutex::default(),
            settings,
        }));
        server.0.capabilities.store(capabilities::of_server(&server), Ordering::Relaxed);
        let mut sound = Default::default();
        for item in items {
            match ItemInfo::prepare(item, &server.0.settings, &mut sound) {
                Ok(entry) => faults.extend(server.insert(Arc::new(entry))),
                Err(found) => faults.extend(found),
            }
        }
        for (prefix, child) in mounts {
            lock(&child.0.parents).push((Arc::downgrade(&server.0), prefix.clone()));
            faults.extend(
                child.items().iter().flat_map(|entry| server.adopt(&child, &prefix, entry)),
            );
        }
        if faults.is_empty()
            && server.catalog().iter().next().is_none()
            && !server.0.settings.dynamic
        {
            faults.push("nothing is registered. Annotate a function with #[tool], #[resource] or #[prompt]. A library that the binary never mentions is not linked: name it, as in `server!(my_library)`. If items come only at run time, call `.dynamic()`".to_owned());
        }
        if faults.is_empty() {
            faults.extend(server.join_replicas().err());
        }
        BuildError::check(faults).map(|()| server)
    }
}

impl Server {
    /// The name that clients are told.
    pub fn name(&self) -> &str {
        self.0.settings.info["name"].as_str().unwrap_or_default()
    }

    /// The version that clients are told.
    pub fn version(&self) -> &str {
        self.0.settings.info["version"].as_str().unwrap_or_default()
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.0.settings.limits
    }

    /// The value of this type that was given to the builder's `state`.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        let held = self.0.settings.states.iter().rfind(|(id, _)| *id == TypeId::of::<T>());
        let state = held.and_then(|(_, value)| value.clone().downcast().ok()).map(State);
        state.ok_or_else(|| {
            Error::other(format!("no `{}` was passed to `.state(..)`", type_name::<T>()))
        })
    }

    /// Its tools, resources, resource templates and prompts, in the order that they are listed.
    pub fn items(&self) -> Vec<Arc<ItemInfo>> {
        self.catalog().iter().cloned().collect()
    }

    /// Adds an item and tells clients that the list has changed. Replicas each have their own
    /// catalog: this changes only the one in this process.
    pub fn add(&self, item: Item) -> Result<(), BuildError> {
        let kind = item.kind;
        let faults = ItemInfo::prepare(item, &self.0.settings, &mut Default::default())
            .map_or_else(|faults| faults, |entry| self.insert(Arc::new(entry)));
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

    pub(crate) fn catalog(&self) -> RwLockReadGuard<'_, Catalog> {
        self.0.catalog.read().unwrap_or_else(PoisonError::into_inner)
    }

    #[doc(hidden)]
    pub fn tool(&self, name: &str) -> Option<Arc<ItemInfo>> {
        self.catalog().tools.get(name).cloned()
    }

    fn parents(&self) -> Vec<(Server, String)> {
        let mut parents = lock(&self.0.parents);
        parents.retain(|(parent, _)| parent.strong_count() > 0);
        parents
            .iter()
            .filter_map(|(parent, prefix)| Some((Server(parent.upgrade()?), prefix.clone())))
            .collect()
    }

    /// The one way into the catalog, for annotated, added and mounted items. Returns the faults.
    fn insert(&self, entry: Arc<ItemInfo>) -> Vec<String> {
        if !self.0.settings.filters.iter().all(|keep| keep(&entry)) {
            return Vec::new();
        }
        if let Err(fault) =
            self.0.catalog.write().unwrap_or_else(PoisonError::into_inner).insert(entry.clone())
        {
            return vec![fault];
        }
        self.0.capabilities.fetch_or(capabilities::of_item(&entry), Ordering::Relaxed);
        let faults: Vec<_> = self
            .parents()
            .iter()
            .flat_map(|(parent, prefix)| parent.adopt(self, prefix, &entry))
            .collect();
        if !faults.is_empty() {
            self.evict(entry.kind(), entry.key());
        }
        faults
    }

    fn adopt(&self, child: &Server, prefix: &str, entry: &Arc<ItemInfo>) -> Vec<String> {
        entry
            .mounted(child, prefix)
            .map_or_else(|fault| vec![fault], |mounted| self.insert(Arc::new(mounted)))
    }

    fn evict(&self, kind: Kind, key: &str) -> bool {
        let removed =
            self.0.catalog.write().unwrap_or_else(PoisonError::into_inner).remove(kind, key);
        let Some(removed) = removed else { return false };
        for (parent, _) in self.parents() {
            let is_copy = |entry: &Arc<ItemInfo>| {
                entry.mounted_from.as_ref().is_some_and(|(_, source)| Arc::ptr_eq(source, &removed))
            };
            for copy in parent.items().into_iter().filter(is_copy) {
                parent.evict(kind, copy.key());
            }
        }
        true
    }

    fn announce(&self, event: &Event) {
        // The outcome is not awaited: a notifier works from plain threads too.
        drop(self.0.shared.broadcast(event.clone()));
        self.parents().iter().for_each(|(parent, _)| parent.announce(event));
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

    fn send(&self, event: Event) {
        if let Some(inner) = self.0.upgrade() {
            Server(inner).announce(&event);
        }
    }
}
