//! The tools, resources and prompts that a server offers.

pub mod entry;
pub mod input;
pub mod item;
mod router;
pub mod syntax;
mod template;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use percent_encoding::{CONTROLS, utf8_percent_encode};

use entry::ItemInfo;
use item::Kind;
use router::Router;

/// A URI is ASCII. People write `café` in one all the same, and some clients encode that.
fn ascii(uri: &str) -> Cow<'_, str> {
    utf8_percent_encode(uri, CONTROLS).into()
}

#[derive(Default)]
pub struct Catalog {
    pub tools: Shelf,
    pub resources: Shelf,
    pub templates: Shelf,
    pub prompts: Shelf,
    router: Router,
}

/// The items of one list, by name or URI.
#[derive(Default)]
pub struct Shelf {
    by_key: HashMap<String, Arc<ItemInfo>>,
    in_order: BTreeMap<String, Arc<ItemInfo>>,
}

impl Shelf {
    pub fn get(&self, key: &str) -> Option<&Arc<ItemInfo>> {
        self.by_key.get(key)
    }

    pub fn after(&self, key: Option<&str>) -> impl Iterator<Item = &Arc<ItemInfo>> + use<'_> {
        let start = key.map_or(Bound::Unbounded, Bound::Excluded);
        self.in_order.range::<str, _>((start, Bound::Unbounded)).map(|(_, entry)| entry)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<ItemInfo>> {
        self.in_order.values()
    }
}

impl Catalog {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<ItemInfo>> {
        [&self.tools, &self.resources, &self.templates, &self.prompts]
            .into_iter()
            .flat_map(Shelf::iter)
    }

    fn shelf(&mut self, kind: Kind, key: &str) -> &mut Shelf {
        match kind {
            Kind::Tool => &mut self.tools,
            Kind::Prompt => &mut self.prompts,
            Kind::Resource if key.contains('{') => &mut self.templates,
            Kind::Resource => &mut self.resources,
        }
    }

    pub fn insert(&mut self, entry: Arc<ItemInfo>) -> Result<(), String> {
        let key = entry.key();
        let twin = self.router.twin(&entry).cloned();
        let shelf = self.shelf(entry.kind(), key);
        if let Some(first) = shelf.get(key).or(twin.as_ref()) {
            return Err(entry.fault(&format!("it clashes with {}", first.origin())));
        }
        shelf.by_key.insert(key.to_owned(), entry.clone());
        shelf.in_order.insert(key.to_owned(), entry.clone());
        self.router.insert(&entry);
        Ok(())
    }

    pub fn remove(&mut self, kind: Kind, key: &str) -> Option<Arc<ItemInfo>> {
        let key = &*ascii(key);
        let shelf = self.shelf(kind, key);
        shelf.in_order.remove(key);
        let entry = shelf.by_key.remove(key)?;
        self.router.remove(&entry);
        Some(entry)
    }

    /// The resource at `uri`, with its variables as a JSON object. An exact URI wins.
    pub fn resolve(&self, uri: &str) -> Option<(Arc<ItemInfo>, String)> {
        let uri = &*ascii(uri);
        match self.resources.get(uri) {
            Some(exact) => Some((exact.clone(), "{}".to_owned())),
            None => self.router.find(uri),
        }
    }
}
