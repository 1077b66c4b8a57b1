//! Gathers a gateway's upstreams from its program and its files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mcpfn_core::{Error, Kind, Result, Transform};

use crate::file::from_file;
use crate::names::Naming;
use crate::upstream::{Override, Upstream};

/// What a gateway is made of.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Setup {
    /// Each with its prefix.
    pub fixed: Vec<(String, Upstream)>,
    /// These are read again when they change.
    pub files: Vec<PathBuf>,
    pub lock: Option<PathBuf>,
    /// The builder's, by the name that a tool would be served under.
    pub transforms: BTreeMap<String, Transform>,
    /// The server has other items too.
    pub has_neighbours: bool,
}

impl Setup {
    /// Each with its prefix, as the files are now.
    pub(crate) fn upstreams(&self) -> Result<Vec<(String, Upstream)>> {
        let mut all = self.fixed.clone();
        for file in &self.files {
            all.extend(from_file(file)?);
        }
        let mut faults = Vec::new();
        for (name, transform) in &self.transforms {
            let reach = |(prefix, _): &(String, Upstream)| {
                Naming::new(prefix, prefix, &[]).reach(Kind::Tool, name)
            };
            let longest = all.iter().filter_map(reach).max();
            let mut owners =
                all.iter_mut().filter(|one| longest.is_some() && reach(one) == longest);
            match (owners.next(), owners.next()) {
                (Some((_, upstream)), None) => {
                    upstream.overrides.push(Override {
                        tool: name.clone(),
                        transform: transform.clone(),
                        keeps_prefix: false,
                    });
                    upstream.fingerprint.push_str(name);
                }
                (None, _) => faults.push(format!("there is no tool `{name}` to transform")),
                _ => faults.push(format!(
                    "several upstreams could have the tool `{name}`; use `Upstream::transform`"
                )),
            }
        }
        for (prefix, upstream) in &all {
            let name = upstream.label.as_ref().unwrap_or(prefix);
            faults.extend(upstream.fault().map(|fault| format!("the upstream `{name}`: {fault}")));
        }
        if faults.is_empty() { Ok(all) } else { Err(Error::msg(faults.join("\n"))) }
    }
}
