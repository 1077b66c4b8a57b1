//! What a call's arguments will take in memory, which depends on the types that they become.

use mcpfn_wire::json;
use mcpfn_wire::weight::Prices;

use crate::compile::{Compiled, Node, NodeId, OBJECT};
use crate::input::Input;

/// Up to this weight as a tree, the types are not worth looking at.
const LIGHT: usize = 1 << 20;

impl Input {
    /// The weight of `arguments`, which are a JSON object.
    pub fn weigh(&self, arguments: &str) -> usize {
        let as_tree = Prices::TREE.of(arguments);
        if as_tree <= LIGHT || !self.rules.derived {
            return as_tree;
        }
        let compiled = &self.compiled;
        let root = compiled.root();
        // Where arguments are flattened, serde gathers them all before it knows their types.
        let is_gathered = self.named.len() != root.properties.len() || !root.all_of.is_empty();
        let prices_of = |node| prices(compiled, node, is_gathered);
        let known: Vec<_> = root
            .properties
            .iter()
            .map(|property| property.node.map(|id| prices_of(&compiled[id])))
            .collect();
        let others =
            if is_gathered || self.named.is_empty() { prices_of(root) } else { Prices::LISTS };
        let mut weight = 0usize;
        json::each_member(arguments, &mut |key, raw| {
            let position = root.properties.iter().position(|property| property.answers_to(key));
            let prices = position.and_then(|position| known[position]).unwrap_or(others);
            weight = weight.saturating_add(Prices::TREE.of_member()).saturating_add(prices.of(raw));
        });
        weight
    }
}

/// Those of the heaviest type that is anywhere in `node`.
fn prices(compiled: &Compiled, node: &Node, is_gathered: bool) -> Prices {
    let is_tree = |node: &&Node| {
        let refers = !node.all_of.is_empty() || !node.unions.is_empty();
        let is_free = node.types & OBJECT != 0 && node.properties.is_empty() && !refers;
        let is_map = !node.pattern_properties.is_empty()
            || node.additional.or(node.unevaluated).is_some_and(|id| compiled[id].types != 0);
        is_free || is_map || node.unique
    };
    let is_struct = |node: &&Node| !node.properties.is_empty() || !node.unions.is_empty();
    let nodes = compiled.layers_through(node, inner_nodes);
    if nodes.iter().any(is_tree) {
        Prices::TREE
    } else if is_gathered || nodes.iter().any(is_struct) {
        Prices::STRUCTS
    } else {
        Prices::LISTS
    }
}

fn inner_nodes(node: &Node) -> Vec<NodeId> {
    let branches = node.unions.iter().flat_map(|union| &union.branches);
    let listed = node.all_of.iter().chain(branches).chain(&node.prefix_items).copied();
    let properties = node.properties.iter().filter_map(|property| property.node);
    listed.chain(properties).chain(node.items).collect()
}
