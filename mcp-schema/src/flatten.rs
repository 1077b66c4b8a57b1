//! Follows `$ref`, `allOf` and unions, which describe one value with several schemas.
//!
//! It takes any JSON. What is malformed says nothing, and the work is bounded.

use std::collections::HashMap;
use std::ptr;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use crate::error::SchemaError;
use crate::keywords::{list, resolve, type_names};

const MOST_PARTS: usize = 256;
const MOST_ALTERNATIVES: usize = 4096;
/// Each branch gets a copy of the parts and the unions around it. This bounds those, in pointers.
const MOST_COPIED: usize = 1 << 22;
/// What flattening takes the place of.
const STRUCTURAL: [&str; 5] = ["$ref", "$defs", "allOf", "anyOf", "oneOf"];

static NULL_SCHEMA: LazyLock<Value> = LazyLock::new(|| json!({"type": "null"}));

/// Gives the target of a reference, or `None` to leave that reference unfollowed.
pub type Resolver<'r, 'a, E> = &'r dyn Fn(&'a str) -> Result<Option<&'a Value>, E>;

/// All that is said of one value.
#[derive(Clone, Default)]
pub struct Flat<'a> {
    /// The schemas that it must fit, outermost first. Where they differ, the first wins.
    pub parts: Vec<&'a Value>,
    /// The branches of each `oneOf` or `anyOf` that leaves a choice, without those for null.
    pub unions: Vec<Vec<&'a Value>>,
    pub has_null_branch: bool,
    /// No `type` around that branch rules it out.
    pub takes_null: bool,
    pub followed: Vec<&'a str>,
    pub unfollowed: Vec<&'a str>,
}

impl<'a> Flat<'a> {
    /// Adds `schema`, and all that it refers to or is made of.
    pub fn add<E: From<SchemaError>>(
        &mut self,
        schema: &'a Value,
        resolver: Resolver<'_, 'a, E>,
    ) -> Result<(), E> {
        self.add_inside(schema, resolver, &[])
    }

    /// `finished` has the earlier members of the `allOf` that `schema` is in.
    fn add_inside<E: From<SchemaError>>(
        &mut self,
        schema: &'a Value,
        resolver: Resolver<'_, 'a, E>,
        finished: &'a [Value],
    ) -> Result<(), E> {
        // A schema may be reached twice, as when a branch inherits from the union that lists it.
        if self.has_part(schema) {
            return Ok(());
        } else if self.parts.len() >= MOST_PARTS {
            return Err(SchemaError::TooManyParts { most: MOST_PARTS }.into());
        }
        self.parts.push(schema);
        if let Some(reference) = schema["$ref"].as_str() {
            match resolver(reference)? {
                Some(target) => {
                    self.followed.push(reference);
                    self.add(target, resolver)?;
                }
                None => self.unfollowed.push(reference),
            }
        }
        let members = list(schema, "allOf");
        for (index, part) in members.iter().enumerate() {
            self.add_inside(part, resolver, &members[..index])?;
        }
        for keyword in ["oneOf", "anyOf"] {
            let (nulls, branches): (Vec<_>, Vec<_>) =
                list(schema, keyword).iter().partition(|branch| branch["type"] == "null");
            self.has_null_branch |= !nulls.is_empty();
            let allows_null = |types: Vec<&str>| types.is_empty() || types.contains(&"null");
            self.takes_null |= !nulls.is_empty() && allows_null(self.types());
            // A subtype that names its base has chosen its own branch already.
            let is_chosen = |branch: &&'a Value| {
                // In `allOf: [A, {anyOf: [A, B]}]`, the value may be a B as well.
                let is_same =
                    |member: &Value| member["$ref"].is_string() && member["$ref"] == branch["$ref"];
                if keyword == "anyOf" && finished.iter().take(MOST_PARTS).any(is_same) {
                    return false;
                }
                let target = |from: &&'a Value| resolver(bare_reference(from)?).ok()?;
                let mut chain = std::iter::successors(Some(*branch), target).take(MOST_PARTS);
                chain.any(|link| self.has_part(link))
            };
            match branches[..] {
                [] => self.parts.extend(nulls.first()),
                // A constant stays a branch, since its description is its own and not the value's.
                [only] if only.get("const").is_none() => self.add(only, resolver)?,
                _ if branches.iter().any(is_chosen) => {}
                _ => self.unions.push(branches),
            }
        }
        Ok(())
    }

    fn has_part(&self, schema: &Value) -> bool {
        self.parts.iter().any(|part| ptr::eq(*part, schema))
    }

    /// The value of `keyword` in the outermost part that has it, or else null.
    pub fn first(&self, keyword: &str) -> &'a Value {
        self.parts.iter().find_map(|part| part.get(keyword)).unwrap_or(&Value::Null)
    }

    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// The names of its types. None at all means any.
    pub fn types(&self) -> Vec<&'a str> {
        let mut declared = self.parts.iter().map(|part| type_names(part));
        declared.find(|types| !types.is_empty()).unwrap_or_default()
    }

    /// Its `const` or `enum`. None at all means any.
    pub fn listed_values(&self) -> &'a [Value] {
        let listed = |part: &&'a Value| match part.get("const") {
            Some(only) => Some(std::slice::from_ref(only)),
            None => Some(list(part, "enum")).filter(|values| !values.is_empty()),
        };
        self.parts.iter().find_map(listed).unwrap_or_default()
    }

    /// Each property, with the schema that each part has for it.
    pub fn properties(&self) -> Vec<(&'a str, Vec<&'a Value>)> {
        let mut declared: Vec<(&str, Vec<_>)> = Vec::new();
        let mut positions = HashMap::new();
        for (name, schema) in self.all("properties").filter_map(Value::as_object).flatten() {
            let position = *positions.entry(name).or_insert_with(|| {
                declared.push((name, Vec::new()));
                declared.len() - 1
            });
            declared[position].1.push(schema);
        }
        declared
    }

    /// The names that any part requires. One may come twice.
    pub fn required(&self) -> Vec<&'a str> {
        self.all("required")
            .filter_map(Value::as_array)
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    /// Its parts as one schema, without its unions.
    pub fn merged(&self) -> Value {
        let mut merged = Map::new();
        for (keyword, value) in self.parts.iter().filter_map(|part| part.as_object()).flatten() {
            if !STRUCTURAL.contains(&keyword.as_str()) && !merged.contains_key(keyword) {
                let value = match keyword.as_str() {
                    "required" => self.required().into(),
                    "properties" => self.properties().into_iter().map(merged_property).collect(),
                    "items" => all_of(&Vec::from_iter(self.all("items"))),
                    _ => value.clone(),
                };
                merged.insert(keyword.clone(), value);
            }
        }
        merged.into()
    }
}

