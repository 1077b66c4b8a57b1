//! The one form that every return value takes.

use std::borrow::Cow;

use mcpfn_wire::content::{self, Audio, Blob, Content, Image};
use mcpfn_wire::finite::{self, Written};
use mcpfn_wire::json::{escaped_len, find_member, on_one_line};
use mcpfn_wire::kind::Kind;
use mcpfn_wire::message::{Message, content_of};
use serde::Serialize;
use serde_json::{Map, Value};

use super::item_info::ItemInfo;
use super::source;
use crate::base::error::{Error, Result};

/// The result of a tool, a resource or a prompt.
///
/// Every return type becomes one of these, and it is what middleware sees. Return it yourself to
/// combine parts, or to add a description or `_meta`. Start with [`Output::from_data`], with
/// `Output::from` for text, content or messages, or with the empty `Output::default()`.
///
/// ```
/// use mcpfn::prelude::*;
///
/// /// Build the sales report.
/// #[tool]
/// fn report() -> Output {
///     Output::from("Sales rose.")
///         .and(Content::link("reports://q3", "Third quarter"))
///         .with_meta("com.example/rows", 120)
/// }
///
/// assert_eq!(report().to_text(), "Sales rose.");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub(crate) data: Option<String>,
    /// `data` is the function's own return value, whose type gave the output schema.
    pub(crate) typed: bool,
    /// `data` has the null of a `Value`, which a NaN may have become.
    pub(crate) has_untyped_null: bool,
    /// `data` is not repeated as JSON text.
    pub(crate) has_own_text: bool,
    pub(crate) is_error: bool,
    pub(crate) messages: Vec<Message>,
    pub(crate) description: Option<String>,
    pub(crate) meta: Option<Box<Map<String, Value>>>,
    /// The JSON text of another server's whole result, to which the rest is added.
    pub(crate) foreign: Option<Box<str>>,
    /// The function returned `None`.
    pub(crate) missing: bool,
}

