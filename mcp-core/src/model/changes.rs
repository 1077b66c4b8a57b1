//! The one way into and out of a catalog, for annotated, added and mounted items.
//!
//! A change reaches every server that mounts the one that it is made on. It is made in all of
//! their catalogs at once, or if any of them refuses it, in none.

use std::sync::{Arc, Mutex, MutexGuard};

use mcpfn_wire::kind::{ALL_KINDS, Kind};

use super::catalog::Catalog;
use super::item::Item;
use super::item_info::{ItemDetails, ItemInfo};
use super::prepared::CheckedTypes;
use super::server::Server;
use super::{app, needed_state};
use crate::base::error::BuildError;
use crate::base::lock;

/// Mounts can join any servers, so one lock orders the changes to all of them.
static CHANGING: Mutex<()> = Mutex::new(());

/// The right to change catalogs. They stay as they are while it is held.
pub(super) struct Editor {
    _turn: MutexGuard<'static, ()>,
}

/// What goes from one catalog, and what comes.
#[derive(Clone, Default)]
pub(super) struct Change {
    pub removed: Vec<Arc<ItemInfo>>,
    pub added: Vec<Arc<ItemInfo>>,
}

impl Change {
    pub(super) fn adding(info: ItemInfo) -> Change {
        Change { removed: Vec::new(), added: vec![Arc::new(info)] }
    }

    pub(super) fn touches(&self, kind: Kind) -> bool {
        self.removed.iter().chain(&self.added).any(|info| info.kind() == kind)
    }

    /// Returns the faults, and the part of the change that was made in spite of them.
    fn make(&self, catalog: &mut Catalog) -> (Vec<String>, Change) {
        let mut faults = Vec::new();
        let mut made = Change::default();
        for info in &self.removed {
            made.removed.extend(catalog.remove(info.kind(), info.key()));
        }
        for info in &self.added {
            match catalog.insert(info.clone()) {
                Ok(()) => made.added.push(info.clone()),
                Err(fault) => faults.push(fault.to_string()),
            }
        }
        (faults, made)
    }

    fn undo(self, catalog: &mut Catalog) {
        Change { removed: self.added, added: self.removed }.make(catalog);
    }
}

/// A change as each server that it reaches sees it.
#[derive(Default)]
struct Reach {
    changes: Vec<(Server, Change)>,
    faults: Vec<String>,
}

impl Reach {
    fn add(&mut self, server: Server, mut change: Change) {
        for info in change
            .added
            .iter_mut()
            .filter(|info| info.kind() == Kind::Tool && !info.is_from_own_source())
        {
            match server
                .settings()
                .transforms
                .get(info.name())
                .map(|transform| info.transformed(transform))
            {
                Some(Ok(transformed)) => *info = Arc::new(transformed),
                Some(Err(faults)) => self.faults.extend(faults),
                None => {}
            }
        }
        change.added.iter().for_each(|info| server.events().note(info));
        let filters = &server.settings().filters;
        let is_kept = |info: &ItemInfo| filters.iter().all(|keep| keep(info));
        let is_left_out =
            |info: &mut Arc<ItemInfo>| !info.is_built_in() && !info.and_hidden_with().all(is_kept);
        for info in change.added.extract_if(.., is_left_out) {
            if info.kind() == Kind::Resource {
                server.catalog_mut().withhold(info);
            }
        }
        for (parent, prefix) in server.parents() {
            let mounted = self.as_mounted(&change, &server, &parent, &prefix);
            self.add(parent, mounted);
        }
        // A server is reached twice if it mounts another twice.
        match self.changes.iter_mut().find(|(other, _)| other.is(&server)) {
            Some((_, earlier)) => {
                earlier.removed.extend(change.removed);
                earlier.added.extend(change.added);
            }
            None => self.changes.push((server, change)),
        }
    }

    /// What `change` to `child` means for a `parent` that mounts it.
    fn as_mounted(
        &mut self,
        change: &Change,
        child: &Server,
        parent: &Server,
        prefix: &str,
    ) -> Change {
        let mut mounted = Change::default();
        let catalog = parent.catalog();
        for info in &change.removed {
            let key = parent.settings().served_name(info.kind(), info.key_under(prefix));
            let copy = catalog.get(info.kind(), &key);
            mounted.removed.extend(copy.filter(|copy| copy.is_mounted_from(info)).cloned());
        }
        for info in &change.added {
            match info.mounted(child, parent, prefix) {
                Ok(copy) => mounted.added.push(Arc::new(copy)),
                Err(fault) => self.faults.push(fault.to_string()),
            }
        }
        mounted
    }
}

impl Editor {
    pub(super) fn wait() -> Editor {
        Editor { _turn: lock(&CHANGING) }
    }

    /// Returns the faults. If there are any, nothing has changed.
    pub(super) fn apply(&self, server: &Server, change: Change) -> Vec<String> {
        let mut reach = Reach::default();
        reach.add(server.clone(), change);
        let Reach { changes, mut faults } = reach;
        // All are locked to the end, so that no request sees a part of the change.
        let mut edited = Vec::new();
        for (server, change) in &changes {
            let mut catalog = server.catalog_mut();
            let (found, made) = change.make(&mut catalog);
            faults.extend(found);
            edited.push((catalog, made));
        }
        if faults.is_empty() {
            for (server, change) in &changes {
                for info in &change.added {
                    server.capabilities().cover(info);
                    if info.item().signature.has_session_state {
                        super::server::Runtime::sessions(server).expect_state();
                    }
                }
            }
        } else {
            for (mut catalog, made) in edited {
                made.undo(&mut catalog);
            }
        }
        faults
    }

    /// Has `parent` serve the items of `child`, now and as they change. Returns the faults.
    pub(super) fn mount(&self, parent: &Server, child: &Server, prefix: &str) -> Vec<String> {
        child.add_parent(parent, prefix);
        let mut faults = Vec::new();
        for info in child.items().iter().filter(|info| !info.is_built_in()) {
            match info.mounted(child, parent, prefix) {
                Ok(copy) => faults.extend(self.apply(parent, Change::adding(copy))),
                Err(fault) => faults.push(fault.to_string()),
            }
        }
        faults
    }
}

impl Server {
    pub(super) fn prepare(
        &self,
        items: impl IntoIterator<Item = Item>,
    ) -> Result<Vec<Arc<ItemInfo>>, BuildError> {
        let mut checked = CheckedTypes::default();
        let mut prepared = Vec::new();
        let mut items = Vec::from_iter(items);
        let mut faults = needed_state::faults(self.settings(), &items, &[]);
        app::mark_pages(&mut items);
        for item in items {
            match ItemInfo::prepare(item, self.settings(), &mut checked) {
                Ok(info) => prepared.push(Arc::new(info)),
                Err(found) => faults.extend(found),
            }
        }
        BuildError::check(faults)?;
        Ok(prepared)
    }

    /// Makes the change that `decide` gives, and tells clients. Returns whether there was any.
    pub(super) fn change(&self, decide: impl FnOnce() -> Change) -> Result<bool, BuildError> {
        let editor = Editor::wait();
        let change = decide();
        let kinds: Vec<_> = ALL_KINDS.into_iter().filter(|&kind| change.touches(kind)).collect();
        // An item's closure may own anything, so one that is removed or refused is dropped only
        // after the editor.
        let _items = change.clone();
        let faults = editor.apply(self, change);
        drop(editor);
        BuildError::check(faults)?;
        for &kind in &kinds {
            self.notifier().list_changed(kind);
        }
        if kinds.contains(&Kind::Event) {
            self.events().wake_subscribers();
        }
        Ok(!kinds.is_empty())
    }
}
