//! What `#[mcp(..)]` on an `impl` or a module gives to the items inside it.

use mcpfn_wire::kind::Kind;

use super::item::Item;

/// The options of one `#[mcp(..)]`.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Defaults<'a> {
    pub scopes: &'a [&'a str],
    pub tags: &'a [&'a str],
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
}

impl Defaults<'_> {
    /// Scopes and tags add to the item's own, so that no guard is dropped. Its own hints win.
    pub fn apply(&self, mut item: Item) -> Item {
        for (own, more) in [(&mut item.scopes, self.scopes), (&mut item.tags, self.tags)] {
            own.retain(|one| !more.contains(&one.as_str()));
            own.splice(..0, more.iter().copied().map(String::from));
        }
        if item.kind != Kind::Tool {
            return item;
        }
        let own = item.field("annotations").clone();
        // A tool that says one of these two must not be given the other.
        let read_only = self.read_only.filter(|_| own["destructiveHint"] != true);
        let destructive = self.destructive.filter(|_| own["readOnlyHint"] != true);
        type Set = fn(Item, bool) -> Item;
        let hints: [(_, _, Set); 4] = [
            ("readOnlyHint", read_only, Item::read_only),
            ("destructiveHint", destructive, Item::destructive),
            ("idempotentHint", self.idempotent, Item::idempotent),
            ("openWorldHint", self.open_world, Item::open_world),
        ];
        hints.into_iter().fold(item, |item, (key, value, set)| match value {
            Some(value) if own[key].is_null() => set(item, value),
            _ => item,
        })
    }
}
