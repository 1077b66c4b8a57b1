//! The ways in which an input schema can be published.

/// How the input schemas of tools are written for clients.
///
/// Set it for a server with `Builder::schema_style`, or for one tool with its `schema_style`
/// option.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::{SchemaStyle, definition};
///
/// /// List the newest notes.
/// #[tool(schema_style = SchemaStyle::Full)]
/// fn newest(#[arg(default = 10)] limit: usize) -> String {
///     format!("The newest {limit} notes.")
/// }
///
/// assert_eq!(definition!(newest)["inputSchema"]["properties"]["limit"]["default"], 10);
///
/// // The portable style gives the default only in the description.
/// let portable = definition!(newest, SchemaStyle::Portable);
/// assert!(portable["inputSchema"]["properties"]["limit"]["default"].is_null());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SchemaStyle {
    /// Only the keywords that the common hosts accept.
    #[default]
    Portable,
    /// JSON Schema 2020-12 as it is derived, with `$ref`, `default` and the rest.
    Full,
    /// OpenAI's strict mode: closed objects in which every property is required.
    OpenAiStrict,
}