/// The `$ref` of a schema that asks nothing else of a value.
fn bare_reference(schema: &Value) -> Option<&str> {
    let is_bare = |keyword: &String| ["$ref", "title", "description"].contains(&keyword.as_str());
    schema["$ref"]
        .as_str()
        .filter(|_| schema.as_object().is_some_and(|all| all.keys().all(is_bare)))
}

fn merged_property<'a>((name, schemas): (&'a str, Vec<&Value>)) -> (&'a str, Value) {
    (name, all_of(&schemas))
}

fn all_of(schemas: &[&Value]) -> Value {
    match schemas {
        [only] => (*only).clone(),
        _ => json!({"allOf": schemas}),
    }
}

/// Each way in which a value can fit `schema`, with no union left. References are into `root`.
pub fn alternatives<'a>(root: &'a Value, schema: &'a Value) -> Result<Vec<Flat<'a>>, SchemaError> {
    let resolver = |reference| Ok::<_, SchemaError>(resolve(root, reference));
    let mut open = vec![(Flat::default(), schema)];
    let mut found = Vec::new();
    let mut is_nullable = false;
    let mut copied = 0_usize;
    for _ in 0..MOST_ALTERNATIVES {
        let Some((mut flat, branch)) = open.pop() else {
            found
                .extend(is_nullable.then(|| Flat { parts: vec![&NULL_SCHEMA], ..Flat::default() }));
            return Ok(found);
        };
        flat.add(branch, &resolver)?;
        is_nullable |= flat.takes_null;
        if !flat.unions.is_empty() {
            let branches = flat.unions.remove(0);
            let size = flat.parts.len() + flat.unions.iter().map(Vec::len).sum::<usize>();
            copied = copied.saturating_add(size.saturating_mul(branches.len()));
            if copied > MOST_COPIED || branches.len() > MOST_ALTERNATIVES {
                break;
            }
            open.extend(branches.into_iter().rev().map(|branch| (flat.clone(), branch)));
        } else if flat.parts.iter().all(|part| **part != false) {
            found.push(flat);
        }
    }
    Err(SchemaError::TooManyParts { most: MOST_ALTERNATIVES })
}

/// Which fields of an object go together, when a union's branches have been folded into it.
#[derive(Clone, Default)]
pub struct FieldChoices(Vec<Vec<String>>);

impl FieldChoices {
    /// Adds the choice of giving these fields of `branch`. A tag is told with its value.
    pub fn push<'a>(&mut self, branch: &Value, fields: impl IntoIterator<Item = &'a str>) {
        let told = fields.into_iter().map(|name| match tag_of(branch, name) {
            Some(tag) => format!("{name} = {tag}"),
            None => name.to_owned(),
        });
        let told = told.collect();
        if self.0.last() != Some(&told) {
            self.0.push(told);
        }
    }

    /// Whether there are several, and none is to give nothing.
    pub fn is_real_choice(&self) -> bool {
        self.0.len() > 1 && self.0.iter().all(|fields| !fields.is_empty())
    }

    pub fn sentence(&self) -> String {
        let each: Vec<_> = self.0.iter().map(|fields| format!("({})", fields.join(", "))).collect();
        format!("Give one of: {}.", each.join(", "))
    }
}

/// The one value that the property `name` of `branch` can have.
pub fn tag_of<'a>(branch: &'a Value, name: &str) -> Option<&'a Value> {
    let [tag] = list(&branch["properties"][name], "enum") else { return None };
    Some(tag)
}
