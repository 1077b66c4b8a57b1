//! Where an item's requests go.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use mcpfn_core::Kind;
use tokio_util::sync::CancellationToken;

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
    /// Its tools' and prompts' names by their other names. Requests read these, and must not wait for
    /// names to be settled.
    pub aliases: Mutex<HashMap<(Kind, String), String>>,
    pub tools_served: AtomicUsize,
    /// It is cancelled when its entry has changed or gone.
    pub retired: CancellationToken,
    pub successor: OnceLock<Arc<Route>>,
}

impl Route {
    /// `parked` holds the calls that wait for an answer, which outlive a change to their entry.
    pub(crate) fn new(origin: Origin, pool: &Arc<Pool>, parked: Parked) -> Arc<Route> {
        let origin = Arc::new(origin);
        pool.add(&origin);
        Arc::new(Route {
            origin,
            pool: pool.clone(),
            parked,
            tools: Mutex::default(),
            aliases: Mutex::default(),
            tools_served: AtomicUsize::new(0),
            retired: CancellationToken::new(),
            successor: OnceLock::new(),
        })
    }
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
