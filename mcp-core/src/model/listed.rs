//! What a template's `list` function returns.

use serde_json::{Value, json};

/// One resource in the list that a template gives of its own.
#[derive(Clone, Debug)]
pub struct Listed {
    pub(crate) uri: String,
    pub(crate) fields: Value,
}

impl Listed {
    /// A resource that can be read at `uri`.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        let uri = uri.into();
        Listed { fields: json!({"uri": uri, "name": name.into()}), uri }
    }

    /// Says what it is.
    pub fn description(self, description: impl Into<String>) -> Self {
        self.with("description", description.into().into())
    }

    /// Gives its MIME type.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        self.with("mimeType", mime_type.into().into())
    }

    /// Gives its size in bytes.
    pub fn size(self, bytes: u64) -> Self {
        self.with("size", bytes.into())
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.fields[key] = value;
        self
    }
}
