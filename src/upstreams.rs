//! Makes a gateway of the upstreams that the builder has collected.

use std::path::PathBuf;

use mcpfn_core::catalog::Source;
use mcpfn_core::setup::Plan;
use mcpfn_proxy::{Gateway, Setup, Upstream};

#[derive(Default)]
pub(crate) struct Upstreams {
    /// Each with its prefix.
    pub fixed: Vec<(String, Upstream)>,
    pub files: Vec<PathBuf>,
    pub lock: Option<PathBuf>,
}

impl Upstreams {
    pub(crate) fn add_to(self, plan: &mut Plan) {
        let Upstreams { fixed, files, lock } = self;
        if fixed.is_empty() && files.is_empty() {
            let idle = "`.lock_file(..)` is for upstreams, and this server has none of its own";
            return plan.faults.extend(lock.map(|_| idle.to_owned()));
        }
        let all = std::mem::take(&mut plan.settings.transforms);
        let (own, transforms) = all.into_iter().partition(|(name, _)| plan.has_tool(name));
        plan.settings.transforms = own;
        let has_neighbours = !plan.items.is_empty() || !plan.mounts.is_empty();
        let gateway = match Gateway::new(Setup { fixed, files, lock, transforms, has_neighbours }) {
            Ok(gateway) => gateway,
            Err(error) => return plan.faults.push(error.to_string()),
        };
        if gateway.may_link_accounts() {
            let gateway = gateway.clone();
            plan.items.extend(gateway.own_tools());
            plan.settings
                .visibility
                .push(Box::new(move |info, caller| gateway.shows(info, caller)));
        }
        plan.settings.own_source = Some(gateway.clone());
        let starting = gateway.clone();
        plan.hooks
            .on_start
            .push(Box::new(move |_| Box::pin(std::future::ready(mcpfn_proxy::start(&starting)))));
        plan.hooks.on_stop.push(Box::new(move |_| {
            Box::pin(async move {
                gateway.close().await;
                Ok(())
            })
        }));
    }
}
