//! Writes out a document's schema so that it stands alone: no `$ref`, no `allOf`, and no cycle.
//!
//! Schemas that refer to one another multiply as they are written out, so each attempt has a depth
//! and a budget. [`within_budget`] finds the greatest depth that fits.

use std::ptr;

use mcpfn_schema::flatten::{FieldChoices, Flat};
use mcpfn_schema::keywords::say;
use serde_json::{Map, Value, json};

use crate::document::Document;
use crate::fault::Fault;
use crate::keywords::{Parts, allow_null};
use crate::syntax::{abridged, is_set, is_within, prose};
use crate::unions::{add_union, fold};

/// The most bytes in a tool's definition.
pub(crate) const MAX_DEFINITION_SIZE: usize = 100_000;
/// Objects, lists and unions inside one another. Clients limit the depth of JSON too.
const MAX_NESTING: usize = 20;
/// About what a schema with nothing but a name and a type takes.
const NODE_SIZE: usize = 28;
const LARGEST_DEFAULT: usize = 2000;
/// Schemas with more cycles than this are a tangle, which would fill any budget with repeats.
const MOST_CUTS: usize = 100;
/// What a tangle may take, once it is more than its top level.
const TANGLE_BUDGET: usize = 24_000;

pub(crate) enum Stop {
    OverBudget,
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Stop {
        Stop::Fault(fault)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Request,
    Reply,
}

pub(crate) struct Inliner<'a> {
    pub document: &'a Document,
    direction: Direction,
    /// How many objects may stand inside one another.
    depth: usize,
    /// Descriptions are short, and long lists of values are left out.
    is_brief: bool,
    /// The schemas that are being written, outermost first.
    open: Vec<&'a Value>,
    bytes_left: usize,
    cuts_left: usize,
    /// Which fields go together in the outermost object that was last written.
    pub choices: Vec<FieldChoices>,
}

/// Runs `attempt` with as much detail as fits.
pub(crate) fn within_budget<'a, T>(
    document: &'a Document,
    direction: Direction,
    budget: usize,
    attempt: impl Fn(&mut Inliner<'a>) -> Result<T, Stop>,
) -> Result<T, Fault> {
    let inliner = |depth, is_brief, bytes_left, cuts_left| {
        let (open, choices) = (Vec::new(), Vec::new());
        Inliner { document, direction, depth, is_brief, open, bytes_left, cuts_left, choices }
    };
    let run = |inliner: &mut Inliner<'a>| match attempt(inliner) {
        Ok(written) => Ok(Some(written)),
        Err(Stop::OverBudget) => Ok(None),
        Err(Stop::Fault(fault)) => Err(fault),
    };
    let mut first = inliner(MAX_NESTING, false, budget, MOST_CUTS);
    if let Some(whole) = run(&mut first)? {
        return Ok(whole);
    }
    let nested_budget = if first.cuts_left == 0 { budget.min(TANGLE_BUDGET) } else { budget };
    for is_brief in [false, true] {
        let mut deepest = None;
        for depth in 0..MAX_NESTING {
            let budget = if depth == 0 { budget } else { nested_budget };
            let Some(written) = run(&mut inliner(depth, is_brief, budget, usize::MAX))? else {
                break;
            };
            deepest = Some(written);
        }
        if let Some(written) = deepest {
            return Ok(written);
        }
    }
    Err(Fault::DefinitionTooLarge { kilobytes: MAX_DEFINITION_SIZE / 1000 })
}

/// What has been gathered about one value.
#[derive(Clone, Default)]
struct Gathered<'a> {
    flat: Flat<'a>,
    /// For a branch, how many of the last parts are its union's.
    inherited: usize,
}

impl<'a> Gathered<'a> {
    /// The parts whose descriptions and defaults are this value's own.
    fn own_parts(&self) -> Parts<'a> {
        let parts = &self.flat.parts;
        Parts(Flat { parts: parts[..parts.len() - self.inherited].to_vec(), ..Flat::default() })
    }

    fn parts(&self) -> Parts<'a> {
        Parts(self.flat.clone())
    }
}

impl<'a> Inliner<'a> {
    /// The schema of one argument.
    pub(crate) fn argument(&mut self, schema: &'a Value) -> Result<Value, Stop> {
        Ok(self.value(&[schema], self.depth)?.unwrap_or_else(|| json!({})))
    }

    /// The schema of an object whose properties are arguments.
    pub(crate) fn arguments(&mut self, schema: &'a Value) -> Result<Value, Stop> {
        self.choices.clear();
        Ok(self.value(&[schema], self.depth + 1)?.unwrap_or_else(|| json!({})))
    }

