//! Holds JSON text to a schema. Text that fits is only read; the rest is repaired or explained.

use std::borrow::Cow;
use std::collections::HashSet;

use mcpfn_wire::json;
use mcpfn_wire::weight::{Prices, tree_within};
use serde_json::Value;

use crate::compile::*;
use crate::describe::notes;
use crate::fault::{Faults, Path};
use crate::number::Number;
use crate::{formats, patch, repair};

/// How forgiving a check is.
#[derive(Clone, Copy, PartialEq)]
pub struct Rules {
    pub repair: bool,
    pub unknown_keys: UnknownKeys,
    /// The schema was derived, so serde reads the value next, in its own way.
    pub derived: bool,
    /// Bounds that serde knows nothing of are checked.
    pub bounds: bool,
    /// Dates and times are held to their usual shapes.
    pub formats: bool,
    /// The client was shown OpenAI's strict mode, in which null stands for an absent value.
    pub strict_mode: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UnknownKeys {
    Allow,
    RefuseMisspelled,
    /// Deeper ones are passed on with their object, for another server to judge.
    RefuseAtTop,
    /// All but those that hosts add to a call's arguments.
    Refuse,
    RefuseEvenFromHosts,
}

impl Rules {
    /// What the schema says, no more and no less.
    pub const EXACT: Rules = Rules {
        repair: false,
        unknown_keys: UnknownKeys::Allow,
        derived: false,
        bounds: true,
        formats: false,
        strict_mode: false,
    };
    pub const FORGIVING: Rules = Rules {
        repair: true,
        unknown_keys: UnknownKeys::RefuseMisspelled,
        derived: true,
        ..Rules::EXACT
    };
}

impl Compiled {
    /// The valid JSON text `raw` with its repairs made, and the faults that remain.
    pub fn conform<'a>(&self, raw: &'a str, rules: Rules) -> (Cow<'a, str>, Faults) {
        self.conform_to(self.root(), raw, rules, &[])
    }

    /// The same, with some unknown keys allowed at the top. `*` stands for all, at any depth.
    pub fn conform_ignoring<'a>(
        &self,
        raw: &'a str,
        mut rules: Rules,
        ignored_keys: &[&str],
    ) -> (Cow<'a, str>, Faults) {
        if ignored_keys.contains(&"*") {
            rules.unknown_keys = UnknownKeys::RefuseMisspelled;
        }
        self.conform_to(self.root(), raw, rules, ignored_keys)
    }

    pub fn fits(&self, id: NodeId, raw: &str) -> bool {
        self.conform_to(&self[id], raw, Rules::EXACT, &[]).1.count == 0
    }

    fn conform_to<'a>(
        &self,
        node: &Node,
        raw: &'a str,
        rules: Rules,
        ignored_keys: &[&str],
    ) -> (Cow<'a, str>, Faults) {
        if Walk::new(self, rules, raw).passes_at_once(node, raw) {
            return (Cow::Borrowed(raw), Faults::default());
        }
        let mut walk = Walk { ignored_keys, ..Walk::new(self, rules, raw) };
        let repaired = walk.value(node, raw, &Path::Root);
        if walk.is_exhausted() {
            walk.faults = Faults::default();
            walk.faults.add("", || "too deep or too ambiguous to check".to_owned());
        }
        (repaired.map_or(Cow::Borrowed(raw), Cow::Owned), walk.faults)
    }
}

/// A list that was sent as a string, or a string as a number, is heavier than what was weighed.
const MOST_REPAIRED: usize = 16 << 20;
/// Each takes room on the stack.
const MOST_OPEN_LAYERS: usize = 600;

/// Each step returns the value's new text, or `None` if it stays as it is.
pub(crate) struct Walk<'s> {
    pub schema: &'s Compiled,
    pub rules: Rules,
    pub ignored_keys: &'s [&'s str],
    pub faults: Faults,
    /// Faults are only being counted.
    pub quiet: bool,
    budget: usize,
    depth: usize,
    open_layers: usize,
    /// What the values that repairs make may still weigh.
    repair_room: usize,
}

impl<'s> Walk<'s> {
    pub(crate) fn new(schema: &'s Compiled, rules: Rules, raw: &str) -> Self {
        // Untagged unions that nest can take exponential time, so the work is rationed.
        let budget = raw.len().saturating_mul(512).clamp(1 << 22, (1 << 29) + raw.len() * 8);
        Walk {
            schema,
            rules,
            ignored_keys: &[],
            faults: Faults::default(),
            quiet: false,
            budget,
            depth: 0,
            open_layers: 0,
            repair_room: MOST_REPAIRED,
        }
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.budget == 0
    }

