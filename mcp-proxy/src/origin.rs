//! One upstream, as its gateway knows it.

use std::collections::HashSet;
use std::sync::Mutex;

use mcpfn_core::catalog::Share;
use mcpfn_core::{Caller, Kind};
use mcpfn_wire::shared::lock;

use crate::accounts::Accounts;
use crate::names::Naming;
use crate::recent::Recent;
use crate::upstream::Upstream;

const MOST_FAULTS: usize = 1000;
const LINKS_SIZE: usize = 8 << 20;

pub(crate) struct Origin {
    /// Its place among the gateway's upstreams.
    pub index: usize,
    /// What it is called in errors and logs. No other has the same.
    pub label: String,
    pub naming: Naming,
    pub upstream: Upstream,
    pub share: Option<Share>,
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
    pub(crate) fn all(upstreams: Vec<(String, Upstream)>, has_neighbours: bool) -> Vec<Origin> {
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
            let naming = Naming::new(&prefix, &labels[index], &labels);
            let name = |theirs| {
                naming.claims(Kind::Tool, theirs).pop().map(|claim| claim.key).unwrap_or_default()
            };
            let apart = upstream.login.as_ref().filter(|_| !upstream.is_shared);
            upstream.is_per_caller |= apart.is_some();
            Origin {
                index,
                label: labels[index].clone(),
                accounts: upstream.login.clone().map(|login| Accounts::new(login, &labels[index])),
                linking_tools: apart
                    .filter(|login| !login.exchanges)
                    .map(|_| ["link_account", "unlink_account"].map(name)),
                naming,
                upstream,
                share: (has_neighbours || labels.len() > 1).then(Share::default),
                links: Mutex::new(Recent::new(LINKS_SIZE)),
                faults: Mutex::default(),
            }
        };
        upstreams.into_iter().enumerate().map(origin).collect()
    }

    /// Whether `caller` holds its scopes.
    pub(crate) fn allows(&self, caller: Option<&Caller>) -> bool {
        let holds = |scope: &String| caller.is_some_and(|caller| caller.has_scope(scope));
        self.upstream.scopes.iter().all(holds)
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
