//! `unevaluatedProperties`: the members that no passing part of a schema has looked at.

use std::borrow::Cow;

use mcpfn_wire::json;

use crate::compile::{Node, NodeId};
use crate::conform::Walk;
use crate::fault::Path;

impl<'s> Walk<'s> {
    /// Holds those members of the object `raw` to `rest`. The other keywords of `node` come first,
    /// as their repairs decide which branches pass.
    pub(crate) fn unevaluated(
        &mut self,
        node: &'s Node,
        rest: &'s Node,
        raw: &str,
        path: &Path,
    ) -> Option<String> {
        let members = json::members(raw)?;
        let schema = self.schema;
        let layers = if self.rules.derived {
            // serde lets a flattened enum take the fields of any variant.
            schema.layers(node)
        } else {
            schema.layers_through(node, |layer| self.passing_parts(layer, raw))
        };
        let has_inner_rest = layers[1..].iter().any(|layer| layer.unevaluated.is_some());
        let takes_the_rest =
            has_inner_rest || layers.iter().any(|layer| layer.additional.is_some());
        if takes_the_rest && !self.rules.derived {
            return None;
        }
        let mut changed = false;
        let mut kept = Vec::with_capacity(members.len());
        for (key, value) in &members {
            let here = Path::Key(path, key);
            let mut repaired = None;
            if node.additional.is_none() && !layers.iter().any(|layer| evaluates(layer, key)) {
                match rest.types {
                    0 => self.fault(&here, || "this key is not allowed".to_owned()),
                    _ => repaired = self.value(rest, value, &here),
                }
            }
            changed |= repaired.is_some();
            kept.push((&**key, repaired.map_or(Cow::Borrowed(*value), Cow::Owned)));
        }
        changed.then(|| json::object(kept))
    }

    fn passing_parts(&mut self, node: &Node, raw: &str) -> Vec<NodeId> {
        let mut parts = node.all_of.clone();
        let branches = node.unions.iter().flat_map(|union| &union.branches);
        parts.extend(branches.filter(|&&branch| self.fits(branch, raw)));
        match node.condition {
            Some([test, then, _]) if self.fits(test, raw) => parts.extend([test, then]),
            Some([_, _, otherwise]) => parts.push(otherwise),
            None => {}
        }
        parts
    }
}

/// To require a key is not to look at its value.
fn evaluates(layer: &Node, key: &str) -> bool {
    layer.properties.iter().any(|property| property.node.is_some() && property.answers_to(key))
        || layer.pattern_properties.iter().any(|(pattern, _)| pattern.is_match(key))
}