    pub(crate) fn fault(&mut self, path: &Path, problem: impl FnOnce() -> String) {
        if self.quiet { self.faults.count += 1 } else { self.faults.add(path, problem) }
    }

    pub(crate) fn mismatch(&mut self, node: &Node, raw: &str, path: &Path) {
        let schema = self.schema;
        self.fault(path, || {
            format!("expected {}, got {}", schema.expected(node), json::excerpt(raw))
        });
    }

    /// `raw` as one of the `wanted` types, if it plainly means one.
    pub(crate) fn retype(&mut self, raw: &str, wanted: Types) -> Option<String> {
        let retyped = repair::retype(raw, wanted, self.rules.repair)?;
        let weight = Prices::TREE.of(&retyped) + if retyped.starts_with('"') { 32 } else { 0 };
        self.repair_room = self.repair_room.checked_sub(weight)?;
        Some(retyped)
    }

    /// Checks a value that has a place of its own: the root, a member or an item.
    pub(crate) fn value(&mut self, node: &'s Node, raw: &str, path: &Path) -> Option<String> {
        // JSON that is unpacked from a string has not passed the envelope's limit on depth.
        if self.depth > 120 {
            self.budget = 0;
        }
        let mut repaired = None;
        if node.types & type_of(raw) == 0 {
            repaired = self.retype(raw, node.types);
            if repaired.is_none() {
                self.mismatch(node, raw, path);
                return None;
            }
        }
        self.depth += 1;
        repaired = self.layer(node, repaired.as_deref().unwrap_or(raw), path).or(repaired);
        self.depth -= 1;
        let current = repaired.as_deref().unwrap_or(raw);
        let checks_keys = self.rules.unknown_keys != UnknownKeys::Allow;
        if current.starts_with('{') && checks_keys {
            repaired = self.unknown_keys(node, current, path).or(repaired);
        }
        repaired
    }

    /// Applies one node, and those it refers to, to a value.
    pub(crate) fn layer(&mut self, node: &'s Node, raw: &str, path: &Path) -> Option<String> {
        self.part(node, raw, path, &mut Vec::new())
    }

    /// `applied` has the nodes with several parts that this value has been through already.
    fn part(
        &mut self,
        node: &'s Node,
        raw: &str,
        path: &Path,
        applied: &mut Vec<NodeId>,
    ) -> Option<String> {
        if self.open_layers > MOST_OPEN_LAYERS {
            self.budget = 0;
        }
        self.budget = self.budget.saturating_sub(raw.len() + 16);
        let found = type_of(raw);
        if self.budget == 0 || node.types & found == 0 || !is_listed(node, raw) {
            self.mismatch(node, raw, path);
            return None;
        }
        self.open_layers += 1;
        let mut repaired = match found {
            OBJECT => self.object(node, raw, path),
            ARRAY => self.array(node, raw, path),
            _ => {
                self.scalar(node, raw, path);
                let real_name = node.values.iter().flatten().next();
                real_name.filter(|_| is_alias(node, raw)).map(Value::to_string)
            }
        };
        let schema = self.schema;
        for &part in &node.all_of {
            if schema[part].all_of.len() > 1 {
                if applied.contains(&part) {
                    continue;
                }
                applied.push(part);
            }
            let current = repaired.as_deref().unwrap_or(raw);
            repaired = self.part(&schema[part], current, path, applied).or(repaired);
        }
        for union in &node.unions {
            repaired =
                self.union(node, union, repaired.as_deref().unwrap_or(raw), path).or(repaired);
        }
        if let Some([test, then, otherwise]) = node.condition {
            let current = repaired.as_deref().unwrap_or(raw);
            let branch = if self.fits(test, current) { then } else { otherwise };
            repaired = self.layer(&schema[branch], current, path).or(repaired);
        }
        if let Some(rest) = node.unevaluated.filter(|_| found == OBJECT) {
            let current = repaired.as_deref().unwrap_or(raw);
            repaired = self.unevaluated(node, &schema[rest], current, path).or(repaired);
        }
        if node.not.is_some_and(|banned| self.fits(banned, repaired.as_deref().unwrap_or(raw))) {
            self.fault(path, || format!("{} is not allowed here", json::excerpt(raw)));
        }
        self.open_layers -= 1;
        repaired
    }

    /// Runs `step` under other rules, keeping its faults apart.
    pub(crate) fn attempt<T>(
        &mut self,
        rules: Rules,
        quiet: bool,
        step: impl FnOnce(&mut Self) -> T,
    ) -> (T, Faults) {
        let outer_rules = std::mem::replace(&mut self.rules, rules);
        let outer_faults = std::mem::take(&mut self.faults);
        let was_quiet = self.quiet;
        self.quiet |= quiet;
        let outcome = step(self);
        self.rules = outer_rules;
        self.quiet = was_quiet;
        (outcome, std::mem::replace(&mut self.faults, outer_faults))
    }