    pub(crate) fn description(&self, described: &Value) -> Option<String> {
        prose(described).map(|text| abridged(text, if self.is_brief { 80 } else { 1000 }))
    }

    /// `None` for a value that does not travel in this direction.
    fn value(&mut self, schemas: &[&'a Value], depth: usize) -> Result<Option<Value>, Stop> {
        let mut gathered = Gathered::default();
        for schema in schemas {
            self.gather(schema, &mut gathered)?;
        }
        let absent = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        if is_set(gathered.flat.first(absent)) && !self.open.is_empty() {
            return Ok(None);
        }
        self.enter(schemas[0], gathered, depth).map(Some)
    }

    fn enter(
        &mut self,
        schema: &'a Value,
        gathered: Gathered<'a>,
        depth: usize,
    ) -> Result<Value, Stop> {
        let target = self.document.follow(schema)?;
        let is_cycle = self.open.iter().any(|open| ptr::eq(*open, target));
        if is_cycle || self.open.len() >= MAX_NESTING {
            self.spend(4 * NODE_SIZE)?;
            self.cuts_left = self.cuts_left.checked_sub(1).ok_or(Stop::OverBudget)?;
            let name = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next());
            return Ok(self.cut(&gathered, name.filter(|_| is_cycle)));
        }
        self.open.push(target);
        let written = self.write(gathered, depth);
        self.open.pop();
        written
    }

    fn gather(&self, schema: &'a Value, gathered: &mut Gathered<'a>) -> Result<(), Fault> {
        gathered.flat.add(schema, &|reference| self.document.resolve(reference).map(Some))
    }

    fn write(&mut self, mut gathered: Gathered<'a>, depth: usize) -> Result<Value, Stop> {
        let parts = gathered.parts();
        let own = gathered.own_parts();
        let mut schema = json!({});
        if let Some(description) = self.description(own.first("description")) {
            schema["description"] = description.into();
        }
        if is_set(own.first("deprecated")) {
            say(&mut schema, "Deprecated.");
        }
        if !parts.listed_values().is_empty() {
            gathered.flat.unions.clear();
        }
        let has_properties = !parts.properties().is_empty();
        if has_properties && depth > 0 && !self.is_brief {
            gathered.flat.unions.extend(self.document.subtypes.choices(&gathered.flat.followed));
        }
        if gathered.flat.unions.is_empty() || has_properties {
            self.add_own_rules(&mut schema, &parts, depth)?;
            for branches in gathered.flat.unions.iter().filter(|_| depth > 0) {
                let branches = self.branches(branches, &gathered, depth)?;
                let choices = fold(&mut schema, &branches);
                self.choices.extend(choices.filter(|_| self.open.len() == 1));
            }
        } else {
            let branches = gathered.flat.unions.remove(0);
            let mut written = Vec::new();
            for branch in &branches {
                written.push(self.branch(branch, gathered.clone(), depth)?);
            }
            add_union(&mut schema, written);
        }
        let default = own.first("default");
        if !default.is_null() && !self.is_brief && is_within(default, LARGEST_DEFAULT) {
            self.spend(default.to_string().len())?;
            schema["default"] = default.clone();
        }
        if self.is_nullable(&gathered) {
            allow_null(&mut schema);
        }
        self.spend(NODE_SIZE + schema["description"].as_str().map_or(0, str::len))?;
        Ok(schema)
    }

