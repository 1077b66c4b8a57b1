//! Reads a file as editors save it.

use std::path::Path;

mcpfn_wire::error_enum! {
    pub(crate) enum Unreadable {
        Io { why: String } => "{why}",
        Encoding => "it is not UTF-8; save it again in that encoding",
    }
}

/// This follows a byte-order mark, to UTF-16 if need be.
pub(crate) fn read(path: &Path) -> Result<String, Unreadable> {
    let bytes = std::fs::read(path).map_err(|error| Unreadable::Io { why: error.to_string() })?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(Unreadable::Encoding),
        (text, _, false) => Ok(text.into_owned()),
    }
}
