//! The three kinds of thing that a server offers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether an item is a tool, a resource or a prompt.
///
/// ```
/// use mcpfn::{Kind, Server};
///
/// fn count_tools(server: &Server) -> usize {
///     server.items().iter().filter(|item| item.kind() == Kind::Tool).count()
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A function that the model calls.
    Tool,
    /// Something to read, at a URI or a URI template.
    Resource,
    /// Messages that the user picks.
    Prompt,
    /// Something that happens, which a client can subscribe to.
    Event,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(word_for(*self))
    }
}

/// What it is displayed as.
pub fn word_for(kind: Kind) -> &'static str {
    match kind {
        Kind::Tool => "tool",
        Kind::Resource => "resource",
        Kind::Prompt => "prompt",
        Kind::Event => "event",
    }
}

/// The kinds that every revision has, in the order that they are listed.
pub const KINDS: [Kind; 3] = [Kind::Tool, Kind::Resource, Kind::Prompt];

/// Those, and events.
pub const ALL_KINDS: [Kind; 4] = [Kind::Tool, Kind::Resource, Kind::Prompt, Kind::Event];
