//! The keys that no part of an object's schema names. To pass over one could turn a filter that a
//! model got wrong into no filter at all.

use mcpfn_wire::json::{self, Members};

use crate::compile::{Node, NodeId, OBJECT, Property};
use crate::conform::{UnknownKeys, Walk, declares};
use crate::fault::{Path, is_misspelling};

/// What hosts add to a call's arguments by themselves.
const HOST_KEYS: &[&str] = &[
    // n8n
    "toolCallId",
    "sessionId",
    "chatInput",
    // Gemini CLI and Antigravity
    "wait_for_previous",
    "waitForPreviousTools",
    "toolAction",
    "toolSummary",
    // Cline, Kiro and others
    "task_progress",
    "__tool_use_purpose",
    "tool_call_description",
    "_meta",
    // For model APIs that refuse a tool with no parameters
    "random_string",
    "_placeholder",
    "_dummy",
];
/// These are ordinary words, so they count only where a host would have added them.
const BESIDE_N8N_KEYS: &str = "action";
const WITHOUT_PARAMETERS: &[&str] = &["input", "reason"];

/// The most keys that a refusal lists.
const MOST_LISTED: usize = 40;

/// Whether a host has added `key` to a call's arguments by itself.
pub fn is_from_host(key: &str, members: &Members, has_parameters: bool) -> bool {
    let is_from_n8n = || members.iter().any(|(key, _)| key == "toolCallId" || key == "chatInput");
    HOST_KEYS.contains(&key)
        || (key == BESIDE_N8N_KEYS && is_from_n8n())
        || (WITHOUT_PARAMETERS.contains(&key) && !has_parameters)
}

fn properties<'a>(layers: &'a [&Node]) -> impl Iterator<Item = &'a Property> {
    layers.iter().flat_map(|layer| &layer.properties)
}

fn expected_keys(layers: &[&Node]) -> String {
    let mut names = Vec::new();
    for property in properties(layers) {
        let name = format!("`{}`", property.name);
        if names.len() == MOST_LISTED {
            names.push("and more".to_owned());
            break;
        } else if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() {
        return "there are no arguments".to_owned();
    }
    format!("the keys here are {}", names.join(", "))
}

impl<'s> Walk<'s> {
    pub(crate) fn unknown_keys(
        &mut self,
        node: &'s Node,
        raw: &str,
        path: &Path,
    ) -> Option<String> {
        let schema = self.schema;
        let is_root = matches!(path, Path::Root);
        let all_layers = schema.layers_through(node, |layer| {
            let branches = layer.unions.iter().flat_map(|union| &union.branches);
            layer.all_of.iter().chain(branches).chain(layer.condition.iter().flatten()).copied()
        });
        let is_map = |layer: &&Node| {
            layer.additional.or(layer.unevaluated).is_some_and(|id| schema[id].types != 0)
                || !layer.pattern_properties.is_empty()
        };
        let has_properties = properties(&all_layers).next().is_some();
        // An object whose schema names nothing is free-form, unless it is a call's arguments.
        if all_layers.iter().any(is_map) || (!has_properties && !is_root) {
            return None;
        }
        let members: Members = json::members(raw)?;
        let refuses = match self.rules.unknown_keys {
            UnknownKeys::RefuseAtTop => is_root,
            rule => matches!(rule, UnknownKeys::Refuse | UnknownKeys::RefuseEvenFromHosts),
        };
        let own_layers = (refuses && self.rules.derived)
            .then(|| schema.layers_through(node, |layer| self.parts_that_serde_reads(layer, raw)));
        let layers = own_layers.as_ref().unwrap_or(&all_layers);
        if members.iter().all(|(key, _)| declares(layers, key)) {
            return None;
        }
        let absent: Vec<_> = properties(layers)
            .filter(|property| !members.iter().any(|(key, _)| property.answers_to(key)))
            .collect();
        let takes_host_keys =
            is_root && self.rules.unknown_keys != UnknownKeys::RefuseEvenFromHosts;
        for (key, value) in members.iter().filter(|(key, _)| !declares(layers, key)) {
            let here = Path::Key(path, key);
            // OpenAI's strict mode sends null for the fields of every other variant.
            let is_left_empty = *value == "null" && declares(&all_layers, key);
            if is_left_empty || (is_root && self.ignored_keys.contains(&&**key)) {
                continue;
            }
            if let Some(meant) = absent.iter().find(|property| is_misspelling(key, &property.name))
            {
                self.fault(&here, || format!("unknown key; did you mean `{}`?", meant.name));
            } else if refuses && !(takes_host_keys && is_from_host(key, &members, has_properties)) {
                self.fault(&here, || format!("unknown key; {}", expected_keys(layers)));
            }
        }
        // serde may know one of these keys as an alias, which would slip a value past its bounds.
        (self.rules.derived && !absent.is_empty() && schema.is_bounded()).then(|| {
            let known = members.iter().filter(|(key, _)| declares(layers, key));
            json::object(known.map(|(key, value)| (key, value)))
        })
    }

    /// serde takes the first variant that fits, and drops the fields of any other in silence.
    fn parts_that_serde_reads(&mut self, node: &Node, raw: &str) -> Vec<NodeId> {
        let mut parts = node.all_of.clone();
        for union in &node.unions {
            let mut objects = union.branches.clone();
            objects.retain(|&id| self.schema[id].types & OBJECT != 0);
            let has_choice = objects.len() > 1;
            match objects.iter().find(|&&id| has_choice && self.fits(id, raw)) {
                Some(&chosen) => parts.push(chosen),
                None => parts.extend(objects),
            }
        }
        parts
    }
}
