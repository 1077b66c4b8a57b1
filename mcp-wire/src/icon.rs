//! A picture that stands for a server or an item.

use serde_json::{Value, json};

/// An icon, with what a client needs to choose among several.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Icon(Value);

impl Icon {
    /// The icon at an `https:` or `data:` URI.
    pub fn new(uri: impl Into<String>) -> Self {
        Icon(json!({"src": uri.into()}))
    }

    /// Gives its MIME type.
    pub fn mime_type(self, mime_type: impl Into<String>) -> Self {
        self.with("mimeType", mime_type.into().into())
    }

    /// The sizes that it suits, each such as `48x48`, or `any` for one that scales.
    pub fn sizes(self, sizes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with("sizes", sizes.into_iter().map(Into::<String>::into).collect())
    }

    /// Says that it is drawn for a light background.
    pub fn light_theme(self) -> Self {
        self.with("theme", "light".into())
    }

    /// Says that it is drawn for a dark background.
    pub fn dark_theme(self) -> Self {
        self.with("theme", "dark".into())
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.0[key] = value;
        self
    }
}

/// The value of an `icons` member.
pub fn to_json(icons: impl IntoIterator<Item = Icon>) -> Value {
    icons.into_iter().map(|icon| icon.0).collect()
}
