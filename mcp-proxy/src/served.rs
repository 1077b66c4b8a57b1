//! Settles which item has which name, and keeps the server's catalog in step with the upstreams' lists.
//! A change costs only the upstream that made it, and any whose names it touches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use mcpfn_core::catalog::{Host, ItemDetails};
use mcpfn_core::{Kind, Server};
use mcpfn_wire::extension::PAGE_SCHEME;
use mcpfn_wire::json::excerpt;
use mcpfn_wire::shared::lock;

use crate::connection::Listing;
use crate::items::{Audience, Name, Names, Offer};
use crate::names::{Claim, compared};
use crate::route::Route;
use crate::view::View;

/// Resources come first, since a tool may name one as its page.
const KINDS: [Kind; 3] = [Kind::Resource, Kind::Tool, Kind::Prompt];
const RESOURCES: usize = 0;
const TOOLS: usize = 1;

/// One upstream's items of one kind.
#[derive(Default)]
struct Part {
    /// Each list that some caller sees.
    views: Vec<Arc<View>>,
    audience: Arc<Audience>,
    /// The rank of each name that it asks for. They stay while it is down.
    claims: HashMap<String, usize>,
    /// There is no need to wait for its claims.
    is_known: bool,
    /// The upstream for whose sake some of these do not have their usual names yet.
    awaited: Option<usize>,
    names: Names,
}

/// What is served of each upstream.
pub(crate) struct Served {
    routes: Vec<Arc<Route>>,
    parts: Vec<[Part; 3]>,
}

impl Served {
    pub(crate) fn new(routes: Vec<Arc<Route>>) -> Served {
        let parts = routes.iter().map(|route| {
            // Nothing can be known of it beforehand.
            KINDS.map(|_| Part { is_known: route.origin.upstream.is_per_caller, ..Part::default() })
        });
        Served { parts: parts.collect(), routes }
    }

    /// Each of an upstream's items: its kind, its name there, and its name here.
    pub(crate) fn names_of(&self, index: usize) -> impl Iterator<Item = (Kind, &String, &Name)> {
        let kinds = KINDS.into_iter().zip(&self.parts[index]);
        kinds.flat_map(|(kind, part)| {
            part.names.iter().map(move |(theirs, name)| (kind, theirs, name))
        })
    }

    /// Serves what the upstream with this index lists now. Returns the upstreams whose items changed.
    pub(crate) fn update(&mut self, server: &Server, index: usize) -> BTreeSet<usize> {
        let route = self.routes[index].clone();
        let listings = route.pool.listings(index);
        // For each part whose names may change: whether its items must be made again even if not.
        let mut stale = BTreeMap::new();
        for (at, kind) in KINDS.into_iter().enumerate() {
            let part = &mut self.parts[index][at];
            let was_known = part.is_known;
            let has_new_views = part.take_views(kind, &listings);
            let changed_claims =
                if has_new_views { part.renew_claims(kind, &route) } else { Vec::new() };
            let is_newly_known = part.is_known && !was_known;
            stale.extend(has_new_views.then_some(((at, index), true)));
            for (other, parts) in self.parts.iter().enumerate().filter(|(other, _)| *other != index)
            {
                let is_touched =
                    changed_claims.iter().any(|claim| parts[at].claims.contains_key(claim));
                if is_touched || (is_newly_known && parts[at].awaited == Some(index)) {
                    stale.insert((at, other), false);
                }
            }
        }
        lock(&route.tools).clone_from(&self.parts[index][TOOLS].views);

        let (mut removed, mut added, mut changed) = (Vec::new(), Vec::new(), BTreeSet::new());
        while let Some(((at, index), is_remade)) = stale.pop_first() {
            let (names, awaited) = self.settle_names(server, index, at);
            let part = &mut self.parts[index][at];
            part.awaited = awaited;
            if !is_remade && names == part.names {
                continue;
            }
            let earlier = std::mem::replace(&mut part.names, names);
            let parts = &self.parts[index];
            let is_page = |theirs: &&String| theirs.starts_with(PAGE_SCHEME);
            let mut pages = earlier.keys().chain(parts[at].names.keys()).filter(is_page);
            if at == RESOURCES && pages.any(|page| earlier.get(page) != parts[at].names.get(page)) {
                stale.insert((TOOLS, index), true);
            }
            let Part { views, audience, names, .. } = &parts[at];
            let (route, kind, pages) = (&self.routes[index], KINDS[at], &parts[RESOURCES].names);
            added.extend(Offer { route, kind, views, audience, names, pages }.items());
            removed.extend(earlier.into_values().map(|name| (kind, name.key)));
            changed.insert(index);
        }
        if let Err(error) = server.swap(&removed, added) {
            route.origin.note_fault(format!("its items could not be served: {error}"));
        }
        changed
    }

