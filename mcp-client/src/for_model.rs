//! Any block of content as text that a model can use.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn_wire::json::decode;
use serde::Deserialize;

/// The members that any kind of block may have.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    mime_type: Option<String>,
    uri: Option<String>,
    name: Option<String>,
    title: Option<String>,
    description: Option<String>,
    resource: Option<Box<Block>>,
}

/// A block that is not understood is given as its JSON.
pub(crate) fn text_of(raw: &str) -> String {
    decode::<Block>(raw).ok().and_then(Block::into_text).unwrap_or_else(|| raw.to_owned())
}

impl Block {
    fn into_text(self) -> Option<String> {
        if let Some(resource) = self.resource {
            return resource.into_text();
        } else if self.text.is_some() {
            return self.text;
        }
        let mime_type = self.mime_type.as_deref();
        let Some(data) = &self.data else {
            let name = self.title.or(self.name).map(|name| format!(" {name:?}"));
            let kind = mime_type.map(|mime_type| format!(" ({mime_type})"));
            let about = self.description.map(|description| format!(": {description}"));
            let [name, kind, about] = [name, kind, about].map(Option::unwrap_or_default);
            return Some(format!("[A link to the resource{name}{kind} at {}{about}]", self.uri?));
        };
        let bytes = BASE64_STANDARD.decode(data).ok();
        let size = bytes.as_ref().map_or(data.len() / 4 * 3, Vec::len);
        let text = bytes.filter(|_| mime_type.is_some_and(is_text));
        if let Some(text) = text.and_then(|bytes| String::from_utf8(bytes).ok()) {
            return Some(text.trim_start_matches('\u{feff}').to_owned());
        }
        let what = match self.kind.as_deref() {
            Some("image") => "An image",
            Some("audio") => "Audio",
            _ => "A file",
        };
        let mime_type = mime_type.unwrap_or("application/octet-stream");
        let place = self.uri.map(|uri| format!(" at {uri}")).unwrap_or_default();
        Some(format!("[{what} ({mime_type}, {size} bytes){place}, which cannot be shown as text]"))
    }
}

fn is_text(mime_type: &str) -> bool {
    let essence = mime_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let ends = ["json", "jsonl", "xml", "yaml", "toml", "csv", "sql", "javascript"];
    essence.starts_with("text/") || ends.iter().any(|end| essence.ends_with(end))
}
