//! Shows arguments as their function will get them, with the defaults of those that are absent.

use serde_json::Value;

use crate::compile::{Compiled, NULL, Node};

impl Compiled {
    pub fn fill_in_defaults(&self, node: &Node, value: &mut Value) {
        if !value.is_object() && !value.is_array() {
            return;
        }
        // The fields of an enum belong to one variant each, so only an `Option` is looked into.
        let layers = self.layers_through(node, |layer| {
            let options = layer.unions.iter().filter_map(|union| match union.branches[..] {
                [some, none] if self[none].types == NULL => Some(some),
                _ => None,
            });
            layer.all_of.iter().copied().chain(options)
        });
        for layer in layers {
            match value {
                Value::Object(members) => {
                    for property in &layer.properties {
                        let Some(inner) = property.node.map(|id| &self[id]) else { continue };
                        match members.get_mut(&property.name) {
                            Some(member) => self.fill_in_defaults(inner, member),
                            None => members.extend(
                                default_of(inner).map(|default| (property.name.clone(), default)),
                            ),
                        }
                    }
                }
                Value::Array(items) => {
                    let Some(inner) = layer.items.map(|id| &self[id]) else { continue };
                    items.iter_mut().for_each(|item| self.fill_in_defaults(inner, item));
                }
                _ => {}
            }
        }
    }
}

/// A null would say nothing, or would seem to clear a patch.
fn default_of(node: &Node) -> Option<Value> {
    node.default.as_ref()?.parse().ok().filter(|default: &Value| !default.is_null())
}
