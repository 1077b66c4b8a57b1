//! Makes items of what the upstreams list.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use mcpfn_core::catalog::{ItemSetup, SkillFile, UpstreamItem, foreign_item};
use mcpfn_core::{Caller, Ctx, Item, Kind, Output, Result};
use mcpfn_schema::input::portable_text;
use mcpfn_wire::definition::{Tool, unlisted_resources};
use mcpfn_wire::extension::files_of;
use mcpfn_wire::json::{self, quoted};
use mcpfn_wire::shared::BoxFuture;
use serde_json::Value;

use crate::definition::{page_of, text_of};
use crate::forward::{self, Target};
use crate::lists::Lists;
use crate::names::{self, Given};
use crate::pool::Pool;
use crate::upstream_call::Parked;

const DEEPEST_SKILL: usize = 32;

/// An item of an upstream's, under our name for it.
#[derive(Clone)]
pub(crate) struct Proxied {
    pub key: String,
    target: Arc<Target>,
    /// By the subject who may see it; `None` is everybody.
    pub shown: BTreeMap<Option<String>, Shown>,
    /// For a file of a skill, that skill's SKILL.md.
    skill_head: Option<Arc<Proxied>>,
}

/// What a caller is told of an item.
#[derive(Clone, PartialEq)]
pub(crate) struct Shown {
    definition: String,
    /// For a SKILL.md, its entry in `skills/list`.
    skill: Option<Value>,
}

/// The items of one kind that the pool's connections list. `key_for` gives our name or URI for each,
/// and `pages` has our URIs for the pool's resources.
pub(crate) fn of_pool(
    pool: &Arc<Pool>,
    parked: &Parked,
    kind: Kind,
    pages: &Given,
    mut key_for: impl FnMut(&str) -> String,
) -> Vec<Proxied> {
    let mut items: Vec<Proxied> = Vec::new();
    let mut positions = HashMap::new();
    for (subject, connection) in pool.listing() {
        let lists = connection.lists();
        for definition in definitions(&lists, kind, pool) {
            let field = key_field(kind, &definition);
            let Some(theirs) = text_of(&definition, field) else { continue };
            if kind == Kind::Tool && !pool.upstream.serves_tool(&theirs) {
                continue;
            }
            let position = *positions.entry(theirs.clone()).or_insert_with(|| {
                items.push(Proxied::new(pool, parked, kind, key_for(&theirs), theirs));
                items.len() - 1
            });
            let item = &mut items[position];
            let definition = renamed(&definition, field, &item.key, pool, pages);
            item.shown.insert(subject.clone(), Shown { definition, skill: None });
        }
        if kind == Kind::Resource {
            mark_skills(&mut items, &positions, lists.skills, &subject, &pool.label);
        }
    }
    items
}

/// Gives each SKILL.md its entry, and each other file its SKILL.md. `positions` has the index of each
/// item by the upstream's URI for it.
fn mark_skills(
    items: &mut [Proxied],
    positions: &HashMap<String, usize>,
    mut skills: Vec<Value>,
    subject: &Option<String>,
    label: &str,
) {
    let position_of = |file: &Value| positions.get(file["uri"].as_str()?).copied();
    // A skill comes before those that lie in it.
    skills.sort_by_key(|skill| skill["uri"].as_str().map(str::len));
    for skill in skills {
        let keeps_uri =
            |file: &Value| position_of(file).is_some_and(|at| file["uri"] == items[at].key);
        let Some(position) = position_of(&skill)
            .filter(|_| keeps_uri(&skill) && files_of(&skill).iter().all(keeps_uri))
        else {
            tracing::warn!(target: "mcpfn", uri = %skill["uri"], "a skill of the upstream `{label}` is left out, since its URI is taken");
            continue;
        };
        let head = Arc::new(items[position].clone());
        // Only what lies in its folder, or an upstream could make a chain as long as its list.
        let folder = head
            .key
            .strip_suffix("SKILL.md")
            .filter(|folder| folder.matches('/').count() <= DEEPEST_SKILL);
        let is_inside = |file: &&Value| {
            folder
                .zip(file["uri"].as_str())
                .is_some_and(|(folder, uri)| folder.ends_with('/') && uri.starts_with(folder))
        };
        let inner = files_of(&skill).iter().filter(is_inside);
        for file in inner.filter_map(position_of).filter(|file| *file != position) {
            items[file].skill_head = Some(head.clone());
        }
        if let Some(shown) = items[position].shown.get_mut(subject) {
            shown.skill = Some(skill);
        }
    }
}

fn definitions(lists: &Lists, kind: Kind, pool: &Pool) -> Vec<String> {
    match kind {
        Kind::Tool => lists.tools.clone(),
        Kind::Prompt => lists.prompts.clone(),
        _ => [&lists.resources[..], &lists.templates, &unlisted(lists, pool)].concat(),
    }
}

