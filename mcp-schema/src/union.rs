//! Picks the branch of a union that a value is meant for.

use mcpfn_wire::json::{self, Members};

use crate::compile::*;
use crate::conform::{Rules, Walk, is_listed};
use crate::fault::Path;

impl<'s> Walk<'s> {
    pub(crate) fn union(
        &mut self,
        node: &Node,
        union: &'s Union,
        raw: &str,
        path: &Path,
    ) -> Option<String> {
        let schema = self.schema;
        let found = type_of(raw);
        let members = (found == OBJECT).then(|| json::members(raw)).flatten();
        let candidates: Vec<&Node> = (union.branches.iter().map(|&id| &schema[id]))
            .filter(|branch| {
                branch.types & found != 0 && could_be(schema, branch, raw, members.as_ref())
            })
            .collect();
        if let [only] = candidates[..]
            && (found & (OBJECT | ARRAY) != 0
                || union
                    .branches
                    .iter()
                    .all(|&id| schema[id].types == NULL || std::ptr::eq(&schema[id], only)))
        {
            return self.layer(only, raw, path);
        }

        // A branch that takes the value as it is wins over any repair.
        let as_sent = Rules { repair: false, ..self.rules };
        let mut fitting = Vec::new();
        for &branch in &candidates {
            let (repaired, faults) =
                self.attempt(as_sent, true, |walk| walk.layer(branch, raw, path));
            if faults.count == 0 {
                fitting.push(repaired);
                if !union.exclusive {
                    break;
                }
            } else if self.rules.derived
                && self.rules.bounds
                && !union.exclusive
                && schema.is_bounded()
            {
                // serde takes the first variant of the right shape, so that one's bounds decide.
                let by_shape = Rules { bounds: false, ..as_sent };
                if self.attempt(by_shape, true, |walk| walk.layer(branch, raw, path)).1.count == 0 {
                    return self.layer(branch, raw, path);
                }
            }
        }
        if fitting.len() > 1 {
            self.fault(path, || "fits more than one of its alternatives".to_owned());
        }
        if let Some(repaired) = fitting.pop() {
            return repaired;
        }

        for branch in union
            .branches
            .iter()
            .map(|&id| &schema[id])
            .filter(|_| found == STRING || found & NUMBER != 0)
        {
            let Some(retyped) = self.retype(raw, branch.types & !found) else {
                continue;
            };
            let (repaired, faults) =
                self.attempt(self.rules, true, |walk| walk.layer(branch, &retyped, path));
            if faults.count == 0 {
                return self.settle(node, union, repaired.unwrap_or(retyped), path);
            }
        }
        let attempts = candidates
            .iter()
            .map(|branch| self.attempt(self.rules, false, |walk| walk.layer(branch, raw, path)));
        match attempts.min_by_key(|(_, faults)| faults.count) {
            Some((Some(repaired), faults)) if faults.count == 0 => {
                self.settle(node, union, repaired, path)
            }
            Some((repaired, faults)) if faults.count == 0 || found & (OBJECT | ARRAY) != 0 => {
                self.faults.absorb(faults);
                repaired
            }
            _ => {
                self.mismatch_of_union(node, union, raw, path);
                None
            }
        }
    }

    /// A value that was repaired for one branch may now have the shape of an earlier one.
    fn settle(
        &mut self,
        node: &Node,
        union: &'s Union,
        repaired: String,
        path: &Path,
    ) -> Option<String> {
        let as_sent = Rules { repair: false, ..self.rules };
        if self.rules.repair && self.rules.derived && !union.exclusive && self.schema.is_bounded() {
            // Its nulls have been read once, and now mean what they do in any other mode.
            let as_sent = Rules { strict_mode: false, ..as_sent };
            let (_, faults) =
                self.attempt(as_sent, false, |walk| walk.union(node, union, &repaired, path));
            self.faults.absorb(faults);
        }
        Some(repaired)
    }

    fn mismatch_of_union(&mut self, node: &Node, union: &Union, raw: &str, path: &Path) {
        if node.properties.is_empty() {
            return self.mismatch(node, raw, path);
        }
        // A flattened enum: the struct's own fields are not what is wrong.
        let schema = self.schema;
        self.fault(path, || {
            let each: Vec<_> =
                union.branches.iter().map(|&id| schema.expected(&schema[id])).collect();
            format!("expected {}, got {}", each.join(", or "), json::excerpt(raw))
        });
    }
}

/// Rules a branch out by its tag, without going into its other members.
fn could_be(schema: &Compiled, branch: &Node, raw: &str, members: Option<&Members>) -> bool {
    let Some(members) = members else { return is_listed(branch, raw) };
    let is_external_tag =
        branch.properties.len() == 1 && branch.additional.is_some_and(|id| schema[id].types == 0);
    branch.properties.iter().all(|property| {
        let tag = property
            .node
            .map(|id| &schema[id])
            .filter(|node| matches!(node.values.as_deref(), Some([serde_json::Value::String(_)])));
        match members.iter().find(|(key, _)| property.answers_to(key)) {
            Some((_, value)) => tag.is_none_or(|tag| is_listed(tag, value)),
            None => !(property.required && (tag.is_some() || is_external_tag)),
        }
    })
}