    pub(crate) fn fits(&mut self, id: NodeId, raw: &str) -> bool {
        let node = &self.schema[id];
        self.attempt(Rules::EXACT, true, |walk| walk.value(node, raw, &Path::Root)).1.count == 0
    }

    /// An exact count is the shape of a tuple, an array or a `char`, which serde does know.
    pub(crate) fn allows(&self, (least, most): Count, count: usize) -> bool {
        (!self.rules.bounds && least != most)
            || (least.is_none_or(|least| count >= least) && most.is_none_or(|most| count <= most))
    }

    fn scalar(&mut self, node: &Node, raw: &str, path: &Path) {
        if type_of(raw) & NUMBER != 0
            && !Number::parse(raw).is_some_and(|number| {
                if self.rules.bounds { in_range(node, number) } else { fits_type(node, number) }
            })
        {
            // The range of its type is noise, unless that is what was passed.
            let is_past_type = !Number::parse(raw).is_some_and(|number| fits_type(node, number));
            let range = || notes(node, is_past_type).join(", ");
            self.fault(path, || {
                format!("expected a number that is {}, got {}", range(), json::excerpt(raw))
            });
        } else if node.bounded
            && raw.starts_with('"')
            && !json::text(raw).is_some_and(|text| {
                self.allows(node.length, text.chars().count())
                    && node
                        .pattern
                        .iter()
                        .all(|pattern| !self.rules.bounds || pattern.is_match(&text))
            })
        {
            self.mismatch(node, raw, path);
        } else if self.rules.formats
            && let Some((format, text)) = node.format.as_ref().zip(json::text(raw))
            && let Some(expected) = formats::expected_instead(format, &text)
        {
            self.fault(path, || format!("expected {expected}, got {}", json::excerpt(raw)));
        }
    }

    fn array(&mut self, node: &'s Node, raw: &str, path: &Path) -> Option<String> {
        if node.items.is_none() && node.prefix_items.is_empty() && !node.bounded {
            return None;
        }
        let schema = self.schema;
        // `rewritten` stands for the first `copied` bytes of `raw`.
        let mut rewritten = String::new();
        let mut copied = 0;
        let mut count = 0;
        let mut seen = HashSet::new();
        let mut has_repeat = false;
        let mut lacking = node.contains;
        json::each_item(raw, &mut |sent| {
            let id = node.prefix_items.get(count).copied().or(node.items);
            let repaired =
                id.and_then(|id| self.value(&schema[id], sent, &Path::Index(path, count)));
            if let Some(repaired) = &repaired {
                let start = json::offset(raw, sent);
                rewritten.extend([&raw[copied..start], repaired]);
                copied = start + sent.len();
            }
            let item = repaired.as_deref().unwrap_or(sent);
            if node.unique && self.rules.bounds && !has_repeat {
                has_repeat = !seen.insert(canonical(item));
            }
            lacking = lacking.filter(|&wanted| !self.fits(wanted, item));
            count += 1;
        })?;
        if has_repeat || !self.allows(node.item_count, count) {
            self.mismatch(node, raw, path);
        }
        if let Some(wanted) = lacking {
            self.fault(path, || {
                format!("expected an item that is {}", schema.expected(&schema[wanted]))
            });
        }
        (copied > 0).then(|| rewritten + &raw[copied..])
    }

