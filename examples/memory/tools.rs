//! The tools. They are plain functions, which may block on the file.
//!
//! Each returns `Structured`, because the official server's text is not just its data as JSON.

use mcpfn::Structured;
use mcpfn::prelude::*;
use serde_json::to_string_pretty;

use crate::graph::{Entity, Graph, Relation, add_new};
use crate::store::Store;

#[data(input)]
#[serde(rename_all = "camelCase")]
struct Addition {
    /// An entity that exists.
    entity_name: String,
    /// The facts to add to it.
    contents: Vec<String>,
}

#[data(input)]
#[serde(rename_all = "camelCase")]
struct Deletion {
    entity_name: String,
    /// The facts to take from it, word for word.
    observations: Vec<String>,
}

#[data(output)]
struct NewEntities {
    entities: Vec<Entity>,
}

#[data(output)]
struct NewRelations {
    relations: Vec<Relation>,
}

#[data(output)]
struct NewObservations {
    results: Vec<Added>,
}

#[data(output)]
#[serde(rename_all = "camelCase")]
struct Added {
    entity_name: String,
    added_observations: Vec<String>,
}

#[data(output)]
struct Deleted {
    success: bool,
    message: &'static str,
}

#[mcp]
impl Store {
    /// Remember people, places or things. Returns those that are new: a known name is left as it is.
    #[tool(destructive = false, open_world = false)]
    fn create_entities(&self, ctx: Ctx, entities: Vec<Entity>) -> Result<Structured<NewEntities>> {
        let entities = self.edit(&ctx, |graph| {
            Ok(add_new(&mut graph.entities, entities, |a, b| a.name == b.name))
        })?;
        let text = to_string_pretty(&entities)?;
        Ok(Structured::new(NewEntities { entities }).text(text))
    }

    /// Remember how entities are linked, as in "Ada works_at Acme". Returns the links that are new.
    #[tool(destructive = false, open_world = false)]
    fn create_relations(
        &self,
        ctx: Ctx,
        relations: Vec<Relation>,
    ) -> Result<Structured<NewRelations>> {
        let relations =
            self.edit(&ctx, |graph| Ok(add_new(&mut graph.relations, relations, Relation::eq)))?;
        let text = to_string_pretty(&relations)?;
        Ok(Structured::new(NewRelations { relations }).text(text))
    }

    /// Remember more facts about entities. If any of the entities is unknown, nothing is added.
    #[tool(destructive = false, open_world = false)]
    fn add_observations(
        &self,
        ctx: Ctx,
        observations: Vec<Addition>,
    ) -> Result<Structured<NewObservations>> {
        let results = self.edit(&ctx, |graph| {
            let mut results = Vec::new();
            for Addition { entity_name, contents } in observations {
                let Some(entity) = graph.entity_mut(&entity_name) else {
                    bail!("Entity with name {entity_name} not found");
                };
                let added_observations = add_new(&mut entity.observations, contents, String::eq);
                results.push(Added { entity_name, added_observations });
            }
            Ok(results)
        })?;
        let text = to_string_pretty(&results)?;
        Ok(Structured::new(NewObservations { results }).text(text))
    }

    /// Forget entities, with their facts and every link to or from them.
    #[tool(destructive, idempotent, open_world = false)]
    fn delete_entities(
        &self,
        ctx: Ctx,
        #[arg(rename = "entityNames")] names: Vec<String>,
    ) -> Result<Structured<Deleted>> {
        self.edit(&ctx, |graph| {
            graph.entities.retain(|entity| !names.contains(&entity.name));
            graph.relations.retain(|one| !names.contains(&one.from) && !names.contains(&one.to));
            Ok(deleted("Entities deleted successfully"))
        })
    }

    /// Forget some facts, and keep the entities that they are about.
    #[tool(destructive, idempotent, open_world = false)]
    fn delete_observations(
        &self,
        ctx: Ctx,
        deletions: Vec<Deletion>,
    ) -> Result<Structured<Deleted>> {
        self.edit(&ctx, |graph| {
            for Deletion { entity_name, observations } in deletions {
                if let Some(entity) = graph.entity_mut(&entity_name) {
                    entity.observations.retain(|fact| !observations.contains(fact));
                }
            }
            Ok(deleted("Observations deleted successfully"))
        })
    }

    /// Forget some links, and keep the entities at their ends.
    #[tool(destructive, idempotent, open_world = false)]
    fn delete_relations(&self, ctx: Ctx, relations: Vec<Relation>) -> Result<Structured<Deleted>> {
        self.edit(&ctx, |graph| {
            graph.relations.retain(|relation| !relations.contains(relation));
            Ok(deleted("Relations deleted successfully"))
        })
    }

    /// Recall everything. It can be long, so prefer `search_nodes`.
    #[tool(read_only, idempotent, open_world = false)]
    fn read_graph(&self) -> Result<Structured<Graph>> {
        indented(self.read()?)
    }

    /// Recall the entities that mention some text, with their links.
    #[tool(read_only, idempotent, open_world = false)]
    fn search_nodes(
        &self,
        /// Looked for as one phrase, in any letter case, in names, kinds and facts.
        query: &str,
    ) -> Result<Structured<Graph>> {
        indented(self.read()?.select(|entity| entity.mentions(query)))
    }

    /// Recall the entities with exactly these names, with their links.
    #[tool(read_only, idempotent, open_world = false)]
    fn open_nodes(&self, names: Vec<String>) -> Result<Structured<Graph>> {
        indented(self.read()?.select(|entity| names.contains(&entity.name)))
    }

    /// Everything that is remembered.
    #[resource(
        "memory://knowledge-graph",
        name = "knowledge-graph",
        mime_type = "application/json"
    )]
    fn knowledge_graph(&self) -> Result<String> {
        Ok(to_string_pretty(&self.read()?)?)
    }

    /// Changes the graph, and tells the resource's subscribers.
    fn edit<T>(&self, ctx: &Ctx, change: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
        let outcome = self.update(change)?;
        ctx.notifier().resource_updated("memory://knowledge-graph");
        Ok(outcome)
    }
}

fn deleted(message: &'static str) -> Structured<Deleted> {
    Structured::new(Deleted { success: true, message }).text(message)
}

fn indented(graph: Graph) -> Result<Structured<Graph>> {
    let text = to_string_pretty(&graph)?;
    Ok(Structured::new(graph).text(text))
}
