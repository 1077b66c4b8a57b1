//! Lists a few tools for finding and calling the rest, in place of them all.

use std::sync::Arc;

use mcpfn_wire::kind::Kind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::index::Index;
use crate::base::BoxFuture;
use crate::base::error::{Error, Result};
use crate::base::threads::run_blocking;
use crate::dispatch::forward;
use crate::model::ctx::Ctx;
use crate::model::item::{Item, Role};
use crate::model::item_info::{ItemDetails, ItemInfo};
use crate::model::output::{Output, output_from_json};
use crate::model::plan::Plan;
use crate::model::resolve::is_visible;
use crate::model::server::Server;

const USUAL_COUNT: usize = 5;
const MOST_FOUND: usize = 100;

/// Gives the names of those of the tools that suit a query, best first.
pub(crate) type Ranker =
    Box<dyn Fn(String, Vec<Arc<ItemInfo>>) -> BoxFuture<Result<Vec<String>>> + Send + Sync>;

/// What the builder has said about searching.
#[derive(Default)]
#[allow(missing_docs)]
pub struct ToolSearch {
    pub pinned: Vec<String>,
    pub ranker: Option<Ranker>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A few words for what you want to do, or a tool's name.
    #[schemars(length(max = 10_000))]
    query: String,
    /// The most tools to give: 5 unless you say, and never more than 100.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Forward {
    /// The tool's name, as `search_tools` gave it.
    name: String,
    /// The tool's arguments, as its input schema describes them.
    #[allow(dead_code, reason = "they are passed on as JSON text")]
    arguments: Option<Map<String, Value>>,
}

struct Searcher {
    ranker: Option<Ranker>,
    /// With the version of the list of tools that it was made from.
    index: Mutex<(Option<u64>, Arc<Index>)>,
}

impl ToolSearch {
    /// Adds its tools to `plan`, and keeps the others out of the list.
    pub fn add_to(self, plan: &mut Plan) {
        plan.settings.pinned_tools = Some(self.pinned);
        let searcher = Arc::new(Searcher { ranker: self.ranker, index: Mutex::default() });
        let search = Item::tool("search_tools", move |ctx, search| searcher.clone().search(ctx, search))
            .description(
                "Finds this server's other tools, which are too many to list. It gives their definitions, best first. \
                 Then use `call_read_only_tool` for one whose `readOnlyHint` is true, and `call_tool` for any other.",
            )
            .read_only(true)
            .open_world(false);
        plan.items.push(Item { role: Role::Searcher, ..search });
        for (name, is_read_only, description) in [
            ("call_tool", false, "Calls any tool that `search_tools` has found."),
            (
                "call_read_only_tool",
                true,
                "Calls a tool that `search_tools` has found, if its `readOnlyHint` is true.",
            ),
        ] {
            let tool = Item::tool(name, move |ctx, given| call(ctx, given, is_read_only));
            let tool =
                tool.description(description).read_only(is_read_only).destructive(!is_read_only);
            plan.items.push(Item { role: Role::Forwarder { is_read_only }, ..tool });
        }
    }
}

/// A client's call gets here only if it could not be forwarded, so that the model reads why.
async fn call(ctx: Ctx, given: Forward, is_read_only: bool) -> Result<Output> {
    let target =
        forward::target(ctx.request(), is_read_only).map_err(|error| Error::msg(error.message))?;
    ctx.call(given.name.trim(), target.arguments.parse()?).await
}

impl Searcher {
    async fn search(self: Arc<Self>, ctx: Ctx, search: Search) -> Result<Output> {
        let index = self.index(ctx.server()).await?;
        let query = search.query;
        let is_shown = |tool: &&Arc<ItemInfo>| is_visible(ctx.request(), tool);
        let ranked: Box<dyn Iterator<Item = &Arc<ItemInfo>> + Send> = match &self.ranker {
            _ if query.trim().is_empty() => Box::new(index.tools.iter()),
            Some(rank) => {
                let names =
                    rank(query.clone(), index.tools.iter().filter(is_shown).cloned().collect())
                        .await?;
                let tools = &index.tools;
                let find =
                    move |name: String| tools.binary_search_by(|tool| tool.name().cmp(&name)).ok();
                Box::new(names.into_iter().filter_map(find).map(|number| &tools[number]))
            }
            None => Box::new(index.ranked(&query)),
        };
        let limit = search.limit.unwrap_or(USUAL_COUNT).clamp(1, MOST_FOUND);
        let mut found: Vec<&Arc<ItemInfo>> = Vec::new();
        for tool in index.named_in(&query).into_iter().chain(ranked).filter(is_shown) {
            if !found.iter().any(|earlier| Arc::ptr_eq(earlier, tool)) {
                found.push(tool);
            }
            if found.len() == limit {
                break;
            }
        }
        definitions(&ctx, &found).await
    }

    /// It is made again by the first search after a change.
    async fn index(&self, server: &Server) -> Result<Arc<Index>> {
        let mut held = self.index.lock().await;
        let (version, index) = &mut *held;
        if *version != Some(server.catalog().tools.version()) {
            let (current, tools) = searchable(server);
            let earlier = index.clone();
            *index = run_blocking(move || Arc::new(Index::new(tools, &earlier))).await?;
            *version = Some(current);
        }
        Ok(index.clone())
    }
}

fn searchable(server: &Server) -> (u64, Vec<Arc<ItemInfo>>) {
    let tools = &server.catalog().tools;
    (
        tools.version(),
        tools.iter().filter(|tool| !tool.is_built_in() && !tool.is_app_only()).cloned().collect(),
    )
}

/// As a list would give them.
async fn definitions(ctx: &Ctx, tools: &[&Arc<ItemInfo>]) -> Result<Output> {
    let listings: Vec<_> = tools.iter().map(|tool| tool.listing_for(ctx.caller())).collect();
    let hooks = &ctx.server().settings().list_hooks;
    if hooks.is_empty() {
        return Ok(output_from_json(format!(r#"{{"tools":[{}]}}"#, listings.join(","))));
    }
    let mut definitions = listings
        .iter()
        .filter_map(|listing| mcpfn_wire::json::decode::<Value>(listing).ok())
        .collect();
    for hook in hooks {
        definitions = hook(ctx.clone(), Kind::Tool, definitions).await?;
    }
    Output::from_data(&json!({"tools": definitions}))
}
