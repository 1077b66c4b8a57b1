//! A resource as it is described, in a list or in a link.

use serde_json::{Value, json};

use crate::annotations::{self, Annotations};
use crate::content::Content;
use crate::icon::{self, Icon};

/// A resource, described: one of those that a template lists, or the target of a link.
#[derive(Clone, Debug)]
pub struct Listed {
    uri: String,
    fields: Value,
}

impl Listed {
    /// A resource that can be read at `uri`.
    pub fn new(uri: impl Into<String>, name: impl Into<String>) -> Self {
        let uri = uri.into();
        Listed { fields: json!({"uri": uri, "name": name.into()}), uri }
    }

    /// A name for people to read.
    pub fn title(self, title: impl Into<String>) -> Self {
        self.with("title", title.into().into())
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

    /// Gives its icons.
    pub fn icons(self, icons: impl IntoIterator<Item = Icon>) -> Self {
        self.with("icons", icon::to_json(icons))
    }

    /// Hints whom it is for, and how much it matters.
    pub fn annotations(self, annotations: Annotations) -> Self {
        self.with("annotations", annotations::to_json(annotations))
    }

    /// Adds an entry to its `_meta`.
    pub fn with_meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields["_meta"][key.into()] = value.into();
        self
    }

    /// A link to it, for a result. It is [`Content::link`] with all of these details.
    pub fn link(self) -> Content {
        let link = Content::link(self.uri, self.fields["name"].as_str().unwrap_or_default());
        let fields = self.fields.as_object().into_iter().flatten();
        let details = fields.filter(|(key, _)| *key != "uri" && *key != "name");
        details.fold(link, |link, (key, value)| link.with_member(key, value.clone()))
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.fields[key] = value;
        self
    }
}

/// Where it can be read.
pub fn uri(listed: &Listed) -> &str {
    &listed.uri
}

/// Its entry in `resources/list`, as JSON text.
pub fn listing(listed: &Listed) -> String {
    listed.fields.to_string()
}
