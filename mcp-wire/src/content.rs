//! The pieces that results are made of.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::annotations::{self, Annotations};
use crate::json::{escaped_len, push_members, push_string};
use crate::revision::{Revision, RevisionFeatures};

/// One piece of a result: text, an image, audio, a blob, a link or an embedded resource.
///
/// Text, [`Image`], [`Audio`] and [`Blob`] convert into it. Return a `Vec<Content>` to send several
/// kinds at once.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// /// Build the sales report.
/// #[tool]
/// fn report() -> Vec<Content> {
///     vec![Content::text("Sales rose."), Content::link("reports://q3", "Third quarter")]
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(report).build()?).await;
/// let reply = client.call("report", json!({})).await?;
/// assert_eq!(reply.content()[0]["text"], "Sales rose.");
/// assert_eq!(reply.content()[1]["uri"], "reports://q3");
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    piece: Piece,
    /// The members that are written as they stand: `annotations`, `_meta`, a link's details.
    members: Option<Box<Map<String, Value>>>,
}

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
                Content::of(Piece::$name(binary.0))
            }
        }
    )*};
}

binary_content! {
    /// An image, to return from a tool, a resource or a prompt.
    ///
    /// A tool or a prompt sends an SVG image as an embedded resource, since hosts refuse it as an
    /// image.
    ///
    /// ```
    /// use mcpfn::prelude::*;
    ///
    /// /// Show the latest chart.
    /// #[tool]
    /// fn chart() -> Result<Image> {
    ///     Ok(Image::new(std::fs::read("chart.png")?, "image/png"))
    /// }
    /// ```
    Image,
    /// A sound, to return from a tool, a resource or a prompt.
    ///
    /// A client whose revision has no audio gets it as an embedded resource.
    ///
    /// ```
    /// use mcpfn::prelude::*;
    ///
    /// /// Play the latest voicemail.
    /// #[tool]
    /// fn voicemail() -> Result<Audio> {
    ///     Ok(Audio::new(std::fs::read("voicemail.wav")?, "audio/wav"))
    /// }
    /// ```
    Audio,
    /// Binary data that is neither an image nor audio, such as a PDF file.
    ///
    /// A tool or a prompt sends it as an embedded resource.
    ///
    /// ```
    /// use mcpfn::prelude::*;
    ///
    /// /// The printed manual.
    /// #[resource("docs://manual.pdf")]
    /// fn manual() -> Result<Blob> {
    ///     Ok(Blob::new(std::fs::read("manual.pdf")?, "application/pdf"))
    /// }
    /// ```
    Blob
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Content::of(Piece::Text(text))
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
    /// Makes a piece of plain text.
    pub fn text(text: impl Into<String>) -> Self {
        text.into().into()
    }

    /// Makes a link to a resource that the client can read. A client whose revision has no links
    /// gets the name and the URI as text.
    ///
    /// To add a title, a size or other details, use [`Listed::link`](crate::listed::Listed::link).
    pub fn link(uri: impl Into<String>, name: impl Into<String>) -> Self {
        Content::of(Piece::Link { uri: uri.into(), name: name.into() })
    }

    /// Makes an embedded resource: the text or bytes of the resource at `uri`, sent inside the
    /// result.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Ask for an explanation of the settings.
    /// #[prompt]
    /// fn explain_settings() -> Vec<Content> {
    ///     let file = Content::resource("config://app.toml", "application/toml", "port = 8000");
    ///     vec![Content::text("Explain these settings."), file]
    /// }
    /// ```
    pub fn resource(
        uri: impl Into<String>,
        mime_type: impl Into<String>,
        content: impl Into<Content>,
    ) -> Self {
        Content::of(Piece::Embedded {
            uri: uri.into(),
            mime_type: mime_type.into(),
            content: Box::new(content.into()),
        })
    }

    /// Adds hints on whom the content is for, and how much it matters.
    ///
    /// ```
    /// use mcpfn::{Annotations, Content};
    ///
    /// let trace = Content::text("Read 3 files.").annotations(Annotations::new().for_user());
    /// ```
    pub fn annotations(self, annotations: Annotations) -> Self {
        self.with_member("annotations", annotations::to_json(annotations))
    }

    /// Adds an entry to the content's `_meta`, which holds whatever you and a client have agreed
    /// on.
    ///
    /// ```
    /// # use mcpfn::Content;
    /// let text = Content::text("Sales rose.").with_meta("com.example/revision", 7);
    /// ```
    pub fn with_meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        let meta = self.members.get_or_insert_default().entry("_meta").or_insert(Value::Null);
        meta[key.into()] = value.into();
        self
    }

    fn of(piece: Piece) -> Content {
        Content { piece, members: None }
    }

    pub(crate) fn with_member(mut self, key: &str, value: Value) -> Self {
        self.members.get_or_insert_default().insert(key.to_owned(), value);
        self
    }
}

