//! Finds the changes to a schema that break clients. Where it cannot tell, it says "breaking".

use serde_json::{Value, json};

use crate::compile::natural_range;
use crate::error::SchemaError;
use crate::flatten;
use crate::keywords::list;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// The new schema must accept all that the old one did.
    Input,
    /// The old schema must accept all that the new one does.
    Output,
}

pub fn breaks(old: &Value, new: &Value, direction: Direction) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let (sent, accepted) = if direction == Direction::Input { (old, new) } else { (new, old) };
    let mut comparison = Comparison {
        sent_root: sent,
        accepted_root: accepted,
        direction,
        in_progress: Vec::new(),
        work_left: MOST_WORK,
    };
    let found = comparison.schemas(sent, accepted, "");
    if comparison.work_left == 0 { comparison.too_many("") } else { found }
}

/// Unions that nest multiply the pairs to compare. This is in bytes of schema that are looked at.
const MOST_WORK: usize = 64 << 20;
/// What one pair costs beyond its bytes.
const WORK_OF_PAIR: usize = 256;
/// Each level takes room on the stack.
const DEEPEST: usize = 128;

/// Compares the schema of what is `sent` with that of what is `accepted`.
struct Comparison<'a> {
    /// The whole schemas, in which references are resolved.
    sent_root: &'a Value,
    accepted_root: &'a Value,
    direction: Direction,
    /// The pairs of schemas being compared. Meeting one again means that the type is recursive.
    in_progress: Vec<(String, String)>,
    work_left: usize,
}

/// Keywords that are compared as text: adding or changing one on the accepting side is breaking.
const OPAQUE: &[&str] = &[
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "unevaluatedProperties",
];

/// A schema as a list of alternatives, each with one type at most and no reference at its top.
fn alternatives(root: &Value, schema: &Value) -> Result<Vec<Value>, SchemaError> {
    let mut all = Vec::new();
    for flat in flatten::alternatives(root, schema)? {
        // What a reference that leads nowhere accepts is not known.
        if !flat.unfollowed.is_empty() {
            continue;
        }
        let mut merged = flat.merged();
        // An integer's format stands for its range.
        let (least, most) = flat.first("format").as_str().map(natural_range).unwrap_or_default();
        for (keyword, limit) in [("minimum", least), ("maximum", most)] {
            if let Some(limit) = limit.filter(|_| merged.get(keyword).is_none()) {
                merged[keyword] = json!(limit);
            }
        }
        for name in flat.types() {
            merged["type"] = name.into();
            all.push(merged.clone());
        }
        all.extend(flat.types().is_empty().then_some(merged));
    }
    Ok(all)
}

fn values(schema: &Value) -> Option<Vec<&Value>> {
    schema
        .get("enum")
        .or(schema.get("const"))
        .map(|_| list(schema, "enum").iter().chain(schema.get("const")).collect())
}

fn takes_type(accepted: &Value, sent: &Value) -> bool {
    accepted["type"].is_null()
        || accepted["type"] == sent["type"]
        || (accepted["type"] == "number" && sent["type"] == "integer")
}