    /// The branches of a union that stands beside properties. They say only what they add.
    fn branches(
        &mut self,
        branches: &[&'a Value],
        outer: &Gathered<'a>,
        depth: usize,
    ) -> Result<Vec<Value>, Stop> {
        let mut written = Vec::new();
        for branch in branches {
            let mut gathered = Gathered::default();
            gathered.flat.parts = outer.flat.parts.clone();
            self.gather(branch, &mut gathered)?;
            gathered.flat.parts.drain(..outer.flat.parts.len());
            let required = gathered.flat.required();
            let mut schema = self.enter(branch, gathered, depth)?;
            schema["required"] = json!(required);
            written.push(schema);
        }
        Ok(written)
    }

    /// A branch, with the rules that stand beside its union.
    fn branch(
        &mut self,
        branch: &'a Value,
        mut gathered: Gathered<'a>,
        depth: usize,
    ) -> Result<Value, Stop> {
        let inherited = gathered.flat.parts.len();
        gathered.flat.has_null_branch = false;
        self.gather(branch, &mut gathered)?;
        gathered.inherited = inherited;
        gathered.flat.parts.rotate_left(inherited);
        self.enter(branch, gathered, depth)
    }

    fn add_own_rules(
        &mut self,
        schema: &mut Value,
        parts: &Parts<'a>,
        depth: usize,
    ) -> Result<(), Stop> {
        let types = parts.types();
        set_types(schema, &types);
        if self.direction == Direction::Request {
            let listed = parts.listed_values();
            let is_shown = !self.is_brief || listed.len() <= 20;
            for value in listed.iter().filter(|_| is_shown) {
                is_within(value, self.bytes_left).then_some(()).ok_or(Stop::OverBudget)?;
                self.spend(value.as_str().map_or_else(|| value.to_string().len(), str::len) + 3)?;
            }
            let values = if is_shown { parts.values(&types) } else { Vec::new() };
            if !values.is_empty() {
                schema["enum"] = values.into();
            } else {
                parts.add_bounds(schema, &types);
            }
        }
        let items: Vec<_> = parts.all("items").filter(|items| items.is_object()).collect();
        // After `prefixItems`, they are only the rest of the items.
        if types.contains(&"array") && !items.is_empty() && parts.first("prefixItems").is_null() {
            schema["items"] = self.value(&items, depth)?.unwrap_or_else(|| json!({}));
        }
        if types.contains(&"object") {
            self.add_properties(schema, parts, depth)?;
        }
        Ok(())
    }

    fn add_properties(
        &mut self,
        schema: &mut Value,
        parts: &Parts<'a>,
        depth: usize,
    ) -> Result<(), Stop> {
        let declared = parts.properties();
        let Some(depth) = depth.checked_sub(1) else {
            if !declared.is_empty() {
                say(schema, TOO_DEEP);
            }
            return Ok(());
        };
        let mut properties = Map::new();
        let mut required = Vec::new();
        let named_required = parts.required();
        for (name, schemas) in &declared {
            let Some(property) = self.value(schemas, depth)? else { continue };
            self.spend(name.len())?;
            properties.insert((*name).to_owned(), property);
            // Swagger's form fields say it of themselves, and so do schemas of JSON Schema's draft 3.
            if named_required.contains(name) || is_set(&schemas[0]["required"]) {
                required.push(*name);
            }
        }
        // These may be slips, so they are only allowed.
        for name in named_required.iter().filter(|_| !declared.is_empty() && self.open.len() == 1) {
            if declared.iter().all(|(known, _)| known != name) {
                properties.insert((*name).to_owned(), json!({}));
            }
        }
        let has_subtypes = !parts.first("discriminator").is_null()
            && ["oneOf", "anyOf"].iter().all(|union| parts.first(union).is_null());
        let is_open = has_subtypes || parts.first("patternProperties").is_object();
        let others = if is_open { &Value::Bool(true) } else { parts.first("additionalProperties") };
        if !declared.is_empty() || others == false {
            schema["properties"] = properties.into();
        }
        if !required.is_empty() && self.direction == Direction::Request {
            schema["required"] = json!(required);
        }
        if others.is_object() || others == true {
            let others = self.value(&[others], depth)?;
            schema["additionalProperties"] = others.unwrap_or_else(|| json!({}));
        }
        Ok(())
    }

    /// Stands in for a schema that is not written out. The API checks what is sent for it.
    fn cut(&self, gathered: &Gathered<'a>, cyclic_name: Option<&str>) -> Value {
        let mut schema = json!({});
        set_types(&mut schema, &gathered.parts().types());
        if let Some(description) = self.description(gathered.own_parts().first("description")) {
            schema["description"] = abridged(&description, 200).into();
        }
        match cyclic_name {
            Some(name) => {
                say(
                    &mut schema,
                    &format!("A nested {name}, of the same form as the one that holds it."),
                );
            }
            None => say(&mut schema, TOO_DEEP),
        }
        if self.is_nullable(gathered) {
            allow_null(&mut schema);
        }
        schema
    }

    fn is_nullable(&self, gathered: &Gathered) -> bool {
        // Replies are often null where their documents say otherwise.
        self.direction == Direction::Reply
            || gathered.flat.has_null_branch
            || gathered.own_parts().is_nullable()
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Stop> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(Stop::OverBudget)?;
        Ok(())
    }
}

const TOO_DEEP: &str = "Its fields are not shown here; see the API's documentation.";

fn set_types(schema: &mut Value, types: &[&str]) {
    match types {
        [] => {}
        [one] => schema["type"] = json!(one),
        _ => schema["type"] = json!(types),
    }
}