impl Output {
    /// Makes an output from data. It is structured content for a tool, and JSON text for a resource
    /// or a prompt. It fails if a float in it is NaN or infinite.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// let output = Output::from_data(&json!({"rows": 3}))?;
    /// assert_eq!(output.to_data(), Some(json!({"rows": 3})));
    /// assert_eq!(output.to_text(), r#"{"rows":3}"#);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_data<T: Serialize + ?Sized>(value: &T) -> Result<Output> {
        let Written { json, has_untyped_null } =
            finite::write(value).map_err(|fault| Error::unwritable("The result", fault))?;
        Ok(Output { data: Some(json), has_untyped_null, ..Output::default() })
    }

    /// Adds a piece of content at the end.
    pub fn and(mut self, content: impl Into<Content>) -> Self {
        self.messages.push(Message::user(content));
        self
    }

    /// Sets the description of a prompt's result, in place of the prompt's own description.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Ask for a review.
    /// #[prompt]
    /// fn review(file: &str) -> Output {
    ///     Output::from(format!("Review {file}.")).with_description(format!("A review of {file}"))
    /// }
    /// ```
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Output { description: Some(description.into()), ..self }
    }

    /// Adds an entry to the result's `_meta`.
    pub fn with_meta(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.meta.get_or_insert_default().insert(key.into(), value.into());
        self
    }

    /// Marks the output as a failure, for a tool whose error needs more than text, such as a
    /// screenshot. From a resource or a prompt, it becomes an error with the output's text.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// /// Click a button.
    /// #[tool]
    /// fn click(label: &str) -> Result<Output> {
    ///     let screenshot = Image::new(std::fs::read("screen.png")?, "image/png");
    ///     Ok(Output::from(format!("There is no button `{label}`.")).and(screenshot).into_error())
    /// }
    /// ```
    pub fn into_error(self) -> Self {
        Output { is_error: true, ..self }
    }

    /// Returns all of the text, with the pieces joined by line breaks. Data counts as JSON text,
    /// unless it came with a text of its own.
    ///
    /// ```
    /// # use mcpfn::Output;
    /// assert_eq!(Output::from("One.").and("Two.").to_text(), "One.\nTwo.");
    /// ```
    pub fn to_text(&self) -> String {
        let texts = self.messages.iter().map(content_of).filter_map(content::as_text);
        let foreign = self.foreign.as_deref().map(source::texts).unwrap_or_default();
        foreign
            .iter()
            .map(String::as_str)
            .chain(self.data_as_text())
            .chain(texts)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Returns the data as JSON, if there is any.
    pub fn to_data(&self) -> Option<Value> {
        let foreign = || find_member(self.foreign.as_ref()?, "structuredContent");
        serde_json::from_str(self.data.as_deref().or_else(foreign)?).ok()
    }

    /// From a resource, that is "not found".
    pub(crate) fn has_no_contents(&self) -> bool {
        self.missing || (self.data.is_none() && self.messages.is_empty())
    }

    pub(crate) fn data_as_text(&self) -> Option<&str> {
        self.data.as_deref().filter(|_| !self.has_own_text)
    }

    /// Fails if it cannot be the result of `info`, as when it breaks a tool's output schema.
    pub(crate) fn checked_for(self, info: &ItemInfo) -> Result<Output> {
        if self.is_error && info.kind() != Kind::Tool {
            return Err(Error::msg(self.to_text()));
        }
        if let Some(schema) = info.output_schema().filter(|_| !self.is_error) {
            let absent =
                || Error::msg("The tool has an output schema, but its result has no data.");
            schema
                .check(self.data.as_deref().ok_or_else(absent)?, self.typed, self.has_untyped_null)
                .map_err(Error::msg)?;
        }
        Ok(self)
    }

    /// The bytes of its content and data as they are sent, without the message around them.
    pub(crate) fn sent_size(&self, kind: Kind) -> usize {
        /// What a second block adds, as `,{"type":"text","text":""}` does.
        const BLOCK: usize = 26;
        let contents = self.messages.iter().map(content_of);
        let texts = contents.map(content::escaped_size).chain(self.data_as_text().map(escaped_len));
        let blocks = texts.map(|size| size + BLOCK).sum::<usize>().saturating_sub(BLOCK);
        let data = self.data.as_ref().filter(|_| kind == Kind::Tool && !self.is_error);
        let meta = self.meta.as_ref().and_then(|meta| serde_json::to_string(meta).ok());
        let foreign = self.foreign.as_ref().map_or(0, |result| result.len());
        foreign
            + blocks
            + [data, meta.as_ref()].into_iter().flatten().map(String::len).sum::<usize>()
    }

    pub(crate) fn size(&self) -> usize {
        let content: usize = self.messages.iter().map(content_of).map(content::size).sum();
        content + self.data.as_ref().map_or(0, String::len)
    }
}

impl From<()> for Output {
    fn from((): ()) -> Self {
        Output::default()
    }
}

impl From<Vec<Message>> for Output {
    fn from(messages: Vec<Message>) -> Self {
        Output { messages, ..Output::default() }
    }
}

impl From<Message> for Output {
    fn from(message: Message) -> Self {
        vec![message].into()
    }
}

macro_rules! outputs {
    (one: $($one:ty),*; many: $($many:ty),*) => {
        $(impl From<$one> for Output {
            fn from(content: $one) -> Self {
                Message::user(content).into()
            }
        })*
        $(impl From<Vec<$many>> for Output {
            fn from(list: Vec<$many>) -> Self {
                list.into_iter().map(Message::user).collect::<Vec<_>>().into()
            }
        })*
    };
}

outputs! {
    one: String, &str, Cow<'_, str>, Content, Image, Audio, Blob;
    many: Content, Image, Audio, Blob
}

/// Data from valid JSON text that is on one line.
pub fn output_from_json(json: String) -> Output {
    Output { data: Some(json), ..Output::default() }
}

/// Another server's result, from its JSON text.
pub fn foreign_output(result: &str) -> Result<Output> {
    if !result.starts_with('{') {
        return Err(Error::msg("The upstream's result is not a JSON object."));
    }
    // Searching the text is many times quicker than passing over its members.
    let is_error = result.contains("true") && find_member(result, "isError") == Some("true");
    Ok(Output {
        foreign: Some(on_one_line(result.to_owned()).into()),
        is_error,
        ..Output::default()
    })
}
