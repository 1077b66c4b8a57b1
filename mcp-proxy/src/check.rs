//! Tries a gateway's file, and serves nothing.

use std::fmt;
use std::path::Path;

use futures_util::future::join_all;
use mcpfn_core::catalog::Source;
use mcpfn_core::setup::Plan;
use mcpfn_core::{Kind, Result};
use mcpfn_wire::shared::lock;
use serde_json::json;

use crate::file;
use crate::gateway::Gateway;
use crate::lock_file::{Change, LockFile};
use crate::setup::Setup;

/// What [`check_file`] found. Print it to see what each entry would serve, and every fault.
#[derive(Debug)]
pub struct Check {
    /// Each entry's name, and a line for each of its items.
    served: Vec<(String, Vec<String>)>,
    accepted: Vec<String>,
    faults: Vec<String>,
}

impl Check {
    /// What is wrong with the file, or with a server that it names.
    pub fn faults(&self) -> &[String] {
        &self.faults
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (entry, items) in &self.served {
            writeln!(f, "{entry}{}", if items.is_empty() { ": nothing is served" } else { "" })?;
            items.iter().try_for_each(|item| writeln!(f, "  {item}"))?;
        }
        self.accepted.iter().try_for_each(|change| writeln!(f, "accepted: {change}"))?;
        self.faults.iter().try_for_each(|fault| writeln!(f, "fault: {fault}"))
    }
}

/// Starts each entry of a host's file once, reads its lists, and ends it. It fails only if the file
/// as a whole cannot be used.
///
/// ```no_run
/// # async fn example() -> mcpfn::Result<()> {
/// let check = mcpfn::proxy::check_file("servers.json").await?;
/// assert!(check.faults().is_empty(), "{check}");
/// # Ok(()) }
/// ```
pub async fn check_file(path: impl AsRef<Path>) -> Result<Check> {
    check(path.as_ref(), None, &|_, _| false).await
}

/// Like [`check_file`], with the lock file of `Builder::lock_file`. Each definition that is new or has changed
/// is a fault, unless `accepts` is true of its entry's name and its own. It is then written to the lock file.
pub async fn check_file_with_lock(
    path: impl AsRef<Path>,
    lock: impl AsRef<Path>,
    accepts: impl Fn(&str, &str) -> bool + Sync,
) -> Result<Check> {
    check(path.as_ref(), Some(LockFile::open(lock.as_ref(), true)?), &accepts).await
}

async fn check(
    path: &Path,
    lock_file: Option<LockFile>,
    accepts: &(dyn Fn(&str, &str) -> bool + Sync),
) -> Result<Check> {
    let file::Entries { mut upstreams, mut faults } = file::read(path)?;
    // An entry that logs in is tried as whoever runs this.
    for (_, upstream) in &mut upstreams {
        upstream.is_tried_once = true;
        upstream.is_shared |= upstream.login.as_ref().is_some_and(|login| !login.exchanges);
    }
    let gateway = Gateway::with_lock(Setup { fixed: upstreams, ..Setup::default() }, lock_file)?;
    let mut plan = Plan::default();
    plan.settings.info = json!({"name": "check", "version": ""});
    plan.settings.own_source = Some(gateway.clone());
    let _server = plan.build()?;

    let connections = gateway.connections(None);
    let attempts = join_all(connections.iter().map(|(_, one)| one.first_attempt())).await;
    faults.extend(attempts.into_iter().filter_map(Result::err).map(|error| error.to_string()));
    let mut served = Vec::new();
    for origin in gateway.routes().iter().map(|route| &route.origin) {
        let all = gateway.served.lock().await;
        let mut names: Vec<_> = all.names_of(origin.index).collect();
        names.sort_by_key(|(kind, _, name)| (*kind as u8, &name.key));
        let lines = names.into_iter().map(|(kind, theirs, name)| {
            let usual =
                if kind == Kind::Resource { theirs.clone() } else { origin.naming.joined(theirs) };
            let there =
                if usual == name.key { String::new() } else { format!(" (upstream: {theirs})") };
            format!("{:8} {}{there}", kind.to_string(), name.key)
        });
        served.push((origin.label.clone(), lines.collect()));
        faults.extend(origin.faults().iter().map(|fault| format!("`{}`: {fault}", origin.label)));
    }
    gateway.close().await;
    let changes =
        gateway.lock.iter().flat_map(|file| &file.changes).flat_map(|all| lock(all).clone());
    let (accepted, held): (Vec<_>, Vec<_>) =
        changes.partition(|change| accepts(&change.upstream, &change.name));
    if let Some(file) = gateway.lock.as_ref().filter(|_| !accepted.is_empty()) {
        file.accept(&accepted)?;
    }
    let text = |change: &Change| format!("`{}`: {}", change.upstream, change.text(usize::MAX));
    faults
        .extend(held.iter().map(|change| format!("held back until `--accept`: {}", text(change))));
    Ok(Check { served, accepted: accepted.iter().map(text).collect(), faults })
}