    /// The names of one part's items, and any upstream that some of them wait for.
    fn settle_names(&self, server: &Server, index: usize, at: usize) -> (Names, Option<usize>) {
        let (kind, origin) = (KINDS[at], &self.routes[index].origin);
        let naming = &origin.naming;
        let all = self.parts[index][at].keys();
        let own_templates = if kind == Kind::Resource && !all.is_empty() {
            server.own_templates()
        } else {
            Vec::new()
        };
        let own_forms: HashSet<_> =
            own_templates.iter().map(|one| compared(kind, one.key())).collect();
        let others = || self.parts.iter().enumerate().filter(|(other, _)| *other != index);
        let is_contested = |claim: &Claim| {
            let form = compared(kind, &claim.key);
            others().any(|(_, parts)| parts[at].claims.get(&form) >= Some(&claim.rank))
                || server.has_own(kind, &claim.key)
                || own_forms.contains(&form)
                || own_templates.iter().any(|template| template.template_matches(&claim.key))
        };
        let unheard: Vec<_> =
            others().filter(|(_, parts)| !parts[at].is_known).map(|(other, _)| other).collect();
        let awaited_for = |claim: &Claim| {
            unheard
                .iter()
                .copied()
                .find(|other| self.routes[*other].origin.naming.may_contest(kind, claim))
        };

        let claims: Vec<_> = all.iter().map(|theirs| naming.claims(kind, theirs)).collect();
        let mut usual_counts: HashMap<&str, usize> = HashMap::new();
        for usual in claims.iter().filter_map(|claims| claims.first()) {
            *usual_counts.entry(&usual.key).or_default() += 1;
        }
        let (mut names, mut taken, mut awaited) = (Names::new(), HashSet::new(), None);
        for (theirs, claims) in all.iter().zip(&claims) {
            // Of its own items that come to one name, it goes to the one that is spelled so.
            let is_its_own =
                |(position, claim): &(usize, &Claim)| match usual_counts.get(&*claim.key) {
                    Some(1) => *position == 0,
                    Some(_) => *position == 0 && claim.key == naming.joined(theirs),
                    None => true,
                };
            let free = claims.iter().enumerate().filter(is_its_own).map(|(_, claim)| claim);
            let free: Vec<_> = free.filter(|claim| !is_contested(claim)).collect();
            let mut sure = free
                .iter()
                .filter(|claim| awaited_for(claim).is_none())
                .map(|claim| claim.key.clone());
            let mut candidates =
                sure.by_ref().chain(std::iter::once_with(|| naming.last_resort(kind, theirs)));
            let Some(key) = candidates.find(|key| taken.insert(compared(kind, key))) else {
                origin.note_fault(format!(
                    "`{}` is left out, since each form of it is taken",
                    excerpt(theirs)
                ));
                continue;
            };
            let usual = free.first().filter(|claim| awaited_for(claim).is_some());
            awaited = awaited.or(usual.and_then(|claim| awaited_for(claim)));
            let mut aliases = Vec::new();
            if kind != Kind::Resource {
                let has_usual = claims.first().is_some_and(|usual| usual.key == key);
                aliases.extend(
                    sure.chain(has_usual.then(|| naming.joined(theirs)))
                        .filter(|alias| *alias != key),
                );
            }
            names.insert(
                (*theirs).clone(),
                Name { key, usual: usual.map(|claim| claim.key.clone()), aliases },
            );
        }
        (names, awaited)
    }
}

impl Part {
    /// What the upstream calls the items of all of its views.
    fn keys(&self) -> BTreeSet<&String> {
        self.views.iter().flat_map(|view| &view.entries).map(|entry| &entry.key).collect()
    }

    /// Returns whether the views differ from those before, and not only in who sees which.
    fn take_views(&mut self, kind: Kind, listings: &[(Option<String>, Listing)]) -> bool {
        let listed = listings
            .iter()
            .filter_map(|(subject, listing)| Some((subject, listing.views.get(&kind)?)));
        let mut views = Vec::new();
        for (_, view) in listed.clone() {
            if position(&views, view).is_none() {
                views.push(view.clone());
            }
        }
        let common = listed.clone().find(|(subject, _)| subject.is_none()).map(|(_, view)| view);
        self.is_known |= match kind {
            Kind::Resource => {
                listings.iter().any(|(subject, one)| subject.is_none() && one.has_settled_resources)
            }
            _ => common.is_some(),
        };
        let is_same = views.len() == self.views.len()
            && views.iter().all(|view| position(&self.views, view).is_some())
            && common.and_then(|view| position(&self.views, view)) == self.audience.common;
        if !is_same {
            // The items that are served now keep the old one until they are replaced.
            let common = common.and_then(|view| position(&views, view));
            self.audience = Arc::new(Audience { common, ..Audience::default() });
            self.views = views;
        }
        let own = listed
            .filter_map(|(subject, view)| Some((subject.clone()?, position(&self.views, view)?)));
        *lock(&self.audience.own) = own.collect();
        !is_same
    }

    /// Returns the names whose claims have changed.
    fn renew_claims(&mut self, kind: Kind, route: &Route) -> Vec<String> {
        let origin = &route.origin;
        let is_down = self.audience.common.is_none() && !origin.upstream.is_per_caller;
        let mut claims = if is_down { self.claims.clone() } else { HashMap::new() };
        for claim in self.keys().into_iter().flat_map(|theirs| origin.naming.claims(kind, theirs)) {
            let rank = claims.entry(compared(kind, &claim.key)).or_default();
            *rank = claim.rank.max(*rank);
        }
        let earlier = std::mem::replace(&mut self.claims, claims);
        let all = earlier.keys().chain(self.claims.keys());
        all.filter(|key| earlier.get(*key) != self.claims.get(*key)).cloned().collect()
    }
}

fn position(views: &[Arc<View>], view: &Arc<View>) -> Option<usize> {
    views.iter().position(|other| Arc::ptr_eq(other, view))
}
