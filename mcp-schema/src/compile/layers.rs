//! Follows references and unions, which describe one value with several nodes.
//!
//! Many paths can lead to one node, so everything here looks at each node once.

use std::collections::HashSet;

use super::{Compiled, Node, NodeId, Types};
use crate::error::SchemaError;

/// How many references and unions may follow one another without going into a value.
const DEEPEST: usize = 256;

/// For each node, the types that can pass it and all that it refers to.
pub(crate) fn reachable_types(nodes: &[Node]) -> Result<Vec<Types>, SchemaError> {
    let mut search = Search { nodes, found: vec![None; nodes.len()], path: Vec::new() };
    (0..nodes.len()).map(|id| Ok(search.reach(id)?.types)).collect()
}

#[derive(Clone, Copy)]
struct Reach {
    types: Types,
    /// The length of the longest chain of nodes that starts here.
    depth: usize,
}

struct Search<'a> {
    nodes: &'a [Node],
    found: Vec<Option<Reach>>,
    path: Vec<NodeId>,
}

impl Search<'_> {
    fn reach(&mut self, id: NodeId) -> Result<Reach, SchemaError> {
        let known = self.found[id];
        if self.path.len() + known.map_or(1, |known| known.depth) > DEEPEST {
            return Err(SchemaError::TooDeep { most: DEEPEST });
        }
        if let Some(known) = known {
            return Ok(known);
        }
        if self.path.contains(&id) {
            return Err(SchemaError::Circular);
        }
        self.path.push(id);
        let node = &self.nodes[id];
        let mut depth = 1;
        let mut types_of = |inner: NodeId| {
            let reach = self.reach(inner)?;
            depth = depth.max(reach.depth + 1);
            Ok::<_, SchemaError>(reach.types)
        };
        let mut types = node.types;
        for &part in &node.all_of {
            types &= types_of(part)?;
        }
        for union in &node.unions {
            let mut any = 0;
            for &branch in &union.branches {
                any |= types_of(branch)?;
            }
            types &= any;
        }
        for &test in node.not.iter().chain(node.condition.iter().flatten()) {
            types_of(test)?;
        }
        self.path.pop();
        Ok(*self.found[id].insert(Reach { types, depth }))
    }
}

impl Compiled {
    /// `node`, and every node that describes the same value through a reference or a union.
    pub fn layers<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        self.layers_through(node, |layer| {
            let branches = layer.unions.iter().flat_map(|union| &union.branches);
            layer.all_of.iter().chain(branches).copied()
        })
    }

    /// `node`, and every node that `next` leads to from it, in the order of the schema.
    pub fn layers_through<'a, Next>(
        &'a self,
        node: &'a Node,
        mut next: impl FnMut(&'a Node) -> Next,
    ) -> Vec<&'a Node>
    where
        Next: IntoIterator<Item = NodeId, IntoIter: DoubleEndedIterator>,
    {
        let mut layers = vec![node];
        let mut seen = HashSet::new();
        let mut open: Vec<_> = next(node).into_iter().rev().collect();
        while let Some(id) = open.pop() {
            if seen.insert(id) {
                layers.push(&self[id]);
                open.extend(next(&self[id]).into_iter().rev());
            }
        }
        layers
    }
}
