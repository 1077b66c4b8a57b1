//! One upstream, as its gateway knows it.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use mcpfn_core::catalog::{Share, TransformDetails};
use mcpfn_core::login::Rule;
use mcpfn_core::{Caller, Kind, Transform};
use mcpfn_wire::shared::lock;

use crate::accounts::Accounts;
use crate::lock_file::LockFile;
use crate::names::{Naming, Rename};
use crate::recent::Recent;
use crate::upstream::{Override, Upstream};

const MOST_FAULTS: usize = 1000;
const LINKS_SIZE: usize = 8 << 20;

pub(crate) struct Origin {
    /// No other has the same, even one that takes its place.
    pub index: usize,
    /// What it is called in errors and logs. No other has the same.
    pub label: String,
    pub naming: Naming,
    pub upstream: Upstream,
    share: Share,
    /// Something else is served beside it, so it may not take all that the server has.
    pub has_neighbours: AtomicBool,
    pub lock: Option<Arc<LockFile>>,
    /// When it last failed, and why.
    pub last_error: Mutex<Option<(SystemTime, String)>>,
    /// It is there if the upstream asks for OAuth.
    pub accounts: Option<Accounts>,
    /// The names of the tools for linking an account and for unlinking it, if callers do that.
    pub linking_tools: Option<[String; 2]>,
    /// The URIs that its results have linked to without its listing them. By a caller's subject and
    /// our form of the URI, it gives the upstream's.
    pub links: Mutex<Recent<(String, String), String>>,
    faults: Mutex<Vec<String>>,
}

impl Origin {
    /// Each upstream comes with its prefix.
    pub(crate) fn all(
        upstreams: Vec<(String, Upstream)>,
        lock: &Option<Arc<LockFile>>,
    ) -> Vec<Origin> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let wanted = |(prefix, upstream): &(String, Upstream)| {
            upstream.label.clone().unwrap_or_else(|| prefix.clone())
        };
        let mut labels: Vec<_> = upstreams.iter().map(wanted).collect();
        let mut seen = HashSet::new();
        let repeated: HashSet<_> =
            labels.iter().filter(|one| !seen.insert(*one)).cloned().collect();
        for (index, label) in labels.iter_mut().enumerate() {
            if label.is_empty() || repeated.contains(label) {
                let stem = if label.is_empty() { "upstream" } else { label.as_str() };
                *label = format!("{stem}{}", index + 1);
            }
        }
        let origin = |(index, (prefix, mut upstream)): (usize, (String, Upstream))| {
            let mut naming = Naming::new(&prefix, &labels[index], &labels);
            naming.renames.extend(upstream.overrides.iter().filter_map(|one| {
                let to = one.transform.new_name()?.to_owned();
                Some(Rename { from: one.tool.clone(), to, keeps_prefix: one.keeps_prefix })
            }));
            let name = |theirs| {
                naming.claims(Kind::Tool, theirs).pop().map(|claim| claim.key).unwrap_or_default()
            };
            let apart = upstream.login.as_ref().filter(|_| !upstream.is_shared);
            upstream.is_per_caller |= apart.is_some();
            Origin {
                index: COUNT.fetch_add(1, Relaxed),
                label: labels[index].clone(),
                accounts: upstream.login.clone().map(|login| Accounts::new(login, &labels[index])),
                linking_tools: apart
                    .filter(|login| !login.exchanges)
                    .map(|_| ["link_account", "unlink_account"].map(name)),
                naming,
                upstream,
                share: Share::default(),
                has_neighbours: AtomicBool::new(false),
                lock: lock.clone(),
                last_error: Mutex::default(),
                links: Mutex::new(Recent::new(LINKS_SIZE)),
                faults: Mutex::default(),
            }
        };
        upstreams.into_iter().enumerate().map(origin).collect()
    }

    /// Whether it would be served just as `other` is.
    pub(crate) fn is_like(&self, other: &Origin) -> bool {
        self.naming == other.naming && self.upstream.fingerprint == other.upstream.fingerprint
    }

    pub(crate) fn share(&self) -> Option<&Share> {
        self.has_neighbours.load(Relaxed).then_some(&self.share)
    }

    /// Whether its rules let `caller` know of it.
    pub(crate) fn shows_to(&self, caller: Option<&Caller>) -> bool {
        self.upstream.allowed.iter().all(|rules| Rule::any_allows(rules, caller))
    }

    /// Whether they also hold its scopes.
    pub(crate) fn allows(&self, caller: Option<&Caller>) -> bool {
        let holds = |scope: &String| caller.is_some_and(|caller| caller.has_scope(scope));
        self.shows_to(caller) && self.upstream.scopes.iter().all(holds)
    }

    /// Those that are about the tool which it calls `theirs`.
    pub(crate) fn overrides_of(&self, theirs: &str) -> Vec<&Override> {
        let all = &self.upstream.overrides;
        let names = if all.is_empty() { Vec::new() } else { self.naming.own_names(theirs) };
        all.iter().filter(|one| names.contains(&one.tool)).collect()
    }

    pub(crate) fn transform_of(&self, theirs: &str) -> Option<Transform> {
        let all = self.overrides_of(theirs).into_iter().map(|one| one.transform.clone());
        all.reduce(|earlier, later| earlier.then(&later))
    }

    /// What it has said about using it, unless the lock file holds that back.
    pub(crate) fn instructions(&self, said: Option<String>) -> Option<String> {
        let Some(file) = &self.lock else { return said };
        let listed =
            said.iter().map(|text| ("instructions".to_owned(), text.as_str().into())).collect();
        let held_back = file.held_back(&self.label, "server", listed, |why| self.note_fault(why));
        said.filter(|_| held_back.is_empty())
    }

    pub(crate) fn forget_faults(&self) {
        lock(&self.faults).clear();
    }

    /// Logs something that is wrong with it, the first time.
    pub(crate) fn note_fault(&self, fault: impl ToString) {
        let fault = self.upstream.secrets.hide(fault.to_string());
        let mut faults = lock(&self.faults);
        if faults.len() < MOST_FAULTS && !faults.contains(&fault) {
            tracing::warn!(target: "mcpfn", ?fault, "the upstream `{}` has a fault", self.label);
            faults.push(fault);
        }
    }

    pub(crate) fn faults(&self) -> Vec<String> {
        lock(&self.faults).clone()
    }
}