    fn object(&mut self, node: &'s Node, raw: &str, path: &Path) -> Option<String> {
        let schema = self.schema;
        let is_map = node.additional.is_some() || !node.pattern_properties.is_empty();
        if node.properties.is_empty() && !is_map && !node.bounded {
            return None;
        }
        let Some(members) = json::members(raw) else {
            self.fault(path, || "a key is not valid Unicode".to_owned());
            return None;
        };
        let mut seen = vec![false; node.properties.len()];
        let mut supplied = vec![false; node.properties.len()];
        let mut kept = Vec::with_capacity(members.len());
        let mut changed = false;
        for (key, value) in &members {
            let here = Path::Key(path, key);
            let position = node.properties.iter().position(|property| property.answers_to(key));
            let property = position.map(|position| &node.properties[position]);
            let patterns =
                node.pattern_properties.iter().filter(|(pattern, _)| pattern.is_match(key));
            let mut targets = property
                .and_then(|property| property.node)
                .into_iter()
                .chain(patterns.map(|entry| entry.1))
                .peekable();
            let additional = node.additional.filter(|_| targets.peek().is_none());
            if additional.is_some_and(|id| schema[id].types == 0)
                || node.property_names.is_some_and(|names| !self.fits(names, &json::quoted(key)))
            {
                self.fault(&here, || "this key is not allowed".to_owned());
                kept.push((&**key, Cow::Borrowed(*value)));
                continue;
            }
            if let Some(position) = position {
                if seen[position] {
                    self.fault(&here, || "given twice".to_owned());
                }
                seen[position] = true;
            }
            if property.is_some_and(|property| self.is_keep_or_clear(property, value)) {
                self.fault(&here, || patch::EMPTY_TEXT.to_owned());
                continue;
            }
            let meant = property.map_or(Some(*value), |property| self.meaning(property, value));
            changed |= !meant.is_some_and(|meant| std::ptr::eq(meant, *value));
            let Some(value) = meant else { continue };
            if let Some(position) = position {
                supplied[position] = true;
            }
            // An alias takes its real name, so that middleware finds the value where the function will.
            let name = property.map_or(&**key, |property| &property.name);
            changed |= name != key;
            let mut value = Cow::Borrowed(value);
            for id in targets.chain(additional) {
                if let Some(repaired) = self.value(&schema[id], &value, &here) {
                    value = Cow::Owned(repaired);
                    changed = true;
                }
            }
            kept.push((name, value));
        }
        for (property, _) in node
            .properties
            .iter()
            .zip(supplied)
            .filter(|(property, supplied)| property.required && !supplied)
        {
            let expected =
                || property.node.map_or("a value".to_owned(), |id| schema.expected(&schema[id]));
            self.fault(&Path::Key(path, &property.name), || {
                format!("missing; expected {}", expected())
            });
        }
        let distinct = || kept.iter().map(|(key, _)| key).collect::<HashSet<_>>().len();
        if node.property_count != (None, None) && !self.allows(node.property_count, distinct()) {
            self.mismatch(node, raw, path);
        }
        changed.then(|| json::object(kept))
    }

    /// Whether `raw` is the empty text, for a patch of something other than text.
    fn is_keep_or_clear(&self, property: &Property, raw: &str) -> bool {
        raw == r#""""#
            && property.node.is_some_and(|id| self.schema[id].is_clearable)
            && self.rules.repair
            && repair::means_absent(self.schema, property, raw)
    }

    /// What the value that was sent for `property` stands for; `None` if it was left out.
    pub(crate) fn meaning<'a>(&self, property: &Property, raw: &'a str) -> Option<&'a str> {
        let is_clearable = property.node.is_some_and(|id| self.schema[id].is_clearable);
        if self.rules.repair && repair::means_absent(self.schema, property, raw) {
            // The model was told that null clears it, and some write every value as text.
            let clears = is_clearable && !self.rules.strict_mode && raw == r#""null""#;
            return clears.then_some("null");
        }
        if self.rules.strict_mode && is_clearable {
            patch::from_strict_mode(raw)
        } else {
            Some(raw)
        }
    }
}

pub fn declares(layers: &[&Node], key: &str) -> bool {
    layers.iter().any(|layer| {
        layer.properties.iter().any(|property| property.answers_to(key))
            || layer.pattern_properties.iter().any(|(pattern, _)| pattern.is_match(key))
    })
}

pub(crate) fn is_listed(node: &Node, raw: &str) -> bool {
    let Some(values) = &node.values else { return true };
    match json::text(raw) {
        Some(text) => {
            values.iter().any(|value| value.as_str() == Some(&text)) || is_alias(node, raw)
        }
        None => {
            let sent = canonical(raw);
            values.iter().any(|value| canonical(&value.to_string()) == sent)
        }
    }
}

fn is_alias(node: &Node, raw: &str) -> bool {
    node.aliases.iter().any(|alias| json::text(raw).is_some_and(|text| text == **alias))
}

fn in_range(node: &Node, number: Number) -> bool {
    node.minimum.is_none_or(|(least, exclusive)| number > least || (!exclusive && number == least))
        && node
            .maximum
            .is_none_or(|(most, exclusive)| number < most || (!exclusive && number == most))
        && node.multiple_of.is_none_or(|step| number.is_multiple_of(step))
}

fn fits_type(node: &Node, number: Number) -> bool {
    let (least, most) = node.format.as_deref().map(natural_range).unwrap_or_default();
    least.is_none_or(|least| number >= Number::Integer(least))
        && most.is_none_or(|most| number <= Number::Integer(most))
}

/// One spelling for equal values, unless they have too many parts to parse for that.
pub fn canonical(raw: &str) -> String {
    if type_of(raw) & NUMBER != 0 {
        return Number::parse(raw).map(|number| number.to_string()).unwrap_or_default();
    }
    tree_within(raw, 32 << 20).map_or_else(
        |_| raw.to_owned(),
        |mut value| {
            value.sort_all_objects();
            value.to_string()
        },
    )
}
