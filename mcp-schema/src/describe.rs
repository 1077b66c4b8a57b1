//! Says in words what a schema expects.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::compile::*;

type Choices<'a> = Option<Vec<&'a Value>>;

const MOST_VALUES: usize = 40;
/// Past this many nodes, a part is told only by its type.
const MOST_NODES: usize = 100;

impl Compiled {
    /// For example: `an integer (at least 1, at most 100)`.
    pub fn expected(&self, node: &Node) -> String {
        self.expected_within(node, &mut { MOST_NODES })
    }

    fn expected_within(&self, node: &Node, nodes_left: &mut usize) -> String {
        if *nodes_left == 0 {
            return type_words(node.types);
        }
        *nodes_left -= 1;
        if let Some(values) = self.choices(node) {
            let shown: Vec<_> = values.iter().take(MOST_VALUES).map(ToString::to_string).collect();
            return match values.len() {
                1 => shown.concat(),
                ..=MOST_VALUES => format!("one of {}", shown.join(", ")),
                all => format!("one of {}, and {} more", shown.join(", "), all - MOST_VALUES),
            };
        }
        let branches = node.unions.iter().flat_map(|union| &union.branches).map(|&id| &self[id]);
        let branches: Vec<_> = branches.filter(|branch| branch.types != NULL).collect();
        let mut text = match (&node.all_of[..], &branches[..]) {
            _ if !node.properties.is_empty() => format!("an object with {}", self.keys(node)),
            (_, [_, ..]) => {
                let mut each: Vec<_> = branches
                    .iter()
                    .map(|branch| self.expected_within(branch, nodes_left))
                    .collect();
                each.dedup();
                each.join(", or ")
            }
            ([part, ..], _) => self.expected_within(&self[*part], nodes_left),
            _ => type_words(node.types),
        };
        let notes = notes(node, false);
        if !notes.is_empty() {
            text += &format!(" ({})", notes.join(", "));
        }
        text
    }

    fn keys(&self, node: &Node) -> String {
        let any_required = node.properties.iter().any(|property| property.required);
        let shown = node.properties.iter().filter(|property| property.required == any_required);
        let keys = shown.take(8).map(|property| {
            match property.node.and_then(|id| self[id].values.as_deref()) {
                Some([tag]) => format!("`{}` = {tag}", property.name),
                _ => format!("`{}`", property.name),
            }
        });
        keys.collect::<Vec<_>>().join(", ")
    }

    /// Every value but null that `node` allows, if they can be listed.
    pub fn choices<'a>(&'a self, node: &'a Node) -> Choices<'a> {
        self.choices_of(node, &mut HashMap::new())
    }

    /// `known` has the answer for each node met so far, as many paths can lead to one.
    fn choices_of<'a>(
        &'a self,
        node: &'a Node,
        known: &mut HashMap<NodeId, Choices<'a>>,
    ) -> Choices<'a> {
        if let Some(values) = &node.values {
            return Some(values.iter().filter(|value| !value.is_null()).collect());
        }
        let mut inner = |id: NodeId| {
            if !known.contains_key(&id) {
                let choices = self.choices_of(&self[id], known);
                known.insert(id, choices);
            }
            known[&id].clone()
        };
        if let Some(choices) = node.all_of.iter().find_map(|&id| inner(id)) {
            return Some(choices);
        }
        node.unions.iter().find_map(|union| {
            let mut all = Vec::new();
            let mut listed = HashSet::new();
            for &branch in union.branches.iter().filter(|&&id| self[id].types != NULL) {
                all.extend(inner(branch)?.into_iter().filter(|&value| listed.insert(value)));
            }
            Some(all)
        })
    }
}

fn type_words(types: Types) -> String {
    let words = [
        (STRING, "a string"),
        if types & FRACTION != 0 { (FRACTION, "a number") } else { (INTEGER, "an integer") },
        (BOOLEAN, "true or false"),
        (ARRAY, "an array"),
        (OBJECT, "an object"),
    ];
    match types {
        0 => "nothing".to_owned(),
        NULL => "null".to_owned(),
        ANY => "any JSON value".to_owned(),
        _ => words
            .iter()
            .filter(|(one, _)| types & one != 0)
            .map(|word| word.1)
            .collect::<Vec<_>>()
            .join(" or "),
    }
}

/// A node's own bounds and format. The range of its integer type is noise unless `with_range`.
pub fn notes(node: &Node, with_range: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let (least, most) = node.format.as_deref().map(natural_range).unwrap_or_default();
    for (bound, natural, words) in [
        (node.minimum, least, ["at least", "more than"]),
        (node.maximum, most, ["at most", "less than"]),
    ] {
        if let Some((limit, exclusive)) = bound
            && (with_range
                || exclusive
                || natural.map(crate::number::Number::Integer) != Some(limit))
        {
            notes.push(format!("{} {limit}", words[usize::from(exclusive)]));
        }
    }
    notes.extend(node.multiple_of.map(|step| format!("a multiple of {step}")));
    for (count, types, [one, many]) in [
        (node.length, STRING, ["character", "characters"]),
        (node.item_count, ARRAY, ["item", "items"]),
        (node.property_count, OBJECT, ["entry", "entries"]),
    ] {
        let (words, last) = match count {
            _ if node.types & types == 0 => continue,
            (Some(least), Some(most)) if least == most => ("exactly".to_owned(), most),
            (Some(least), Some(most)) => (format!("{least} to"), most),
            (Some(least), None) => ("at least".to_owned(), least),
            (None, Some(most)) => ("at most".to_owned(), most),
            (None, None) => continue,
        };
        notes.push(format!("{words} {last} {}", if last == 1 { one } else { many }));
    }
    notes.extend(node.unique.then(|| "no repeats".to_owned()));
    notes.extend(node.pattern.iter().map(|pattern| format!("matching `{pattern}`")));
    notes.extend(
        node.format
            .iter()
            .filter(|_| node.types & STRING != 0)
            .map(|format| format!("format {format}")),
    );
    notes
}