/// The entry under `key` in the `_meta` of `content`.
pub fn meta_entry<'a>(content: &'a Content, key: &str) -> Option<&'a Value> {
    content.members.as_ref()?.get("_meta")?.get(key)
}

/// The text of `content`, to be changed in place.
pub fn text_mut(content: &mut Content) -> Option<&mut String> {
    match &mut content.piece {
        Piece::Text(text) => Some(text),
        Piece::Embedded { content, .. } => text_mut(content),
        _ => None,
    }
}

/// What `content` holds.
pub fn piece(content: &Content) -> &Piece {
    &content.piece
}

/// Makes an SVG image an embedded resource. Hosts hand an image to a model API that refuses SVG.
pub(crate) fn embed_svg(content: &mut Content) {
    let Piece::Image(image) = &mut content.piece else { return };
    let essence = image.mime_type.split(';').next().unwrap_or_default();
    if !essence.trim().eq_ignore_ascii_case("image/svg+xml") {
        return;
    }
    let mime_type = std::mem::take(&mut image.mime_type);
    // As text, a model can read it.
    let inner = match String::from_utf8(std::mem::take(&mut image.bytes)) {
        Ok(text) => Content::text(text),
        Err(error) => Blob::new(error.into_bytes(), &mime_type).into(),
    };
    let uri = "blob://result.svg".to_owned();
    content.piece = Piece::Embedded { uri, mime_type, content: Box::new(inner) };
}

/// The text of a piece, if it has any.
pub fn as_text(content: &Content) -> Option<&str> {
    match &content.piece {
        Piece::Text(text) => Some(text),
        Piece::Embedded { content, .. } => as_text(content),
        _ => None,
    }
}

/// Roughly the bytes that a piece takes on the wire.
pub fn size(content: &Content) -> usize {
    match &content.piece {
        Piece::Text(text) => text.len(),
        Piece::Image(binary) | Piece::Audio(binary) | Piece::Blob(binary) => {
            binary.bytes.len().div_ceil(3) * 4
        }
        Piece::Link { uri, name } => uri.len() + name.len(),
        Piece::Embedded { uri, content, .. } => uri.len() + size(content),
    }
}

/// The same, counting the escapes in its text, which takes a pass over that.
pub fn escaped_size(content: &Content) -> usize {
    size(content) + as_text(content).map_or(0, |text| escaped_len(text) - text.len())
}

