//! The graph, and what can be done to it. Nothing here touches the file.

use std::collections::HashSet;

use mcpfn::prelude::*;

#[data]
#[derive(Clone)]
#[serde(rename_all = "camelCase")]
pub struct Entity {
    /// What identifies it, such as `Ada Lovelace`.
    pub name: String,
    /// What kind of thing it is, such as `person`.
    pub entity_type: String,
    /// What is known about it, one fact to an item.
    pub observations: Vec<String>,
}

#[data]
#[derive(Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Relation {
    /// The subject's name.
    pub from: String,
    /// The object's name.
    pub to: String,
    /// The verb between them, such as `works_at`.
    pub relation_type: String,
}

#[data(output)]
#[derive(Default)]
pub struct Graph {
    pub entities: Vec<Entity>,
    pub relations: Vec<Relation>,
}

impl Entity {
    /// Whether any of its text contains `query`, in any letter case.
    pub fn mentions(&self, query: &str) -> bool {
        let query = query.to_lowercase();
        let mut texts = [&self.name, &self.entity_type].into_iter().chain(&self.observations);
        texts.any(|text| text.to_lowercase().contains(&query))
    }
}

impl Graph {
    pub fn entity_mut(&mut self, name: &str) -> Option<&mut Entity> {
        self.entities.iter_mut().find(|entity| entity.name == name)
    }

    /// The entities that are wanted, and every relation that starts or ends at one of them.
    pub fn select(mut self, is_wanted: impl Fn(&Entity) -> bool) -> Graph {
        self.entities.retain(is_wanted);
        let names: HashSet<_> = self.entities.iter().map(|entity| &entity.name).collect();
        self.relations.retain(|one| names.contains(&one.from) || names.contains(&one.to));
        self
    }
}

/// Appends the items that `list` did not have, and returns them. An item that is given twice is
/// added twice, as the official server does.
pub fn add_new<T: Clone>(
    list: &mut Vec<T>,
    mut items: Vec<T>,
    is_same: impl Fn(&T, &T) -> bool,
) -> Vec<T> {
    items.retain(|item| !list.iter().any(|known| is_same(known, item)));
    list.extend_from_slice(&items);
    items
}
