//! The Skills extension.

use mcpfn_wire::extension::{GET_SKILL, LIST_SKILLS, SKILLS};
use mcpfn_wire::json::decode;
use serde_json::{Value, json};

use crate::client::Client;
use crate::error::{Error, Result};
use crate::util::field;

impl Client {
    /// Lists the server's skills, which are instructions for a model, from every page. Each has its
    /// `uri`, its `frontmatter`, and its files as `resources`. A server without the Skills
    /// extension has none.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// for skill in client.skills().await? {
    ///     println!("{}: {}", skill["uri"], skill["frontmatter"]["description"]);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn skills(&self) -> Result<Vec<Value>> {
        if !self.server_capabilities().extensions.contains_key(SKILLS) {
            return Ok(Vec::new());
        }
        let entries = self.catalog.list_named(LIST_SKILLS, "skills").await?;
        Ok(entries.iter().flat_map(|entry| decode(entry)).filter(Value::is_object).collect())
    }

    /// Gets the skill whose SKILL.md is at `uri`, which need not be listed.
    pub async fn skill(&self, uri: &str) -> Result<Value> {
        let reply = self.request(GET_SKILL, json!({"uri": uri})).await?;
        field(reply.json(), "skill").ok_or_else(|| Error::protocol("The result has no `skill`."))
    }
}