fn unlisted(lists: &Lists, pool: &Pool) -> Vec<String> {
    let mut tools: Vec<Tool> = lists.tools.iter().flat_map(|raw| json::decode(raw)).collect();
    tools.retain(|tool| pool.upstream.serves_tool(&tool.name));
    let listed: Vec<_> = lists.resources.iter().flat_map(|raw| json::decode(raw)).collect();
    unlisted_resources(&tools, &lists.skills, &listed)
        .iter()
        .flat_map(serde_json::to_string)
        .collect()
}

fn key_field(kind: Kind, definition: &str) -> &'static str {
    match kind {
        Kind::Resource if text_of(definition, "uriTemplate").is_some() => "uriTemplate",
        Kind::Resource => "uri",
        _ => "name",
    }
}

/// The definition as it came, but for its name, its page and what the user asked to have rewritten.
fn renamed(definition: &str, field: &str, key: &str, pool: &Pool, pages: &Given) -> String {
    let mut members = Vec::new();
    json::each_member(definition, &mut |name, raw| {
        let raw = match name {
            _ if name == field => quoted(key),
            "inputSchema" if pool.upstream.has_portable_schemas => portable_text(raw),
            "_meta" => {
                let page = page_of(definition).and_then(|theirs| pages.get_key_value(&theirs));
                match page.filter(|(theirs, ours)| theirs != ours) {
                    Some((theirs, ours)) => with_page_renamed(raw, theirs, ours),
                    None => raw.to_owned(),
                }
            }
            // It would have an old client ask for a kind of task that we run for it instead.
            "execution" if text_of(raw, "taskSupport").is_some_and(|how| how != "forbidden") => {
                return;
            }
            _ => raw.to_owned(),
        };
        members.push((name.to_owned(), raw));
    });
    json::on_one_line(json::object(members))
}

/// Hosts look for the page under several keys. Parsing first evens out how its URI is escaped.
fn with_page_renamed(meta: &str, theirs: &str, ours: &str) -> String {
    meta.parse::<Value>().unwrap_or_default().to_string().replace(&quoted(theirs), &quoted(ours))
}

impl Proxied {
    fn new(pool: &Arc<Pool>, parked: &Parked, kind: Kind, key: String, theirs: String) -> Proxied {
        let target =
            Target { pool: pool.clone(), parked: parked.clone(), kind, theirs, ours: key.clone() };
        Proxied { key, target: Arc::new(target), shown: BTreeMap::new(), skill_head: None }
    }

    fn shown_to(&self, caller: Option<&Caller>) -> Option<&Shown> {
        let own = || self.shown.get(&Some(caller?.subject().to_owned()));
        self.shown.get(&None).or_else(own)
    }

    pub(crate) fn into_item(mut self) -> Item {
        let head = self.skill_head.take().map(|head| Arc::unwrap_or_clone(head).into_item());
        let scopes = self.target.pool.upstream.scopes.clone();
        let item = foreign_item(self.target.kind, self.key.clone(), Arc::new(self)).scopes(scopes);
        if head.is_some() { item.skill_file(SkillFile { entry: None, head }) } else { item }
    }
}

impl UpstreamItem for Proxied {
    fn definition(&self) -> &str {
        self.shown.values().next().map_or("{}", |shown| &shown.definition)
    }

    fn definition_for(&self, caller: Option<&Caller>) -> Option<&str> {
        Some(&self.shown_to(caller)?.definition)
    }

    fn skill_for(&self, caller: Option<&Caller>) -> Option<&Value> {
        self.shown_to(caller)?.skill.as_ref()
    }

    fn origin_has_tool(&self, name: &str) -> bool {
        self.target.pool.listing().into_iter().any(|(_, connection)| connection.has_tool(name))
    }

    fn tool_prefix(&self) -> String {
        names::valid_prefix(&self.target.pool.prefix)
    }

    fn origin(&self) -> &str {
        &self.target.pool.label
    }

    fn invoke(&self, ctx: Ctx) -> BoxFuture<Result<Output>> {
        Box::pin(forward::invoke(ctx, self.target.clone()))
    }

    fn complete(&self, ctx: Ctx) -> BoxFuture<Result<String>> {
        Box::pin(forward::complete(ctx, self.target.clone()))
    }

    fn subscribe(&self, uri: &str) -> BoxFuture<()> {
        let pool = &self.target.pool;
        let ours = uri.to_owned();
        let theirs = self.target.their_uri(uri);
        // A change is announced to every subscriber, so none comes from one caller's own connection.
        let shared = pool.listing_for(None).and_then(Result::ok);
        // It starts at once, so that the waits for several do not add up.
        let subscribing = tokio::spawn(async move {
            if let Some(connection) = shared {
                connection.subscribe(ours, theirs).await;
            }
        });
        Box::pin(async { drop(subscribing.await) })
    }
}
