//! What a source reads and changes of its server's catalog. None of it grows with the items of other
//! sources, but for the search of templates.

use std::sync::Arc;

use mcpfn_wire::kind::Kind;

use super::changes::Change;
use super::item::Item;
use super::item_info::{ItemDetails, ItemInfo};
use super::server::Server;
use crate::base::error::BuildError;

/// A server, as its source sees it.
pub trait Host {
    /// Whether something other than the source has an item with this name or URI.
    fn has_own(&self, kind: Kind, key: &str) -> bool;

    /// The resource templates that are not the source's.
    fn own_templates(&self) -> Vec<Arc<ItemInfo>>;

    /// Whose resource `uri` reaches, or would but for a filter: the name of one of the source's
    /// servers, or else the empty text.
    fn origin_at(&self, uri: &str) -> Option<String>;

    /// Takes the source's items with these keys away, and adds others, atomically.
    fn swap(&self, removed: &[(Kind, String)], added: Vec<Item>) -> Result<(), BuildError>;
}

impl Host for Server {
    fn has_own(&self, kind: Kind, key: &str) -> bool {
        self.catalog().get(kind, key).is_some_and(|info| !info.is_from_own_source())
    }

    fn own_templates(&self) -> Vec<Arc<ItemInfo>> {
        self.catalog().templates.iter().filter(|info| !info.is_from_own_source()).cloned().collect()
    }

    fn origin_at(&self, uri: &str) -> Option<String> {
        let catalog = self.catalog();
        let info = catalog.resource(uri).or_else(|| catalog.withheld_resource(uri))?.info;
        let foreign = info.foreign().filter(|_| info.is_from_own_source());
        Some(foreign.map_or("", |foreign| foreign.origin()).to_owned())
    }

    fn swap(&self, removed: &[(Kind, String)], added: Vec<Item>) -> Result<(), BuildError> {
        let added = self.prepare(added)?;
        let find = || {
            let catalog = self.catalog();
            let found = removed.iter().filter_map(|(kind, key)| catalog.get(*kind, key));
            found.filter(|info| info.is_from_own_source()).cloned().collect()
        };
        self.change(|| Change { removed: find(), added }).map(|_| ())
    }
}
