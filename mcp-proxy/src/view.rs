//! What one connection lists of one kind, mended and ready to be served.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, Weak};

use mcpfn_core::Kind;
use mcpfn_core::catalog::TransformDetails;
use mcpfn_schema::fault::suggestion;
use mcpfn_wire::definition::{Tool, unlisted_resources};
use mcpfn_wire::json::{self, excerpt};
use mcpfn_wire::shared::lock;
use serde_json::Value;

use crate::definition::text_of;
use crate::lists::{List, Lists};
use crate::lock_file::Definitions;
use crate::mend::{Mended, mend};
use crate::origin::Origin;

#[derive(Default)]
pub(crate) struct View {
    pub entries: Vec<Mended>,
    pub skills: Vec<Value>,
    /// The tools that a rule or the lock file holds back.
    pub held_back: Vec<String>,
    /// None of the lists that it is made from was missing.
    pub is_whole: bool,
}

pub(crate) type Views = HashMap<Kind, Arc<View>>;

/// One upstream's views, by a hash of their lists. Most of its connections list the same, and so share
/// one.
#[derive(Default)]
pub(crate) struct ViewCache {
    hasher: RandomState,
    views: Mutex<HashMap<u64, Weak<View>>>,
}

impl ViewCache {
    /// The views of `lists`. For a list that is missing, what is in `earlier` stays.
    pub(crate) fn views_of(&self, origin: &Origin, lists: &Lists, mut earlier: Views) -> Views {
        for (kind, parts) in [
            (Kind::Tool, &[List::Tools][..]),
            (Kind::Prompt, &[List::Prompts]),
            (Kind::Event, &[List::Events]),
            (Kind::Resource, &[List::Resources, List::Templates, List::Skills, List::Tools]),
        ] {
            let is_whole = parts.iter().all(|list| lists.contains_key(list));
            let is_better = is_whole || earlier.get(&kind).is_none_or(|view| !view.is_whole);
            if is_better && parts.iter().any(|list| lists.contains_key(list)) {
                // Single resources are data, which comes and goes.
                let locked =
                    lists.get(if kind == Kind::Resource { &List::Templates } else { &parts[0] });
                let parts =
                    Vec::from_iter(parts.iter().map(|list| definitions(kind, *list, lists)));
                earlier.insert(kind, self.view_of(origin, kind, &parts, is_whole, locked));
            }
        }
        earlier
    }

    fn view_of(
        &self,
        origin: &Origin,
        kind: Kind,
        parts: &[Vec<&str>],
        is_whole: bool,
        locked: Option<&Vec<String>>,
    ) -> Arc<View> {
        let hash = self.hasher.hash_one((
            kind,
            parts,
            is_whole,
            origin.lock.as_ref().map(|lock| lock.generation()),
        ));
        // It stays locked, so that connections which list together do the work once.
        let mut views = lock(&self.views);
        if let Some(known) = views.get(&hash).and_then(Weak::upgrade) {
            return known;
        }
        let mut view = View { is_whole, ..View::default() };
        match parts {
            [resources, templates, skills, tools] => {
                view.add_resources(origin, [resources, templates, skills, tools]);
            }
            _ => view.add(origin, kind, "name", &parts.concat()),
        }
        if kind == Kind::Tool {
            view.apply_rules(origin);
            view.check_overrides(origin);
        }
        if kind == Kind::Event {
            view.entries.retain(|event| {
                let modes = json::find_member(&event.definition, "delivery")
                    .and_then(|raw| json::decode::<Vec<String>>(raw).ok());
                let is_polled = modes.is_some_and(|modes| modes.iter().any(|mode| mode == "poll"));
                if !is_polled {
                    origin.note_fault(format!(
                        "the event `{}` is left out, since it cannot be polled for",
                        excerpt(&event.key)
                    ));
                }
                is_polled
            });
        }
        if let Some(locked) = locked {
            view.apply_lock(origin, kind, locked);
        }
        let view = Arc::new(view);
        views.retain(|_, view| view.strong_count() > 0);
        views.insert(hash, Arc::downgrade(&view));
        view
    }
}

/// Of the tools, resources depend only on those that may name a page.
fn definitions(kind: Kind, list: List, lists: &Lists) -> Vec<&str> {
    let all = lists.get(&list).into_iter().flatten().map(String::as_str);
    all.filter(|raw| kind == Kind::Tool || list != List::Tools || raw.contains("ui:")).collect()
}

impl View {
    fn add(&mut self, origin: &Origin, kind: Kind, field: &'static str, definitions: &[&str]) {
        let mut seen = HashSet::new();
        for raw in definitions {
            let what = || {
                format!(
                    "the {kind} `{}`",
                    excerpt(&text_of(raw, field).unwrap_or_else(|| (*raw).to_owned()))
                )
            };
            match mend(kind, field, raw, origin.upstream.has_portable_schemas) {
                Ok(mended) if seen.insert(mended.key.clone()) => {
                    mended
                        .faults
                        .iter()
                        .for_each(|fault| origin.note_fault(format!("{}: {fault}", what())));
                    self.entries.push(mended);
                }
                Ok(_) => origin
                    .note_fault(format!("{} is listed twice, and the first is served", what())),
                Err(why) => origin.note_fault(format!("{} is left out: {why}", what())),
            }
        }
    }

