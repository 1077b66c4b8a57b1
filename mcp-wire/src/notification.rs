//! Writes the messages that get no response.

use serde_json::{Value, json};

/// A notification, as one line of JSON.
pub fn notification(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()
}

/// Whether `text` came from [`notification`].
pub fn is_notification(text: &str) -> bool {
    text.starts_with(r#"{"jsonrpc":"2.0","method""#)
}
