//! The tools, resources and prompts that a server offers.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use mcpfn_wire::kind::Kind;
use mcpfn_wire::syntax::to_ascii;
use mcpfn_wire::uri;

use super::fault::ItemFault;
use super::item_info::{ItemDetails, ItemInfo};
use super::router::{Router, rank};

/// The resource at a URI.
pub(crate) struct Found {
    pub info: Arc<ItemInfo>,
    /// The values of its template's variables, as a JSON object.
    pub variables: String,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub tools: List,
    pub resources: List,
    pub templates: List,
    pub prompts: List,
    pub events: List,
    by_uri: ByUri,
    /// The resources that a filter has left out, which no template may serve in their place.
    withheld: Option<Box<Catalog>>,
}

/// Finds what the list of resources does not hold under the very URI.
struct ByUri {
    templates: Router,
    /// Clients pass what is listed through a URL parser. These have what that changes.
    normalized: HashMap<String, Vec<Arc<ItemInfo>>>,
    normalized_templates: Router,
    /// The URIs that are listed with escapes, by what those stand for.
    escaped: HashMap<Vec<u8>, String>,
}

impl Default for ByUri {
    fn default() -> Self {
        ByUri {
            templates: Router::new(ItemInfo::template),
            normalized: HashMap::new(),
            normalized_templates: Router::new(ItemInfo::normalized_template),
            escaped: HashMap::new(),
        }
    }
}

impl ByUri {
    fn insert(&mut self, info: &Arc<ItemInfo>) {
        self.templates.insert(info);
        self.normalized_templates.insert(info);
        self.escaped.extend(escaped_uri(info).map(|uri| (uri::decoded(uri), uri.to_owned())));
        if let Some(uri) = normalized_uri(info) {
            self.normalized.entry(uri).or_default().push(info.clone());
        }
    }

    fn remove(&mut self, info: &Arc<ItemInfo>) {
        self.templates.remove(info);
        self.normalized_templates.remove(info);
        if let Some(uri) = escaped_uri(info) {
            self.escaped.remove(&uri::decoded(uri));
        }
        if let Some(Entry::Occupied(mut sharing)) =
            normalized_uri(info).map(|uri| self.normalized.entry(uri))
        {
            sharing.get_mut().retain(|other| !Arc::ptr_eq(other, info));
            if sharing.get().is_empty() {
                sharing.remove();
            }
        }
    }
}

fn escaped_uri(info: &ItemInfo) -> Option<&str> {
    info.uri().filter(|uri| info.template().is_none() && uri.contains('%'))
}

fn normalized_uri(info: &ItemInfo) -> Option<String> {
    let listed = info.uri().filter(|_| info.template().is_none())?;
    Some(uri::normalized(listed)).filter(|normal| normal != listed)
}

/// The items of one list, by name or URI.
#[derive(Default)]
pub(crate) struct List {
    by_key: foldhash::HashMap<String, Arc<ItemInfo>>,
    in_order: BTreeMap<String, Arc<ItemInfo>>,
    version: u64,
}

impl List {
    /// It differs after each change.
    #[cfg(feature = "search")]
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Arc<ItemInfo>> {
        self.by_key.get(key)
    }

    pub(crate) fn after(
        &self,
        key: Option<&str>,
    ) -> impl Iterator<Item = &Arc<ItemInfo>> + use<'_> {
        let start = key.map_or(Bound::Unbounded, Bound::Excluded);
        self.in_order.range::<str, _>((start, Bound::Unbounded)).map(|(_, info)| info)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<ItemInfo>> {
        self.in_order.values()
    }
}

impl Catalog {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<ItemInfo>> {
        [&self.tools, &self.resources, &self.templates, &self.prompts, &self.events]
            .into_iter()
            .flat_map(List::iter)
    }

    /// The item that is listed under this name, URI or template.
    pub(crate) fn get(&self, kind: Kind, key: &str) -> Option<&Arc<ItemInfo>> {
        let key = &*to_ascii(key);
        match kind {
            Kind::Tool => self.tools.get(key),
            Kind::Prompt => self.prompts.get(key),
            Kind::Event => self.events.get(key),
            _ => self.templates.get(key).or(self.resources.get(key)),
        }
    }

    fn list_mut(&mut self, kind: Kind, key: &str) -> &mut List {
        match kind {
            Kind::Tool => &mut self.tools,
            Kind::Prompt => &mut self.prompts,
            Kind::Event => &mut self.events,
            _ if key.contains('{') => &mut self.templates,
            _ => &mut self.resources,
        }
    }

