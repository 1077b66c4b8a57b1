//! Fetches all that an upstream lists.

use std::time::Duration;

use mcpfn_client::relay::Relaying;
use mcpfn_client::{Client, ErrorKind};
use mcpfn_core::Result;
use mcpfn_wire::definition::has_list;
use mcpfn_wire::method::Method;
use serde_json::Value;
use tokio::time::timeout;

use crate::failure::is_about_connection;
use crate::upstream::Upstream;

/// How long listing all of its items may take.
pub(crate) const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// The JSON text of each definition.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Lists {
    pub tools: Vec<String>,
    pub prompts: Vec<String>,
    pub resources: Vec<String>,
    pub templates: Vec<String>,
    pub skills: Vec<Value>,
}

/// Asks for all of them at once. `None` if it took too long.
pub(crate) async fn fetch(
    client: &Client,
    label: &str,
    upstream: &Upstream,
) -> Result<Option<Lists>> {
    let list = async |method| match has_list(client.server_capabilities(), method) {
        true => client.definitions(method).await,
        false => Ok(Vec::new()),
    };
    // The other lists matter more than this one.
    let skills =
        async { timeout(LIST_TIMEOUT / 2, client.skills()).await.unwrap_or(Ok(Vec::new())) };
    let all = async {
        tokio::try_join!(
            or_empty(label, upstream, "tools", list(Method::ListTools)),
            or_empty(label, upstream, "prompts", list(Method::ListPrompts)),
            or_empty(label, upstream, "resources", list(Method::ListResources)),
            or_empty(label, upstream, "templates", list(Method::ListTemplates)),
            or_empty(label, upstream, "skills", skills),
        )
    };
    let listed = timeout(LIST_TIMEOUT, all).await.ok().transpose()?;
    Ok(listed.map(|(tools, prompts, resources, templates, skills)| Lists {
        tools,
        prompts,
        resources,
        templates,
        skills,
    }))
}

/// One list that a server cannot give does not cost it the others.
async fn or_empty<T>(
    label: &str,
    upstream: &Upstream,
    what: &str,
    listing: impl Future<Output = mcpfn_client::Result<Vec<T>>>,
) -> mcpfn_client::Result<Vec<T>> {
    match listing.await {
        Err(error) if error.kind() == ErrorKind::Server && !is_about_connection(&error) => {
            let why = upstream.secrets.hide(error.to_string());
            tracing::warn!(target: "mcpfn", error = ?why, "the upstream `{label}` could not list its {what}");
            Ok(Vec::new())
        }
        outcome => outcome,
    }
}
