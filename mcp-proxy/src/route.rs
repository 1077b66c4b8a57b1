//! Where an item's requests go.

use std::sync::{Arc, Mutex};

use mcpfn_core::Kind;

use crate::origin::Origin;
use crate::pool::Pool;
use crate::upstream_call::Parked;
use crate::view::View;

/// What all the items of one upstream share.
pub(crate) struct Route {
    pub origin: Arc<Origin>,
    pub pool: Arc<Pool>,
    pub parked: Parked,
    /// Each list of tools that one of its connections has.
    pub tools: Mutex<Vec<Arc<View>>>,
}

pub(crate) struct Target {
    pub route: Arc<Route>,
    pub kind: Kind,
    /// Its name, URI or template upstream.
    pub theirs: String,
}

impl Target {
    /// The upstream's form of a URI that this resource or template serves.
    pub(crate) fn their_uri(&self, asked: &str) -> String {
        if !self.theirs.contains('{') {
            return self.theirs.clone();
        }
        let naming = &self.route.origin.naming;
        let forms = |uri: &str| {
            Vec::from_iter(
                std::iter::successors(Some(uri.to_owned()), |uri| naming.unqualified_uri(uri))
                    .take(8),
            )
        };
        // Another gateway's URI may have had the same tag already.
        let mut forms_asked = forms(asked);
        forms_asked
            .truncate((forms_asked.len() + 1).saturating_sub(forms(&self.theirs).len()).max(1));
        forms_asked.pop().unwrap_or_default()
    }
}