    pub(crate) fn insert(&mut self, info: Arc<ItemInfo>) -> Result<(), ItemFault> {
        let key = info.key();
        let equivalent = self.by_uri.templates.equivalent(&info).cloned();
        let list = self.list_mut(info.kind(), key);
        if let Some(first) = list.get(key).or(equivalent.as_ref()) {
            return Err(ItemFault::Clash { item: info.origin(), first: first.origin() });
        }
        list.version += 1;
        list.by_key.insert(key.to_owned(), info.clone());
        list.in_order.insert(key.to_owned(), info.clone());
        self.by_uri.insert(&info);
        Ok(())
    }

    pub(crate) fn remove(&mut self, kind: Kind, key: &str) -> Option<Arc<ItemInfo>> {
        let list = self.list_mut(kind, key);
        list.version += 1;
        list.in_order.remove(key);
        let info = list.by_key.remove(key)?;
        self.by_uri.remove(&info);
        Some(info)
    }

    pub(crate) fn withhold(&mut self, info: Arc<ItemInfo>) {
        // One that clashes has the same URIs as one that is there.
        let _ = self.withheld.get_or_insert_default().insert(info);
    }

    pub(crate) fn withheld_resource(&self, uri: &str) -> Option<Found> {
        self.withheld.as_ref()?.resource(uri)
    }

    /// Whether `uri` would reach a resource that was left out, and not the one that it does reach.
    pub(crate) fn withholds(&self, uri: &str, reached: &Found) -> bool {
        let Some((withheld, template)) = self.withheld.as_ref().zip(reached.info.template()) else {
            return false;
        };
        let mut spellings =
            [uri.to_owned()].into_iter().chain(withheld.other_spellings(uri, reached));
        spellings.any(|uri| {
            let found = withheld.as_spelled(&to_ascii(&uri));
            found.is_some_and(|left_out| left_out.info.template().map(rank) < Some(rank(template)))
        })
    }

    /// A template decodes its variables, so escapes that change none of them must not change which
    /// resource is found. They would get past the scopes of the one that was meant.
    pub(crate) fn resource(&self, uri: &str) -> Option<Found> {
        let uri = &*to_ascii(uri);
        let found = self.as_spelled(uri)?;
        if found.info.template().is_none() || (!uri.contains('%') && self.by_uri.escaped.is_empty())
        {
            return Some(found);
        }
        let mut others = self.other_spellings(uri, &found).filter_map(|uri| self.as_spelled(&uri));
        let meant = others.find(|other| !Arc::ptr_eq(&other.info, &found.info));
        drop(others);
        Some(meant.unwrap_or(found))
    }

    /// The other URIs that give the template of `found` the very same variables.
    fn other_spellings(&self, uri: &str, found: &Found) -> impl Iterator<Item = String> {
        let decoded = uri::decoded(uri);
        let listed = self.by_uri.escaped.get(&decoded).cloned();
        let spellings = [listed, String::from_utf8(decoded).ok()].into_iter().flatten();
        let spellings = spellings.chain([true, false].map(|slashes| uri::plainest(uri, slashes)));
        spellings.map(|uri| to_ascii(&uri).into_owned()).filter(|uri| {
            let mut templates =
                found.info.template().into_iter().chain(found.info.normalized_template());
            templates.any(|template| template.capture(uri).as_ref() == Some(&found.variables))
        })
    }

    /// An exact URI wins over any template, and one as it is listed over one that was normalized.
    fn as_spelled(&self, uri: &str) -> Option<Found> {
        let others = Some(&self.by_uri.normalized).filter(|others| !others.is_empty());
        let normalized = || others?.get(&*uri::encoded(uri))?.first();
        match self.resources.get(uri).or_else(normalized) {
            Some(exact) => Some(Found { info: exact.clone(), variables: "{}".to_owned() }),
            None => self.templated(uri),
        }
    }

    /// `uri` must be ASCII.
    pub(crate) fn templated(&self, uri: &str) -> Option<Found> {
        let ByUri { templates, normalized_templates, .. } = &self.by_uri;
        let found = templates.find(uri).or_else(|| normalized_templates.find(&uri::encoded(uri)));
        found.map(|(info, variables)| Found { info, variables })
    }
}
