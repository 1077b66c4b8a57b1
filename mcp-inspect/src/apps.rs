//! Holds an app's page until its frame fetches it, with the policy that the page declares.
//!
//! The frame can read its own URL, so that has an id for one use, and not the inspector's token.

use std::collections::VecDeque;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_client::Client;
use mcpfn_schema::keywords::list;
use mcpfn_wire::shared::lock;
use serde_json::{Value, json};

use crate::util::{Result, random_id};

const MOST_WAITING: usize = 8;

pub(crate) struct Page {
    id: String,
    pub html: Vec<u8>,
    /// The value of `Content-Security-Policy`.
    pub policy: String,
}

#[derive(Default)]
pub(crate) struct Apps {
    waiting: Mutex<VecDeque<Page>>,
}

impl Apps {
    /// Reads a page, and says where a frame can get it. `listed` is the `_meta.ui` of its listing.
    pub(crate) async fn prepare(
        &self,
        client: &Client,
        uri: &str,
        listed: &Value,
    ) -> Result<Value> {
        let result = client.read(uri).await?.to_value();
        let contents = &result["contents"][0];
        let html = match contents["text"].as_str() {
            Some(text) => text.as_bytes().to_vec(),
            None => {
                BASE64_STANDARD.decode(contents["blob"].as_str().ok_or("The page is empty.")?)?
            }
        };
        let declared = contents["_meta"].get("ui").unwrap_or(listed);
        let page = Page { id: random_id(), html, policy: policy(&declared["csp"]) };
        let described = json!({"url": format!("/app/{}", page.id), "policy": page.policy, "declared": declared});
        let mut waiting = lock(&self.waiting);
        waiting.truncate(MOST_WAITING);
        waiting.push_front(page);
        Ok(described)
    }

    pub(crate) fn take(&self, id: &str) -> Option<Page> {
        let mut waiting = lock(&self.waiting);
        let position = waiting.iter().position(|page| page.id == id)?;
        waiting.remove(position)
    }
}

fn policy(declared: &Value) -> String {
    // Anything else could add a keyword or a directive.
    let is_origin =
        |text: &&str| text.chars().all(|c| c.is_ascii_graphic() && !";,'\"".contains(c));
    let origins = |key| {
        list(declared, key)
            .iter()
            .filter_map(Value::as_str)
            .filter(is_origin)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let or_none = |key| {
        Some(origins(key)).filter(|origins| !origins.is_empty()).unwrap_or("'none'".to_owned())
    };
    let resources = origins("resourceDomains");
    let directives = [
        "sandbox allow-scripts allow-forms".to_owned(),
        "default-src 'none'".to_owned(),
        "form-action 'none'".to_owned(),
        format!("script-src 'unsafe-inline' {resources}"),
        format!("style-src 'unsafe-inline' {resources}"),
        format!("img-src data: {resources}"),
        format!("media-src data: {resources}"),
        format!("font-src data: {resources}"),
        format!("connect-src {}", or_none("connectDomains")),
        format!("frame-src {}", or_none("frameDomains")),
        format!("base-uri {}", or_none("baseUriDomains")),
    ];
    directives.each_ref().map(|directive| directive.trim_end()).join("; ")
}
