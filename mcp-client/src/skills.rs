//! The Skills extension.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_wire::extension::{GET_SKILL, LIST_SKILLS, SKILLS, files_of};
use mcpfn_wire::json::{decode, excerpt};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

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

    /// Reads a file of `skill`, by its URI or by its path in the skill. It fails if the skill does
    /// not name that file, or if the file's size or digest is not what the skill says.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let skill = client.skill("skill://release-notes/SKILL.md").await?;
    /// let style = client.read_skill_file(&skill, "references/style.md").await?;
    /// println!("{}", String::from_utf8_lossy(&style));
    /// # Ok(()) }
    /// ```
    pub async fn read_skill_file(&self, skill: &Value, file: &str) -> Result<Vec<u8>> {
        let folder = skill["uri"].as_str().unwrap_or_default().trim_end_matches("SKILL.md");
        let uri =
            if file.starts_with(folder) { file.to_owned() } else { format!("{folder}{file}") };
        let is_wanted = |listed: &str| listed == uri || percent_decode_str(listed).eq(uri.bytes());
        let listed =
            files_of(skill).iter().find(|listed| listed["uri"].as_str().is_some_and(is_wanted));
        let Some(listed) = listed else {
            // A skill that is made for each request has no list of files, and so no digests.
            if skill["resources"] == "dynamic" {
                return self.read_bytes(&uri).await;
            }
            return Err(Error::invalid_input(format!(
                "The skill has no file `{}`.",
                excerpt(file)
            )));
        };
        let bytes = self.read_bytes(listed["uri"].as_str().unwrap_or_default()).await?;
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&bytes)));
        if listed["digest"] != digest || listed["size"] != bytes.len() {
            return Err(Error::protocol(format!(
                "`{}` does not have the size and digest that its skill gives. If the skill has changed, get it again.",
                excerpt(&uri)
            )));
        }
        Ok(bytes)
    }

    async fn read_bytes(&self, uri: &str) -> Result<Vec<u8>> {
        let contents = self.read(uri).await?.content().into_iter().next().unwrap_or_default();
        let text = contents["text"].as_str().map(|text| text.as_bytes().to_vec());
        let bytes = text.or_else(|| BASE64_STANDARD.decode(contents["blob"].as_str()?).ok());
        bytes.ok_or_else(|| {
            Error::protocol(format!("`{}` has neither text nor bytes.", excerpt(uri)))
        })
    }
}
