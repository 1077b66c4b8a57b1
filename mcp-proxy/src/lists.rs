//! Fetches all that an upstream lists. Each list stands or falls alone.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use mcpfn_client::relay::Relaying;
use mcpfn_client::{Client, Error};
use mcpfn_wire::definition::has_list;
use mcpfn_wire::extension::SKILLS;
use mcpfn_wire::method::Method;
use mcpfn_wire::shared::BoxFuture;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use crate::failure::is_about_connection;
use crate::origin::Origin;

/// How long listing all of its items may take.
pub(crate) const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the lists that have come wait for the others, before they are served.
const PATIENCE: Duration = Duration::from_secs(1);
const PATIENCE_FOR_TOOLS: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
    Skills,
    Events,
}

/// The JSON text of each definition, in the lists that have come.
pub(crate) type Lists = HashMap<List, Vec<String>>;

type Listed = Result<Vec<String>, Error>;

/// What came of asking for them all.
pub(crate) enum Fetched {
    /// It answered for at least one.
    Alive,
    Lost(Error),
    Silent,
}

/// Requests for all of the lists, under way.
pub(crate) struct Fetch {
    pub lists: Lists,
    pub outcome: Fetched,
    pending: FuturesUnordered<BoxFuture<(List, Listed)>>,
    awaited: Vec<List>,
    deadline: Instant,
}

impl Fetch {
    pub(crate) fn start(client: &Client) -> Fetch {
        let offered = client.server_capabilities();
        let mut fetch = Fetch {
            lists: Lists::new(),
            outcome: Fetched::Silent,
            pending: FuturesUnordered::new(),
            awaited: Vec::new(),
            deadline: Instant::now() + LIST_TIMEOUT,
        };
        for (list, method) in [
            (List::Tools, Some(Method::ListTools)),
            (List::Prompts, Some(Method::ListPrompts)),
            (List::Resources, Some(Method::ListResources)),
            (List::Templates, Some(Method::ListTemplates)),
            (List::Events, Some(Method::ListEvents)),
            (List::Skills, None),
        ] {
            if !method.map_or(offered.extensions.contains_key(SKILLS), |one| has_list(offered, one))
            {
                fetch.lists.insert(list, Vec::new());
                continue;
            }
            let client = client.clone();
            fetch.awaited.push(list);
            fetch.pending.push(Box::pin(async move {
                let listed = match method {
                    Some(method) => client.definitions(method).await,
                    None => {
                        client.skills().await.map(|all| all.iter().map(Value::to_string).collect())
                    }
                };
                (list, listed)
            }));
        }
        fetch
    }

    /// Gives up any that are left.
    pub(crate) fn into_outcome(self) -> Fetched {
        self.outcome
    }

    pub(crate) fn is_done(&self) -> bool {
        self.awaited.is_empty()
    }

    /// Waits for them all, or until those that have come should be served.
    pub(crate) async fn most(&mut self, origin: &Origin) {
        let mut until = self.deadline;
        while self.next(origin, until).await {
            let has_tools = !self.awaited.contains(&List::Tools);
            if matches!(self.outcome, Fetched::Alive) {
                until = until
                    .min(Instant::now() + if has_tools { PATIENCE } else { PATIENCE_FOR_TOOLS });
            }
        }
    }

    pub(crate) async fn rest(&mut self, origin: &Origin) {
        while self.next(origin, self.deadline).await {}
        for list in self.awaited.iter().filter(|_| matches!(self.outcome, Fetched::Alive)) {
            origin
                .note_fault(format!("it did not list its {} in {LIST_TIMEOUT:?}", name_of(*list)));
        }
    }

    /// Returns whether another has come.
    async fn next(&mut self, origin: &Origin, until: Instant) -> bool {
        let Ok(Some((list, listed))) = timeout_at(until, self.pending.next()).await else {
            return false;
        };
        self.awaited.retain(|other| *other != list);
        match listed {
            Ok(definitions) => {
                self.lists.insert(list, definitions);
                self.outcome = Fetched::Alive;
            }
            Err(error) => {
                origin.note_fault(format!("it could not list its {}: {error}", name_of(list)));
                if !is_about_connection(&error) {
                    self.outcome = Fetched::Alive;
                } else if matches!(self.outcome, Fetched::Silent) {
                    self.outcome = Fetched::Lost(error);
                }
            }
        }
        true
    }
}

fn name_of(list: List) -> String {
    format!("{list:?}").to_lowercase()
}
