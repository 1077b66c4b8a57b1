//! Makes what it can of a message that was too long to keep, from its two ends.

use serde_json::{Value, json};

/// What the ends of such a message show.
pub struct Oversize {
    /// The JSON text of its id.
    pub id: Option<String>,
    /// It answers a question of the server's.
    pub is_response: bool,
}

impl Oversize {
    /// `head` and `tail` are short.
    pub fn read(head: &[u8], tail: &[u8]) -> Oversize {
        // What comes before or after the long member reads as a message of its own, once closed.
        let closed = |key: &str| {
            let end = memchr::memmem::find(head, format!("\"{key}\"").as_bytes())?;
            let text = [&head[..end], format!("\"{key}\":0}}").as_bytes()].concat();
            serde_json::from_slice::<Value>(&text).ok()
        };
        let before = ["params", "result", "error"].into_iter().find_map(closed).unwrap_or_default();
        let after = memchr::memchr_iter(b',', tail)
            .filter_map(|start| serde_json::from_slice(&[b"{", &tail[start + 1..]].concat()).ok());
        let is_response = before.get("result").or(before.get("error")).is_some();
        let mut ids = std::iter::once(before).chain(after).map(|end: Value| end["id"].clone());
        let id = ids.find(|id| id.is_string() || id.is_number()).map(|id| id.to_string());
        Oversize { id, is_response }
    }

    /// For a response, a short one to take its place, which fails its question with `why`.
    pub fn stand_in(&self, why: &str) -> Option<String> {
        let id = self.id.as_ref().filter(|_| self.is_response)?;
        let error = json!({"code": crate::error::INVALID_REQUEST, "message": why});
        Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#))
    }
}
