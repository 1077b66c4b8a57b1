//! Settles which item has which name, and keeps the server's catalog in step with the upstreams' lists.
//! A change costs only the upstream that made it, and any whose names it touches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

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
const KINDS: [Kind; 4] = [Kind::Resource, Kind::Tool, Kind::Prompt, Kind::Event];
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

/// What is served of one upstream.
struct Parts {
    route: Arc<Route>,
    kinds: [Part; 4],
}

/// For each kind and upstream whose names may change: whether its items must be made again even if not.
type Stale = BTreeMap<(usize, usize), bool>;

/// What is served of each upstream, by its index.
#[derive(Default)]
pub(crate) struct Served(BTreeMap<usize, Parts>);

impl Served {
    pub(crate) fn add(&mut self, route: &Arc<Route>) {
        // Nothing can be known of it beforehand.
        let kinds = KINDS
            .map(|_| Part { is_known: route.origin.upstream.is_per_caller, ..Part::default() });
        self.0.insert(route.origin.index, Parts { route: route.clone(), kinds });
    }

    /// Each of an upstream's items: its kind, its name there, and its name here.
    pub(crate) fn names_of(&self, index: usize) -> impl Iterator<Item = (Kind, &String, &Name)> {
        let kinds =
            self.0.get(&index).into_iter().flat_map(|parts| KINDS.into_iter().zip(&parts.kinds));
        kinds.flat_map(|(kind, part)| {
            part.names.iter().map(move |(theirs, name)| (kind, theirs, name))
        })
    }

    /// Stops serving an upstream. Its successor has its claims until that has made its own, so that no other
    /// upstream takes its names meanwhile.
    pub(crate) fn remove(&mut self, server: &Server, route: &Route) {
        let removed = self
            .names_of(route.origin.index)
            .map(|(kind, _, name)| (kind, name.key.clone()))
            .collect();
        let Some(old) = self.0.remove(&route.origin.index) else { return };
        let successor =
            route.successor.get().filter(|next| next.origin.naming == route.origin.naming);
        let mut heir = successor.and_then(|next| self.0.get_mut(&next.origin.index));
        for (at, part) in old.kinds.into_iter().enumerate() {
            if let Some(heir) = heir.as_mut().filter(|_| part.is_known) {
                (heir.kinds[at].claims, heir.kinds[at].is_known) = (part.claims, true);
            }
        }
        let stale = self
            .0
            .keys()
            .flat_map(|index| (0..KINDS.len()).map(|at| ((at, *index), false)))
            .collect();
        self.serve(server, stale, removed, route);
    }

    /// Serves what the upstream with this index lists now.
    pub(crate) fn update(&mut self, server: &Server, index: usize) {
        let Some(route) = self.0.get(&index).map(|parts| parts.route.clone()) else { return };
        let listings = route.pool.listings(index);
        let mut stale = Stale::new();
        for (at, kind) in KINDS.into_iter().enumerate() {
            let Some(part) = self.0.get_mut(&index).map(|parts| &mut parts.kinds[at]) else {
                return;
            };
            let was_known = part.is_known;
            let has_new_views = part.take_views(kind, &listings);
            let changed_claims =
                if has_new_views { part.renew_claims(kind, &route) } else { Vec::new() };
            let is_newly_known = part.is_known && !was_known;
            stale.extend(has_new_views.then_some(((at, index), true)));
            for (other, parts) in self.0.iter().filter(|(other, _)| **other != index) {
                let part = &parts.kinds[at];
                let is_touched = changed_claims.iter().any(|claim| part.claims.contains_key(claim));
                if is_touched || (is_newly_known && part.awaited == Some(index)) {
                    stale.insert((at, *other), false);
                }
            }
        }
        lock(&route.tools).clone_from(&self.0[&index].kinds[TOOLS].views);
        self.serve(server, stale, Vec::new(), &route);
    }

    /// `cause` is the upstream that has changed.
    fn serve(
        &mut self,
        server: &Server,
        mut stale: Stale,
        mut removed: Vec<(Kind, String)>,
        cause: &Route,
    ) {
        let (mut added, mut changed) = (Vec::new(), BTreeSet::new());
        while let Some(((at, index), is_remade)) = stale.pop_first() {
            let (names, awaited) = self.settle_names(server, index, at);
            let Some(Parts { route, kinds }) = self.0.get_mut(&index) else { continue };
            kinds[at].awaited = awaited;
            if !is_remade && names == kinds[at].names {
                continue;
            }
            let earlier = std::mem::replace(&mut kinds[at].names, names);
            let is_page = |theirs: &&String| theirs.starts_with(PAGE_SCHEME);
            let mut pages = earlier.keys().chain(kinds[at].names.keys()).filter(is_page);
            if at == RESOURCES && pages.any(|page| earlier.get(page) != kinds[at].names.get(page)) {
                stale.insert((TOOLS, index), true);
            }
            let Part { views, audience, names, .. } = &kinds[at];
            let (kind, pages) = (KINDS[at], &kinds[RESOURCES].names);
            added.extend(Offer { route, kind, views, audience, names, pages }.items());
            removed.extend(earlier.into_values().map(|name| (kind, name.key)));
            changed.insert(index);
        }
        if let Err(error) = server.swap(&removed, added) {
            cause.origin.note_fault(format!("its items could not be served: {error}"));
        }
        for index in changed {
            let aliases = self.names_of(index).flat_map(|(kind, _, name)| {
                name.aliases.iter().map(move |alias| ((kind, alias.clone()), name.key.clone()))
            });
            let (aliases, Parts { route, kinds }) = (aliases.collect(), &self.0[&index]);
            *lock(&route.aliases) = aliases;
            route.tools_served.store(kinds[TOOLS].names.len(), Relaxed);
        }
    }

    /// The names of one part's items, and any upstream that some of them wait for.
    fn settle_names(&self, server: &Server, index: usize, at: usize) -> (Names, Option<usize>) {
        let (kind, origin) = (KINDS[at], &self.0[&index].route.origin);
        let naming = &origin.naming;
        let all = self.0[&index].kinds[at].keys();
        let own_templates = if kind == Kind::Resource && !all.is_empty() {
            server.own_templates()
        } else {
            Vec::new()
        };
        let own_forms: HashSet<_> =
            own_templates.iter().map(|one| compared(kind, one.key())).collect();
        let others = || {
            self.0
                .iter()
                .map(|(other, parts)| (*other, &parts.kinds))
                .filter(|(other, _)| *other != index)
        };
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
                .find(|other| self.0[other].route.origin.naming.may_contest(kind, claim))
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
                let has_usual = claims.first().is_some_and(|usual| usual.key == key)
                    && naming.rename_of(kind, theirs).is_none();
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
