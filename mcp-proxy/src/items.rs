//! Makes items of what the upstreams list.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mcpfn_core::catalog::{Following, ItemSetup, Share, SkillFile, UpstreamItem, foreign_item};
use mcpfn_core::{Caller, Ctx, Item, Kind, Output, Result};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::extension::files_of;
use mcpfn_wire::json::{self, excerpt, quoted};
use mcpfn_wire::shared::{BoxFuture, lock};
use serde_json::Value;

use crate::definition::{page_of, text_of};
use crate::forward;
use crate::mend::Mended;
use crate::pool::Asker;
use crate::route::{Route, Target};
use crate::subscriber::Subscriber;
use crate::view::View;

const DEEPEST_SKILL: usize = 32;

/// What one item is called here.
#[derive(Clone, PartialEq)]
pub(crate) struct Name {
    pub key: String,
    /// What it would be called, but for an upstream that has not been heard from.
    pub usual: Option<String>,
    /// Other names that reach it.
    pub aliases: Vec<String>,
}

/// The names of an upstream's items of one kind, by what they are called there.
pub(crate) type Names = HashMap<String, Name>;

/// Which of an upstream's views each caller sees, by its index.
#[derive(Default)]
pub(crate) struct Audience {
    pub common: Option<usize>,
    pub own: Mutex<HashMap<String, usize>>,
}

impl Audience {
    fn view_of(&self, caller: Option<&Caller>) -> Option<usize> {
        caller.and_then(|caller| lock(&self.own).get(caller.subject()).copied()).or(self.common)
    }
}

/// All that is served of one kind of an upstream's items.
pub(crate) struct Offer<'a> {
    pub route: &'a Arc<Route>,
    pub kind: Kind,
    pub views: &'a [Arc<View>],
    pub audience: &'a Arc<Audience>,
    pub names: &'a Names,
    /// The names of its resources, of which a tool may have one as its page.
    pub pages: &'a Names,
}

/// An item of an upstream's, under our name for it.
#[derive(Clone)]
struct Proxied {
    key: String,
    aliases: Vec<String>,
    target: Arc<Target>,
    audience: Arc<Audience>,
    /// For each view.
    shown: Vec<Option<Shown>>,
    /// For a file of a skill, that skill's SKILL.md.
    skill_head: Option<Arc<Proxied>>,
}

/// What a caller is told of an item.
#[derive(Clone)]
struct Shown {
    definition: String,
    /// For a SKILL.md, its entry in `skills/list`.
    skill: Option<Value>,
}

impl Offer<'_> {
    pub(crate) fn items(&self) -> Vec<Item> {
        let served = self.proxied(|name| &name.key);
        if self.names.values().all(|name| name.usual.is_none()) {
            return served.into_iter().map(Proxied::into_item).collect();
        }
        let usual = self.proxied(|name| name.usual.as_ref().unwrap_or(&name.key));
        let item = |(served, usual): (Proxied, Proxied)| match served.key == usual.key {
            true => served.into_item(),
            false => served.into_item().in_place_of(usual.into_item()),
        };
        served.into_iter().zip(usual).map(item).collect()
    }

    fn proxied(&self, key_of: fn(&Name) -> &String) -> Vec<Proxied> {
        let mut items: Vec<Proxied> = Vec::new();
        let mut positions = HashMap::new();
        for (index, view) in self.views.iter().enumerate() {
            for entry in &view.entries {
                let Some(name) = self.names.get(&entry.key) else { continue };
                let position = *positions.entry(entry.key.as_str()).or_insert_with(|| {
                    let target = Target {
                        route: self.route.clone(),
                        kind: self.kind,
                        theirs: entry.key.clone(),
                    };
                    items.push(Proxied {
                        key: key_of(name).clone(),
                        aliases: name.aliases.clone(),
                        target: Arc::new(target),
                        audience: self.audience.clone(),
                        shown: vec![None; self.views.len()],
                        skill_head: None,
                    });
                    items.len() - 1
                });
                let is_chosen = self.route.origin.naming.rename_of(self.kind, &entry.key).is_some();
                let definition = renamed(entry, key_of(name), self.pages, is_chosen);
                items[position].shown[index] = Some(Shown { definition, skill: None });
            }
            for uri in mark_skills(&mut items, &positions, view.skills.clone(), index) {
                if self.names.get(&uri).is_none_or(|name| name.usual.is_none()) {
                    let why = format!(
                        "the skill `{}` is left out, since a URI of it is taken",
                        excerpt(&uri)
                    );
                    self.route.origin.note_fault(why);
                }
            }
        }
        items
    }
}

/// The resource at a URI that one of the upstream's results has linked to.
pub(crate) fn linked(route: &Arc<Route>, ours: &str, theirs: String) -> Item {
    let definition = json::object([("uri", quoted(ours)), ("name", quoted(ours))]);
    let proxied = Proxied {
        key: ours.to_owned(),
        aliases: Vec::new(),
        target: Arc::new(Target { route: route.clone(), kind: Kind::Resource, theirs }),
        audience: Arc::new(Audience { common: Some(0), ..Audience::default() }),
        shown: vec![Some(Shown { definition, skill: None })],
        skill_head: None,
    };
    proxied.into_item()
}

