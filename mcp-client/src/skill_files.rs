//! Reads a skill's files, and holds them to what its entry says.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_skills::{Document, SKILL_FILE};
use mcpfn_wire::extension::files_of;
use mcpfn_wire::json::excerpt;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::client::Client;
use crate::error::{Error, Result};

impl Client {
    /// Reads a file of `skill`, by its URI or by its path in the skill. It fails if the skill does
    /// not name that file, or if the file's size, digest or front matter is not what the skill says.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let skill = client.skill("skill://release-notes/SKILL.md").await?;
    /// let style = client.read_skill_file(&skill, "references/style.md").await?;
    /// println!("{}", String::from_utf8_lossy(&style));
    /// # Ok(()) }
    /// ```
    pub async fn read_skill_file(&self, skill: &Value, file: &str) -> Result<Vec<u8>> {
        let folder = skill["uri"].as_str().unwrap_or_default().trim_end_matches(SKILL_FILE);
        let uri =
            if file.starts_with(folder) { file.to_owned() } else { format!("{folder}{file}") };
        let is_wanted = |listed: &str| listed == uri || percent_decode_str(listed).eq(uri.bytes());
        let listed =
            files_of(skill).iter().find(|listed| listed["uri"].as_str().is_some_and(is_wanted));
        let Some(listed) = listed else {
            // A skill that is made for each request has no list of files, and so no digests.
            if skill["resources"] == "dynamic" {
                return with_same_front_matter(skill, &uri, self.read_bytes(&uri).await?);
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
        with_same_front_matter(skill, listed["uri"].as_str().unwrap_or_default(), bytes)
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

/// A user approves a skill by its entry, so its SKILL.md must say the same.
fn with_same_front_matter(skill: &Value, uri: &str, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let is_same = |file: Document| file.front_matter == skill["frontmatter"];
    if skill["uri"] != uri || Document::unchecked(&bytes).is_ok_and(is_same) {
        return Ok(bytes);
    }
    Err(Error::protocol(format!(
        "`{}` does not have the front matter that its skill gives. If the skill has changed, get it again.",
        excerpt(uri)
    )))
}
