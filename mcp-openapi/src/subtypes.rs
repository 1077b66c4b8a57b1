//! Finds the subtypes of the schemas that have a discriminator, but do not list them in a union.

use std::collections::{BTreeMap, HashMap};

use mcpfn_schema::keywords::list;
use serde_json::{Value, json};

use crate::syntax::entries;

/// How many generations of subtypes are looked for.
const MOST_GENERATIONS: usize = 8;

/// By a parent's reference: a branch for each of its subtypes, which also gives that subtype's tag.
#[derive(Default)]
pub(crate) struct Subtypes(HashMap<String, Vec<Value>>);

impl Subtypes {
    pub(crate) fn of(root: &Value) -> Subtypes {
        let (folder, schemas) = match root.get("definitions") {
            Some(schemas) => ("#/definitions/", schemas),
            None => ("#/components/schemas/", &root["components"]["schemas"]),
        };
        let reference_to = |name: &str| {
            if name.contains('#') { name.to_owned() } else { format!("{folder}{name}") }
        };
        let mut children: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, schema) in entries(schemas) {
            let parents = list(schema, "allOf")
                .iter()
                .filter_map(|part| part["$ref"].as_str()?.strip_prefix(folder));
            parents.for_each(|parent| children.entry(parent).or_default().push(name));
        }
        let mut all = HashMap::new();
        for (name, parent) in entries(schemas) {
            let discriminator = &parent["discriminator"];
            let Some(property) = discriminator.as_str().or(discriminator["propertyName"].as_str())
            else {
                continue;
            };
            if parent.get("oneOf").or(parent.get("anyOf")).is_some() {
                continue;
            }
            let mut tags: BTreeMap<String, Vec<&str>> = BTreeMap::new();
            for (tag, target) in entries(&discriminator["mapping"]) {
                let target = target
                    .as_str()
                    .map(reference_to)
                    .filter(|to| to.strip_prefix('#').and_then(|at| root.pointer(at)).is_some());
                target.into_iter().for_each(|target| tags.entry(target).or_default().push(tag));
            }
            let mut generation = vec![name.as_str()];
            for _ in 0..MOST_GENERATIONS {
                generation = generation
                    .iter()
                    .flat_map(|one| children.get(one))
                    .flatten()
                    .copied()
                    .collect();
                generation.sort_unstable();
                generation.dedup();
                for child in &generation {
                    let own = ["x-ms-discriminator-value", "x-discriminator-value"]
                        .map(|key| schemas[*child][key].as_str());
                    tags.entry(reference_to(child))
                        .or_insert_with(|| vec![own[0].or(own[1]).unwrap_or(child)]);
                }
            }
            tags.remove(&reference_to(name));
            let branch = |(target, tags)| json!({"$ref": target, "properties": {property: {"enum": tags}}, "required": [property]});
            all.insert(reference_to(name), tags.into_iter().map(branch).collect());
        }
        Subtypes(all)
    }

    /// The choices for a value that is made of the schemas that were `followed`, unless one of those
    /// is a subtype already.
    pub(crate) fn choices(&self, followed: &[&str]) -> Option<Vec<&Value>> {
        let is_chosen =
            |branch: &Value| followed.iter().any(|reference| branch["$ref"] == *reference);
        let mut parents = followed.iter().filter_map(|reference| self.0.get(*reference));
        let branches =
            parents.next().filter(|all| !all.is_empty() && !all.iter().any(is_chosen))?;
        Some(branches.iter().collect())
    }
}
