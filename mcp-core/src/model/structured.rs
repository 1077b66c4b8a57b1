//! Data whose text is not just its JSON.

use mcpfn_wire::content::Content;
use mcpfn_wire::message::Message;
use serde::Serialize;
use serde_json::Value;

use super::output::Output;
use crate::base::error::Result;

/// A result with structured data for programs, and other text or content for the model.
///
/// A tool that returns a `T` sends it as structured content, and repeats it as JSON text. A tool
/// that returns a `Structured<T>` has the same output schema, but chooses the text.
///
/// ```
/// use mcpfn::Structured;
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// #[data]
/// struct Weather {
///     celsius: i32,
/// }
///
/// /// Get the weather.
/// #[tool]
/// fn weather() -> Structured<Weather> {
///     Structured::new(Weather { celsius: 21 }).text("It is mild.")
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(weather).build()?).await;
/// let reply = client.call("weather", json!({})).await?;
/// assert_eq!(reply.structured()["celsius"], 21);
/// assert_eq!(reply.text(), "It is mild.");
/// # Ok(()) }) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Structured<T> {
    value: T,
    text: Option<String>,
    /// All else that the result has.
    rest: Output,
}

impl<T> Structured<T> {
    /// Wraps `value`. Until you call another method, it is sent just as `value` alone would be.
    pub fn new(value: T) -> Self {
        Structured { value, text: None, rest: Output::default() }
    }

    /// Sends `text` in place of the JSON text.
    pub fn text(self, text: impl Into<String>) -> Self {
        Structured { text: Some(text.into()), ..self.no_text() }
    }

    /// Sends no text. A client that reads only text then sees nothing of the data.
    pub fn no_text(mut self) -> Self {
        self.text = None;
        self.rest.has_own_text = true;
        self
    }

    /// Adds a piece of content, such as an image, at the end.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::Structured;
    /// /// Get the sales of each quarter, with a chart.
    /// #[tool]
    /// fn sales() -> Result<Structured<Vec<u32>>> {
    ///     let chart = Image::new(std::fs::read("sales.png")?, "image/png");
    ///     Ok(Structured::new(vec![120, 135, 160]).no_text().and(chart))
    /// }
    /// ```
    pub fn and(self, content: impl Into<Content>) -> Self {
        Structured { rest: self.rest.and(content), ..self }
    }

    /// Adds an entry to the result's `_meta`.
    pub fn with_meta(self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        Structured { rest: self.rest.with_meta(key, value), ..self }
    }

    /// Returns the data, for a test that calls the function directly.
    pub fn into_inner(self) -> T {
        self.value
    }

    pub(crate) fn into_output(self) -> Result<Output>
    where
        T: Serialize,
    {
        let Output { data, has_untyped_null, .. } = Output::from_data(&self.value)?;
        let mut output = Output { data, has_untyped_null, ..self.rest };
        if let Some(text) = self.text {
            output.messages.insert(0, Message::user(text));
        }
        Ok(output)
    }
}
