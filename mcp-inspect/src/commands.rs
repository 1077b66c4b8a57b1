//! What the page can ask of the inspector.

use std::sync::Arc;
use std::time::Duration;

use mcpfn_wire::revision::Revision;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::apps::Apps;
use crate::connection::Inspector;
use crate::runs::{self, Runs};
use crate::util::Result;

// A browser has only six connections to the inspector, so no command may hold one for long.
const LONGEST_WAIT: Duration = Duration::from_secs(25);
const LONGEST_COMPLETION: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "lowercase")]
pub(crate) enum Command {
    News { after: u64 },
    Connect { revision: String },
    Run(runs::Request),
    Cancel { id: String },
    Answer { id: String, result: Value },
    Subscribe { uri: String },
    Unsubscribe { uri: String },
    Complete { params: Value },
    App { uri: String, listed: Value },
}

pub(crate) struct Commands {
    inspector: Arc<Inspector>,
    runs: Arc<Runs>,
    pub apps: Apps,
}

impl Commands {
    pub(crate) fn new(inspector: Arc<Inspector>) -> Commands {
        Commands { inspector, runs: Arc::default(), apps: Apps::default() }
    }

    /// Gives the reply, as JSON.
    pub(crate) async fn obey(&self, command: Command) -> Result<String> {
        let inspector = &self.inspector;
        match command {
            Command::News { after } => {
                let news = timeout(LONGEST_WAIT, inspector.journal.after(after)).await;
                return Ok(news.unwrap_or("[]".to_owned()));
            }
            Command::Run(request) => {
                let id = self.runs.start(inspector.clone(), request)?;
                return Ok(json!({"id": id}).to_string());
            }
            Command::Complete { params } => {
                let client = inspector.client()?;
                let reply =
                    timeout(LONGEST_COMPLETION, client.request("completion/complete", params));
                return Ok(reply.await??.json().to_owned());
            }
            Command::App { uri, listed } => {
                let client = inspector.client()?;
                let page = timeout(LONGEST_WAIT, self.apps.prepare(&client, &uri, &listed));
                return Ok(page.await.map_err(|_| "The server is too slow.")??.to_string());
            }
            Command::Connect { revision } => inspector.connect(Revision::parse(&revision)),
            Command::Cancel { id } => self.runs.cancel(&id),
            Command::Answer { id, result } => inspector.questions.answer(&id, result),
            Command::Subscribe { uri } => inspector.subscribe(uri)?,
            Command::Unsubscribe { uri } => inspector.unsubscribe(&uri),
        }
        Ok("{}".to_owned())
    }
}
