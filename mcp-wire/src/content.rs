//! The pieces that results are made of.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::json::push_string;
use crate::revision::Revision;

/// One piece of a result: text, an image, audio, a blob, a link or an embedded resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Content(Piece);

/// What a [`Content`] holds.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Piece {
    Text(String),
    Image(Binary),
    Audio(Binary),
    Blob(Binary),
    Link { uri: String, name: String },
    Embedded { uri: String, mime_type: String, content: Box<Content> },
}

/// Bytes, and their MIME type.
#[derive(Clone, Debug, PartialEq)]
pub struct Binary {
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
                Content(Piece::$name(binary.0))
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
        Content(Piece::Text(text))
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
        Content(Piece::Link { uri: uri.into(), name: name.into() })
    }

    /// The text or bytes of the resource at `uri`.
    pub fn resource(
        uri: impl Into<String>,
        mime_type: impl Into<String>,
        content: impl Into<Content>,
    ) -> Self {
        Content(Piece::Embedded {
            uri: uri.into(),
            mime_type: mime_type.into(),
            content: Box::new(content.into()),
        })
    }
}

/// What `content` holds.
pub fn piece(content: &Content) -> &Piece {
    &content.0
}

/// The text of a piece, if it has any.
pub fn as_text(content: &Content) -> Option<&str> {
    match &content.0 {
        Piece::Text(text) => Some(text),
        Piece::Embedded { content, .. } => as_text(content),
        _ => None,
    }
}

/// Roughly the bytes that a piece takes on the wire.
pub fn size(content: &Content) -> usize {
    match &content.0 {
        Piece::Text(text) => text.len(),
        Piece::Image(binary) | Piece::Audio(binary) | Piece::Blob(binary) => {
            binary.bytes.len().div_ceil(3) * 4
        }
        Piece::Link { uri, name } => uri.len() + name.len(),
        Piece::Embedded { uri, content, .. } => uri.len() + size(content),
    }
}

/// Writes a content block, of a type that `revision` has.
pub fn write_block(out: &mut String, content: &Content, revision: Revision) {
    match &content.0 {
        Piece::Text(text) => return write_text_block(out, text),
        Piece::Link { uri, name } if !revision.has_resource_links() => {
            return write_text_block(out, &format!("{name}: {uri}"));
        }
        Piece::Link { uri, name } => {
            out.push_str(r#"{"type":"resource_link","uri":"#);
            push_string(out, uri);
            out.push_str(r#","name":"#);
            push_string(out, name);
        }
        Piece::Image(binary) => binary.write_block(out, "image"),
        Piece::Audio(binary) if revision.has_audio() => binary.write_block(out, "audio"),
        Piece::Audio(_) | Piece::Blob(_) | Piece::Embedded { .. } => {
            out.push_str(r#"{"type":"resource","resource":"#);
            write_contents(out, content, "blob://result", None);
        }
    }
    out.push('}');
}

/// Writes the contents of the resource at `uri`, whose declared type is `mime_type`.
pub fn write_contents(out: &mut String, content: &Content, uri: &str, mime_type: Option<&str>) {
    match &content.0 {
        Piece::Embedded { uri, mime_type, content } => {
            write_contents(out, content, uri, Some(mime_type));
        }
        Piece::Text(text) => write_text_contents(out, uri, mime_type.unwrap_or("text/plain"), text),
        Piece::Link { uri: target, .. } => write_text_contents(out, uri, "text/uri-list", target),
        Piece::Image(binary) | Piece::Audio(binary) | Piece::Blob(binary) => {
            open_contents(out, uri, &binary.mime_type);
            binary.write_member(out, "blob");
            out.push('}');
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

/// Writes a block of text.
pub fn write_text_block(out: &mut String, text: &str) {
    out.push_str(r#"{"type":"text","text":"#);
    push_string(out, text);
    out.push('}');
}

/// Writes the contents of a resource that is text.
pub fn write_text_contents(out: &mut String, uri: &str, mime_type: &str, text: &str) {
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