    fn add_resources(
        &mut self,
        origin: &Origin,
        [resources, templates, skills, tools]: [&Vec<&str>; 4],
    ) {
        self.skills = skills.iter().flat_map(|raw| json::decode(raw)).collect();
        let mut judge = origin.upstream.rules.judge();
        let mut tools: Vec<Tool> = tools.iter().flat_map(|raw| json::decode(raw)).collect();
        tools.retain(|tool| judge.serves(|| origin.naming.all_names(&tool.name)));
        let listed: Vec<_> = resources.iter().flat_map(|raw| json::decode(raw)).collect();
        let unlisted = unlisted_resources(&tools, &self.skills, &listed);
        let unlisted: Vec<_> = unlisted.iter().flat_map(serde_json::to_string).collect();
        let fixed = resources.iter().copied().chain(unlisted.iter().map(String::as_str));
        self.add(origin, Kind::Resource, "uri", &Vec::from_iter(fixed));
        self.add(origin, Kind::Resource, "uriTemplate", templates);
        // Braces decide which list a resource is served in, and each list has a member of its own.
        for entry in &mut self.entries {
            let field = if entry.key.contains('{') { "uriTemplate" } else { "uri" };
            if field != entry.field {
                let mut members = json::members(&entry.definition).unwrap_or_default();
                let key = json::quoted(&entry.key);
                members.retain(|(name, _)| name != field && name != entry.field);
                members.push((field.into(), &key));
                (entry.definition, entry.field) = (json::object(members), field);
            }
        }
    }

    fn apply_rules(&mut self, origin: &Origin) {
        let mut judge = origin.upstream.rules.judge();
        let is_held_back = |tool: &mut Mended| !judge.serves(|| origin.naming.all_names(&tool.key));
        self.held_back = self.entries.extract_if(.., is_held_back).map(|tool| tool.key).collect();
        for rule in judge.unmatched() {
            origin.note_fault(format!("the rule `{}` matches none of its tools", excerpt(rule)));
        }
    }

    fn check_overrides(&mut self, origin: &Origin) {
        let all = self.entries.iter().map(|tool| &tool.key).chain(&self.held_back);
        let used: HashSet<_> =
            all.flat_map(|name| origin.overrides_of(name)).map(|one| &one.tool).collect();
        let idle = Vec::from_iter(
            origin.upstream.overrides.iter().filter(|one| !used.contains(&one.tool)),
        );
        for one in &idle {
            let advice = suggestion(&one.tool, self.entries.iter().map(|tool| tool.key.as_str()));
            origin.note_fault(format!(
                "none of its tools is served, since it has no `{}` to override.{advice}",
                excerpt(&one.tool)
            ));
        }
        let is_held_back = |tool: &mut Mended| {
            let Some(transform) = origin.transform_of(&tool.key) else { return !idle.is_empty() };
            let schema = json::find_member(&tool.definition, "inputSchema")
                .and_then(|raw| json::decode(raw).ok());
            let faults = transform.faults_for(&schema.unwrap_or_default());
            for why in &faults {
                origin.note_fault(format!(
                    "the tool `{}` is left out, since it cannot be overridden: {why}",
                    excerpt(&tool.key)
                ));
            }
            !idle.is_empty() || !faults.is_empty()
        };
        self.held_back.extend(self.entries.extract_if(.., is_held_back).map(|tool| tool.key));
    }

    /// It judges what the upstream sent, since mending may differ from release to release.
    fn apply_lock(&mut self, origin: &Origin, kind: Kind, sent: &[String]) {
        let Some(file) = &origin.lock else { return };
        let (section, field) = match kind {
            Kind::Tool => ("tools", "name"),
            Kind::Prompt => ("prompts", "name"),
            Kind::Event => ("events", "name"),
            _ => ("templates", "uriTemplate"),
        };
        let served: HashSet<_> = self.entries.iter().map(|entry| &entry.key).collect();
        let mut listed = Definitions::new();
        for raw in sent {
            // One that is served has been read as JSON already.
            if let Some(name) = text_of(raw, field).filter(|name| served.contains(name)) {
                listed
                    .entry(name)
                    .or_insert_with(|| json::decode(raw).unwrap_or_else(|_| raw.as_str().into()));
            }
        }
        let mut kept: HashSet<_> = listed.keys().cloned().collect();
        for name in file.held_back(&origin.label, section, listed, |why| origin.note_fault(why)) {
            kept.remove(&name);
        }
        let is_held_back = |entry: &mut Mended| entry.field == field && !kept.contains(&entry.key);
        self.held_back.extend(self.entries.extract_if(.., is_held_back).map(|entry| entry.key));
    }

    /// Whether it has a tool of this name, served or not.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.entries.iter().map(|entry| &entry.key).chain(&self.held_back).any(|key| key == name)
    }
}
