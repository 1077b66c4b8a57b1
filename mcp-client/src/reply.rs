//! What a server answered.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use mcpfn_wire::json::{self, decode, shorten};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::for_model;
use crate::util::{field, items, member};

/// The result of calling a tool, reading a resource, getting a prompt, or any other request.
///
/// ```no_run
/// # use mcpfn::json;
/// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
/// let reply = client.call("add", json!({"a": 2, "b": 3})).await?;
/// assert_eq!(reply.text(), "5");
/// assert_eq!(reply.data::<i64>()?, 5);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Reply {
    message: String,
    result: Range<usize>,
    parsed: OnceLock<Box<Value>>,
}

impl Reply {
    pub(crate) fn within(message: String, result: Range<usize>) -> Reply {
        Reply { message, result, parsed: OnceLock::new() }
    }

    pub(crate) fn of(result: &str) -> Reply {
        Reply::within(result.to_owned(), 0..result.len())
    }

    /// The result as the JSON text that the server sent, with every member and every digit.
    pub fn json(&self) -> &str {
        &self.message[self.result.clone()]
    }

    /// The whole result, parsed as a JSON value.
    pub fn to_value(&self) -> Value {
        decode(self.json()).unwrap_or_default()
    }

    /// The same, parsed once and then kept.
    pub fn raw(&self) -> &Value {
        self.parsed.get_or_init(|| Box::new(self.to_value()))
    }

    /// A tool's structured content; null if there is none.
    pub fn structured(&self) -> &Value {
        &self.raw()["structuredContent"]
    }

    /// Whether a tool reported an error. Its [`text`](Reply::text) then says what went wrong.
    pub fn is_error(&self) -> bool {
        member(self.json(), "isError") == Some("true")
    }

    /// The blocks of a tool's result, the contents of a resource, or the content of each message of
    /// a prompt. Those of unknown types are among them.
    ///
    /// ```no_run
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// for block in client.call("screenshot", ()).await?.content() {
    ///     if block["type"] == "image" {
    ///         println!("an image of the type {}", block["mimeType"]);
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    pub fn content(&self) -> Vec<Value> {
        self.blocks().into_iter().filter_map(|block| decode(block).ok()).collect()
    }

    /// All of its text, the pieces joined by line breaks.
    pub fn text(&self) -> String {
        let text_of =
            |block| field(block, "text").or_else(|| field(member(block, "resource")?, "text"));
        let mut texts = self.blocks().into_iter().filter_map(text_of);
        let first: String = texts.next().unwrap_or_default();
        texts.fold(first, |all, next| all + "\n" + &next)
    }

    /// The whole reply as text to give to a model, which is never empty. A file of text is decoded,
    /// and a link, an image or any other file is described. Data that came with no text is given as
    /// JSON, and a tool's error starts with `Error:`.
    pub fn text_for_model(&self) -> String {
        let mut pieces: Vec<_> = self.blocks().into_iter().map(for_model::text_of).collect();
        if self.text().trim().is_empty() {
            let data = member(self.json(), "structuredContent");
            pieces.splice(..0, data.map(String::from));
        }
        pieces.retain(|piece| !piece.trim().is_empty());
        match (self.is_error(), pieces.is_empty()) {
            (true, true) => "Error: the tool failed, and did not say why.".to_owned(),
            (true, false) => format!("Error: {}", pieces.join("\n")),
            (false, true) => "[The result has no content.]".to_owned(),
            (false, false) => pieces.join("\n"),
        }
    }

    /// Deserializes a tool's structured content as a `T`, and unwraps any `{"result": ..}` around
    /// it. A reply that has no structured content is read from its text. A tool's error is an `Err`
    /// here.
    ///
    /// ```no_run
    /// use mcpfn::prelude::*;
    ///
    /// #[data]
    /// struct Note {
    ///     id: u64,
    ///     title: String,
    /// }
    ///
    /// # async fn example(client: mcpfn::client::Client) -> mcpfn::Result<()> {
    /// let notes: Vec<Note> = client.call("search", json!({"query": "release"})).await?.data()?;
    /// # Ok(()) }
    /// ```
    pub fn data<T: DeserializeOwned>(&self) -> Result<T> {
        if self.is_error() {
            return Err(Error::new(ErrorKind::Tool, self.text()));
        }
        let data = match member(self.json(), "structuredContent") {
            Some(data) => match json::members(data).as_deref() {
                Some([(key, inner)]) if key == "result" => {
                    decode(inner).or_else(|error| decode(data).map_err(|_| error))
                }
                _ => decode(data),
            },
            None => {
                let text = self.text();
                decode(&text).or_else(|error| decode(&json::quoted(&text)).map_err(|_| error))
            }
        };
        data.map_err(|error| {
            let wanted = std::any::type_name::<T>();
            Error::protocol(format!(
                "The result is not a `{wanted}`: {}.",
                shorten(&error.to_string(), 300)
            ))
        })
    }

    fn blocks(&self) -> Vec<&str> {
        let mut blocks = Vec::new();
        json::each_member(self.json(), &mut |key, list| match key {
            "content" | "contents" => blocks.append(&mut items(Some(list))),
            "messages" => blocks
                .extend(items(Some(list)).into_iter().filter_map(|turn| member(turn, "content"))),
            _ => {}
        });
        blocks
    }
}

impl PartialEq for Reply {
    fn eq(&self, other: &Reply) -> bool {
        self.raw() == other.raw()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.json())
    }
}