impl Comparison<'_> {
    /// Words a change at `path`, with the phrase for an input or the one for an output.
    fn describe(&self, path: &str, input: &str, output: &str) -> String {
        match (self.direction, path) {
            (Direction::Input, "") => format!("the input {input}"),
            (Direction::Input, _) => format!("argument `{path}` {input}"),
            (Direction::Output, "") => format!("the output {output}"),
            (Direction::Output, _) => format!("output `{path}` {output}"),
        }
    }

    fn too_many(&self, path: &str) -> Vec<String> {
        let words = "has too many alternatives to be compared";
        vec![self.describe(path, words, words)]
    }

    /// Returns whether any work is left after this much.
    fn spend(&mut self, work: usize) -> bool {
        self.work_left = self.work_left.saturating_sub(work);
        self.work_left > 0
    }

    fn schemas(&mut self, sent: &Value, accepted: &Value, path: &str) -> Vec<String> {
        if self.work_left == 0 {
            return Vec::new();
        }
        let pair = (sent.to_string(), accepted.to_string());
        if self.in_progress.contains(&pair) {
            return Vec::new();
        } else if self.in_progress.len() > DEEPEST {
            return self.too_many(path);
        }
        let (Ok(offered), Ok(needed)) =
            (alternatives(self.accepted_root, accepted), alternatives(self.sent_root, sent))
        else {
            self.spend(MOST_WORK / 16);
            return self.too_many(path);
        };
        let bytes: usize = offered.iter().chain(&needed).map(|one| one.to_string().len()).sum();
        if !self.spend(WORK_OF_PAIR + bytes + offered.len() * needed.len()) {
            return Vec::new();
        }
        self.in_progress.push(pair);
        let mut found = Vec::new();
        for one in needed {
            let candidates: Vec<_> =
                offered.iter().filter(|other| takes_type(other, &one)).collect();
            if let Some(listed) = values(&one) {
                let lost = listed.into_iter().filter(|value| {
                    !candidates
                        .iter()
                        .any(|other| values(other).is_none_or(|kept| kept.contains(value)))
                });
                let lost: Vec<_> = lost
                    .filter(|value| {
                        value.is_null() == (one["type"] == "null") || one["type"].is_null()
                    })
                    .collect();
                found.extend(lost.iter().map(|value| {
                    self.describe(
                        path,
                        &format!("no longer takes {value}"),
                        &format!("may now be {value}"),
                    )
                }));
                if candidates.iter().all(|other| values(other).is_some()) {
                    continue;
                }
            }
            let name = one["type"].as_str().unwrap_or("any value");
            let closest = candidates
                .iter()
                .map(|other| self.same_type(&one, other, path))
                .min_by_key(Vec::len);
            found.extend(closest.unwrap_or_else(|| {
                vec![self.describe(
                    path,
                    &format!("no longer takes {name}"),
                    &format!("may now be {name}"),
                )]
            }));
        }
        self.in_progress.pop();
        found.dedup();
        found
    }

    fn same_type(&mut self, sent: &Value, accepted: &Value, path: &str) -> Vec<String> {
        if sent["type"] == "null" || !self.spend(WORK_OF_PAIR) {
            return Vec::new();
        }
        let is_tighter = |keyword: &str| match (sent[keyword].as_f64(), accepted[keyword].as_f64())
        {
            (Some(from), Some(to)) => {
                if keyword.starts_with("min") {
                    to > from
                } else {
                    to < from
                }
            }
            (from, to) => from.is_none() && to.is_some(),
        };
        let bounds = [
            "minimum",
            "maximum",
            "minLength",
            "maxLength",
            "minItems",
            "maxItems",
            "minProperties",
            "maxProperties",
        ];
        let opaque = OPAQUE
            .iter()
            .copied()
            .filter(|&keyword| accepted.get(keyword).is_some_and(|value| *value != sent[keyword]));
        // A number's format only names its Rust type.
        let opaque = opaque.filter(|&keyword| keyword != "format" || accepted["type"] == "string");
        let narrowed = ["enum", "const"]
            .into_iter()
            .filter(|&keyword| accepted.get(keyword).is_some() && values(sent).is_none());
        let header = Some("x-mcp-header")
            .filter(|&keyword| accepted.get(keyword).is_some_and(|name| *name != sent[keyword]));
        let changed = bounds
            .into_iter()
            .filter(|keyword| is_tighter(keyword))
            .chain(opaque)
            .chain(narrowed)
            .chain(header);
        let mut found: Vec<_> = changed
            .map(|keyword| {
                let [sent, accepted] = [sent, accepted]
                    .map(|schema| schema.get(keyword).map_or("none".to_owned(), Value::to_string));
                self.describe(
                    path,
                    &format!("had {keyword} {sent}, and now {accepted}"),
                    &format!("had {keyword} {accepted}, and now {sent}"),
                )
            })
            .collect();
        for (keyword, step) in
            [("items", "[]"), ("additionalProperties", ".*"), ("propertyNames", " (a key)")]
        {
            // Closing an object breaks nobody who sent only what it names.
            if accepted
                .get(keyword)
                .is_some_and(|inner| *inner != false || sent[keyword].is_object())
            {
                found.extend(self.schemas(
                    &sent[keyword],
                    &accepted[keyword],
                    &format!("{path}{step}"),
                ));
            }
        }
        for (pattern, values) in accepted["patternProperties"].as_object().into_iter().flatten() {
            match sent["patternProperties"].get(pattern) {
                Some(other) => found.extend(self.schemas(other, values, &format!("{path}.*"))),
                None => found.push(self.describe(
                    path,
                    &format!("now has keys that match `{pattern}`"),
                    &format!("no longer has keys that match `{pattern}`"),
                )),
            }
        }
        for (index, item) in list(accepted, "prefixItems").iter().enumerate() {
            found.extend(self.schemas(
                &sent["prefixItems"][index],
                item,
                &format!("{path}[{index}]"),
            ));
        }
        found.extend(self.properties(sent, accepted, path));
        found
    }

    fn properties(&mut self, sent: &Value, accepted: &Value, path: &str) -> Vec<String> {
        let below =
            |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let mut found = Vec::new();
        for (name, schema) in sent["properties"].as_object().into_iter().flatten() {
            match accepted["properties"].get(name) {
                Some(other) => found.extend(self.schemas(schema, other, &below(name))),
                None if self.direction == Direction::Input
                    || accepted["additionalProperties"] == false =>
                {
                    found.push(self.describe(
                        &below(name),
                        "was removed",
                        "was added to a closed object",
                    ));
                }
                None => {}
            }
        }
        for (name, _) in accepted["properties"].as_object().into_iter().flatten() {
            let is_required =
                |object: &Value| list(object, "required").iter().any(|entry| entry == name);
            if self.direction == Direction::Output && sent["properties"].get(name).is_none() {
                found.push(self.describe(&below(name), "", "was removed"));
            } else if is_required(accepted) && !is_required(sent) {
                found.push(self.describe(&below(name), "is now required", "may now be absent"));
            }
        }
        found
    }
}