/// Writes a content block, of a type that `revision` has.
pub fn write_block(out: &mut String, content: &Content, revision: Revision) {
    match &content.piece {
        Piece::Text(text) => open_text_block(out, text),
        Piece::Link { uri, name } if !revision.has_resource_links() => {
            open_text_block(out, &format!("{name}: {uri}"));
            let mut members = Map::new();
            add_common_members(&mut members, content);
            push_members(out, &members);
            return out.push('}');
        }
        Piece::Link { uri, name } => {
            out.push_str(r#"{"type":"resource_link","uri":"#);
            push_string(out, uri);
            out.push_str(r#","name":"#);
            push_string(out, name);
        }
        Piece::Image(binary) => binary.open_block(out, "image"),
        Piece::Audio(binary) if revision.has_audio() => binary.open_block(out, "audio"),
        Piece::Audio(_) | Piece::Blob(_) | Piece::Embedded { .. } => {
            out.push_str(r#"{"type":"resource","resource":"#);
            let members = open_contents(out, &content.piece, "blob://result", None);
            push_members(out, &members);
            out.push('}');
        }
    }
    if let Some(members) = &content.members {
        push_members(out, members);
    }
    out.push('}');
}

/// Writes the contents of the resource at `uri`, whose declared type is `mime_type`.
pub fn write_contents(out: &mut String, content: &Content, uri: &str, mime_type: Option<&str>) {
    let mut members = open_contents(out, &content.piece, uri, mime_type);
    add_common_members(&mut members, content);
    push_members(out, &members);
    out.push('}');
}

/// Writes contents but for their end. Returns the members that embedded content adds to them.
fn open_contents(
    out: &mut String,
    piece: &Piece,
    uri: &str,
    mime_type: Option<&str>,
) -> Map<String, Value> {
    match piece {
        Piece::Embedded { uri, mime_type, content } => {
            let mut members = open_contents(out, &content.piece, uri, Some(mime_type));
            add_common_members(&mut members, content);
            return members;
        }
        Piece::Text(text) => open_text_contents(out, uri, mime_type.unwrap_or("text/plain"), text),
        Piece::Link { uri: target, .. } => open_text_contents(out, uri, "text/uri-list", target),
        Piece::Image(binary) | Piece::Audio(binary) | Piece::Blob(binary) => {
            open_resource(out, uri, &binary.mime_type);
            binary.write_member(out, "blob");
        }
    }
    Map::new()
}

/// A link's details are about its target, so text and contents take only the other members.
fn add_common_members(members: &mut Map<String, Value>, content: &Content) {
    for key in ["annotations", "_meta"] {
        if let Some(value) = content.members.as_ref().and_then(|own| own.get(key)) {
            members.insert(key.to_owned(), value.clone());
        }
    }
}

/// The content of a block that another server wrote. One that is not understood becomes its JSON.
pub fn read_block(block: &Value) -> Content {
    let text = |holder: &Value, key: &str| holder[key].as_str().map(String::from);
    let binary = |holder: &Value, key: &str| {
        let bytes = BASE64_STANDARD.decode(holder[key].as_str()?).ok()?;
        let mime_type = text(holder, "mimeType").unwrap_or("application/octet-stream".to_owned());
        Some(Binary { bytes, mime_type })
    };
    let embedded = |contents: &Value| {
        let blob = || binary(contents, "blob").map(Piece::Blob);
        let piece = text(contents, "text").map(Piece::Text).or_else(blob)?;
        let mime_type = text(contents, "mimeType").unwrap_or("text/plain".to_owned());
        let content = Box::new(Content { piece, members: None });
        Some(Piece::Embedded { uri: text(contents, "uri")?, mime_type, content })
    };
    let link = || Some(Piece::Link { uri: text(block, "uri")?, name: text(block, "name")? });
    let (piece, own_keys): (_, &[&str]) = match block["type"].as_str() {
        Some("text") => (text(block, "text").map(Piece::Text), &["text"]),
        Some("image") => (binary(block, "data").map(Piece::Image), &["data", "mimeType"]),
        Some("audio") => (binary(block, "data").map(Piece::Audio), &["data", "mimeType"]),
        Some("resource_link") => (link(), &["uri", "name"]),
        Some("resource") => (embedded(&block["resource"]), &["resource"]),
        _ => (None, &[]),
    };
    let Some(piece) = piece else { return Content::text(block.to_string()) };
    let all = block.as_object().into_iter().flatten();
    let others = all.filter(|(key, _)| *key != "type" && !own_keys.contains(&key.as_str()));
    let members: Map<_, _> = others.map(|(key, value)| (key.clone(), value.clone())).collect();
    Content { piece, members: (!members.is_empty()).then(|| Box::new(members)) }
}

impl Binary {
    fn open_block(&self, out: &mut String, kind: &str) {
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
    open_text_block(out, text);
    out.push('}');
}

fn open_text_block(out: &mut String, text: &str) {
    out.push_str(r#"{"type":"text","text":"#);
    push_string(out, text);
}

/// Writes the contents of a resource that is text.
pub fn write_text_contents(out: &mut String, uri: &str, mime_type: &str, text: &str) {
    open_text_contents(out, uri, mime_type, text);
    out.push('}');
}

fn open_text_contents(out: &mut String, uri: &str, mime_type: &str, text: &str) {
    open_resource(out, uri, mime_type);
    out.push_str(r#","text":"#);
    push_string(out, text);
}

fn open_resource(out: &mut String, uri: &str, mime_type: &str) {
    out.push_str(r#"{"uri":"#);
    push_string(out, uri);
    out.push_str(r#","mimeType":"#);
    push_string(out, mime_type);
}
