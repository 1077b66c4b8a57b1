//! The pieces that results are made of.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::Revision;
use crate::wire::json::push_string;

/// One piece of a result: text, an image, audio, a blob, a link or an embedded resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Content(pub(crate) Body);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Text(String),
    Image(Binary),
    Audio(Binary),
    Blob(Binary),
    Link { uri: String, name: String },
    Embedded { uri: String, mime_type: String, content: Box<Content> },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binary {
    bytes: Vec<u8>,
    mime_type: String,
}

macro_rules! binary_content {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(Binary);

        impl $name {
            /// Takes the raw bytes, not base64, and their MIME type.
            pub fn new(bytes: impl Into<Vec<u8>>, mime_type: impl Into<String>) -> Self {
                $name(Binary { bytes: bytes.into(), mime_type: mime_type.into() })
            }
        }

        impl From<$name> for Content {
            fn from(binary: $name) -> Self {
                Content(Body::$name(binary.0))
            }
        }
    )*};
}

binary_content! {
    /// A picture.
    Image,
    /// A sound. A client too old to know audio gets it as an embedded resource.
    Audio,
    /// Bytes of any other kind. A tool or a prompt sends them as an embedded resource.
    Blob
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Content(Body::Text(text))
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Cow<'_, str>> for Content {
    fn from(text: Cow<str>) -> Self {
        text.into_owned().into()
    }
}

impl Content {
    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        text.into().into()
    }

    /// A pointer to a resource that the client can read. A client too old to know links gets the
    /// name and URI as text.
    pub fn link(uri: impl Into<String>, name: impl Into<String>) -> Self {
        Content(Body::Link { uri: uri.into(), name: name.into() })
    }

    /// The text or bytes of the resource at `uri`.
    pub fn resource(
        uri: impl Into<String>,
        mime_type: impl Into<String>,
        content: impl Into<Content>,
    ) -> Self {
        Content(Body::Embedded {
            uri: uri.into(),
            mime_type: mime_type.into(),
            content: Box::new(content.into()),
        })
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.0 {
            Body::Text(text) => Some(text),
            Body::Embedded { content, .. } => content.as_text(),
            _ => None,
        }
    }

    /// Roughly its bytes on the wire.
    pub(crate) fn size(&self) -> usize {
        match &self.0 {
            Body::Text(text) => text.len(),
            Body::Image(binary) | Body::Audio(binary) | Body::Blob(binary) => {
                binary.bytes.len().div_ceil(3) * 4
            }
            Body::Link { uri, name } => uri.len() + name.len(),
            Body::Embedded { uri, content, .. } => uri.len() + content.size(),
        }
    }

    /// Writes a content block, of a type that `revision` has.
    pub(crate) fn write_block(&self, out: &mut String, revision: Revision) {
        match &self.0 {
            Body::Text(text) => return write_text_block(out, text),
            Body::Link { uri, name } if !revision.has_resource_links() => {
                return write_text_block(out, &format!("{name}: {uri}"));
            }
            Body::Link { uri, name } => {
                out.push_str(r#"{"type":"resource_link","uri":"#);
                push_string(out, uri);
                out.push_str(r#","name":"#);
                push_string(out, name);
            }
            Body::Image(binary) => binary.write_block(out, "image"),
            Body::Audio(binary) if revision.has_audio() => binary.write_block(out, "audio"),
            Body::Audio(_) | Body::Blob(_) | Body::Embedded { .. } => {
                out.push_str(r#"{"type":"resource","resource":"#);
                self.write_contents(out, "blob://result", None);
            }
        }
        out.push('}');
    }

    /// Writes the contents of the resource at `uri`, whose declared type is `mime_type`.
    pub(crate) fn write_contents(&self, out: &mut String, uri: &str, mime_type: Option<&str>) {
        match &self.0 {
            Body::Embedded { uri, mime_type, content } => {
                content.write_contents(out, uri, Some(mime_type))
            }
            Body::Text(text) => {
                write_text_contents(out, uri, mime_type.unwrap_or("text/plain"), text)
            }
            Body::Link { uri: target, .. } => {
                write_text_contents(out, uri, "text/uri-list", target)
            }
            Body::Image(binary) | Body::Audio(binary) | Body::Blob(binary) => {
                open_contents(out, uri, &binary.mime_type);
                binary.write_member(out, "blob");
                out.push('}');
            }
        }
    }
}

impl Binary {
    fn write_block(&self, out: &mut String, kind: &str) {
        out.extend([r#"{"type":""#, kind, r#"","mimeType":"#]);
        push_string(out, &self.mime_type);
        self.write_member(out, "data");
    }

    fn write_member(&self, out: &mut String, key: &str) {
        out.extend([",\"", key, "\":\""]);
        BASE64_STANDARD.encode_string(&self.bytes, out);
        out.push('"');
    }
}

pub(crate) fn write_text_block(out: &mut String, text: &str) {
    out.push_str(r#"{"type":"text","text":"#);
    push_string(out, text);
    out.push('}');
}

pub(crate) fn write_text_contents(out: &mut String, uri: &str, mime_type: &str, text: &str) {
    open_contents(out, uri, mime_type);
    out.push_str(r#","text":"#);
    push_string(out, text);
    out.push('}');
}

fn open_contents(out: &mut String, uri: &str, mime_type: &str) {
    out.push_str(r#"{"uri":"#);
    push_string(out, uri);
    out.push_str(r#","mimeType":"#);
    push_string(out, mime_type);
}

/// One turn of a prompt, or of a conversation that is sent for sampling.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    role: &'static str,
    pub(crate) content: Content,
}

impl Message {
    /// A turn of the user's.
    pub fn user(content: impl Into<Content>) -> Self {
        Message { role: "user", content: content.into() }
    }

    /// A turn of the model's.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Message { role: "assistant", content: content.into() }
    }

    pub(crate) fn write(&self, out: &mut String, revision: Revision) {
        out.extend([r#"{"role":""#, self.role, r#"","content":"#]);
        self.content.write_block(out, revision);
        out.push('}');
    }
}