/// Gives each SKILL.md its entry, and each other file its SKILL.md. `positions` has the index of each
/// item by the upstream's URI for it. Returns the URIs of the skills that cannot be served.
fn mark_skills(
    items: &mut [Proxied],
    positions: &HashMap<&str, usize>,
    mut skills: Vec<Value>,
    view: usize,
) -> Vec<String> {
    let mut left_out = Vec::new();
    let position_of = |file: &Value| positions.get(file["uri"].as_str()?).copied();
    // A skill comes before those that lie in it.
    skills.sort_by_key(|skill| skill["uri"].as_str().map(str::len));
    for skill in skills {
        let keeps_uri =
            |file: &Value| position_of(file).is_some_and(|at| file["uri"] == items[at].key);
        let Some(position) = position_of(&skill)
            .filter(|_| keeps_uri(&skill) && files_of(&skill).iter().all(keeps_uri))
        else {
            left_out.push(skill["uri"].as_str().unwrap_or_default().to_owned());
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
        if let Some(shown) = &mut items[position].shown[view] {
            shown.skill = Some(skill);
        }
    }
    left_out
}

/// The definition, but for its name and its page. `is_chosen` says that somebody has chosen that name.
fn renamed(entry: &Mended, key: &str, pages: &Names, is_chosen: bool) -> String {
    let mut members = Vec::new();
    json::each_member(&entry.definition, &mut |name, raw| {
        let raw = match name {
            _ if name == entry.field => quoted(key),
            "_meta" => {
                let page =
                    page_of(&entry.definition).and_then(|theirs| pages.get_key_value(&theirs));
                match page.filter(|(theirs, ours)| **theirs != ours.key) {
                    Some((theirs, ours)) => with_page_renamed(raw, theirs, &ours.key),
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
    let is_recognizable = is_chosen || entry.field != "name" || key.ends_with(&entry.key);
    if !is_recognizable && !members.iter().any(|(name, _)| name == "title") {
        members.push(("title".to_owned(), quoted(&entry.key)));
    }
    json::object(members)
}

/// Hosts look for the page under several keys. Parsing first evens out how its URI is escaped.
fn with_page_renamed(meta: &str, theirs: &str, ours: &str) -> String {
    meta.parse::<Value>().unwrap_or_default().to_string().replace(&quoted(theirs), &quoted(ours))
}

impl Proxied {
    fn shown_to(&self, caller: Option<&Caller>) -> Option<&Shown> {
        let shown = self.shown.get(self.audience.view_of(caller)?)?.as_ref();
        shown.filter(|_| self.target.route.origin.shows_to(caller))
    }

    fn into_item(mut self) -> Item {
        let head = self.skill_head.take().map(|head| Arc::unwrap_or_clone(head).into_item());
        let scopes = self.target.route.origin.upstream.scopes.clone();
        let Target { route, kind, theirs } = &*self.target;
        let transform = (*kind == Kind::Tool).then(|| route.origin.transform_of(theirs)).flatten();
        let item = foreign_item(*kind, self.key.clone(), Arc::new(self)).scopes(scopes);
        let item = item.transformed(transform.map(Arc::new));
        if head.is_some() { item.skill_file(SkillFile { entry: None, head }) } else { item }
    }
}

impl UpstreamItem for Proxied {
    fn definition(&self) -> &str {
        self.shown.iter().flatten().next().map_or("{}", |shown| &shown.definition)
    }

    fn definition_for(&self, caller: Option<&Caller>) -> Option<&str> {
        Some(&self.shown_to(caller)?.definition)
    }

    fn skill_for(&self, caller: Option<&Caller>) -> Option<&Value> {
        self.shown_to(caller)?.skill.as_ref()
    }

    fn has_alias(&self, name: &str) -> bool {
        self.aliases.iter().any(|alias| alias == name)
    }

    fn share(&self) -> Option<&Share> {
        self.target.route.origin.share()
    }

    fn origin_has_tool(&self, name: &str) -> bool {
        lock(&self.target.route.tools).iter().any(|view| view.has(name))
    }

    fn tool_prefix(&self) -> String {
        self.target.route.origin.naming.prefix(Kind::Tool)
    }

    fn origin(&self) -> &str {
        &self.target.route.origin.label
    }

    fn invoke(&self, ctx: Ctx) -> BoxFuture<Result<Output>> {
        Box::pin(forward::invoke(ctx, self.target.clone()))
    }

    fn complete(&self, ctx: Ctx) -> BoxFuture<Result<String>> {
        Box::pin(forward::complete(ctx, self.target.clone()))
    }

    fn follow(&self, ctx: Ctx, uri: &str) -> BoxFuture<Result<Box<dyn Following>, RpcError>> {
        let (route, most) = (self.target.route.clone(), ctx.server().limits().max_subscriptions);
        // It starts at once, so that the waits for several do not add up.
        let started =
            Subscriber::start(route, Asker::of(&ctx, true), self.target.their_uri(uri), most);
        Box::pin(async {
            let (subscriber, followed) = started?;
            followed.await;
            Ok(Box::new(subscriber) as _)
        })
    }
}
