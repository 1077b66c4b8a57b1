//! The tools, resources and prompts that a server offers.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use mcpfn_wire::kind::Kind;

use super::item_info::ItemInfo;
use super::router::Router;
use super::syntax::to_ascii;

/// The resource at a URI.
pub struct Found {
    pub info: Arc<ItemInfo>,
    /// The values of its template's variables, as a JSON object.
    pub variables: String,
}

#[derive(Default)]
pub struct Catalog {
    pub tools: List,
    pub resources: List,
    pub templates: List,
    pub prompts: List,
    router: Router,
}

/// The items of one list, by name or URI.
#[derive(Default)]
pub struct List {
    by_key: HashMap<String, Arc<ItemInfo>>,
    in_order: BTreeMap<String, Arc<ItemInfo>>,
}

impl List {
    pub fn get(&self, key: &str) -> Option<&Arc<ItemInfo>> {
        self.by_key.get(key)
    }

    pub fn after(&self, key: Option<&str>) -> impl Iterator<Item = &Arc<ItemInfo>> + use<'_> {
        let start = key.map_or(Bound::Unbounded, Bound::Excluded);
        self.in_order.range::<str, _>((start, Bound::Unbounded)).map(|(_, info)| info)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<ItemInfo>> {
        self.in_order.values()
    }
}

impl Catalog {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<ItemInfo>> {
        [&self.tools, &self.resources, &self.templates, &self.prompts]
            .into_iter()
            .flat_map(List::iter)
    }

    /// The item that is listed under this name, URI or template.
    pub fn get(&self, kind: Kind, key: &str) -> Option<&Arc<ItemInfo>> {
        let key = &*to_ascii(key);
        match kind {
            Kind::Tool => self.tools.get(key),
            Kind::Prompt => self.prompts.get(key),
            _ => self.templates.get(key).or(self.resources.get(key)),
        }
    }

    fn list_mut(&mut self, kind: Kind, key: &str) -> &mut List {
        match kind {
            Kind::Tool => &mut self.tools,
            Kind::Prompt => &mut self.prompts,
            _ if key.contains('{') => &mut self.templates,
            _ => &mut self.resources,
        }
    }

    pub fn insert(&mut self, info: Arc<ItemInfo>) -> Result<(), String> {
        let key = info.key();
        let equivalent = self.router.equivalent(&info).cloned();
        let list = self.list_mut(info.kind(), key);
        if let Some(first) = list.get(key).or(equivalent.as_ref()) {
            return Err(info.fault(&format!("it clashes with {}", first.origin())));
        }
        list.by_key.insert(key.to_owned(), info.clone());
        list.in_order.insert(key.to_owned(), info.clone());
        self.router.insert(&info);
        Ok(())
    }

    pub fn remove(&mut self, kind: Kind, key: &str) -> Option<Arc<ItemInfo>> {
        let list = self.list_mut(kind, key);
        list.in_order.remove(key);
        let info = list.by_key.remove(key)?;
        self.router.remove(&info);
        Some(info)
    }

    /// An exact URI wins over any template.
    pub fn resource(&self, uri: &str) -> Option<Found> {
        let uri = &*to_ascii(uri);
        if let Some(exact) = self.resources.get(uri) {
            return Some(Found { info: exact.clone(), variables: "{}".to_owned() });
        }
        self.router.find(uri).map(|(info, variables)| Found { info, variables })
    }
}
