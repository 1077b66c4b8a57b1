//! A path from a client that cannot climb out of a folder.

use std::borrow::Cow;
use std::path::{Component, Path};
use std::str::FromStr;
use std::{fmt, io};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

pub const FORMAT: &str = "relative-path";

/// A path that is not absolute and has no `..`, with `/` between its parts. Take it as an argument
/// to guard against path traversal.
///
/// As the last variable of a URI template, it spans slashes. It does not look at the disk, so a
/// symbolic link can still lead outside the folder that it is joined to.
///
/// ```
/// use std::path::Path;
///
/// use mcpfn::RelativePath;
/// use mcpfn::prelude::*;
///
/// /// One file of the manual.
/// #[resource("manual://files/{path}")]
/// fn file(path: RelativePath) -> Result<String> {
///     Ok(std::fs::read_to_string(Path::new("manual").join(path))?)
/// }
///
/// assert!("guides/setup.md".parse::<RelativePath>().is_ok());
/// assert!("../secret.txt".parse::<RelativePath>().is_err());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct RelativePath(String);

impl RelativePath {
    /// The path as it was sent.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RelativePath {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        // On Windows a later part such as `C:` would start the path afresh.
        let is_plain = |part: &str| {
            Path::new(part)
                .components()
                .all(|c| matches!(c, Component::Normal(_) | Component::CurDir))
        };
        if text.is_empty()
            || text.starts_with('/')
            || text.contains(['\\', '\0'])
            || !text.split('/').all(is_plain)
        {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "expected a relative path, with `/` between its parts and no `..`",
            ));
        }
        Ok(RelativePath(text.to_owned()))
    }
}

impl AsRef<Path> for RelativePath {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl fmt::Display for RelativePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for RelativePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for RelativePath {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "RelativePath".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": FORMAT})
    }
}
