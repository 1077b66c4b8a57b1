//! Why a folder of skills cannot be served.

use std::fmt;

/// What is wrong with a file or a folder.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum SkillError {
    At { path: String, why: String },
    Unreadable { cause: String },
    TooManyFiles { count: usize, most: usize },
    TooLarge { size: u64, most: u64 },
    Encoding,
    NoFrontMatter,
    OpenFrontMatter,
    Yaml { cause: String },
    Name { name: String },
    OtherFolder { name: String, folder: String },
    NoText { key: String },
    LongText { key: String, length: usize, longest: usize },
}

// Not `error_enum!`, or the macros would build the wire crate a second time.
impl fmt::Display for SkillError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&match self {
            Self::At { path, why } => format!("{path}: {why}"),
            Self::Unreadable { cause } => cause.clone(),
            Self::TooManyFiles { count, most } => format!("its skill has {count} files, and the limit is {most}"),
            Self::TooLarge { size, most } => format!("its skill has {size} bytes, and the limit is {most}"),
            Self::Encoding => "it is not UTF-8".to_owned(),
            Self::NoFrontMatter => "it must start with a line of `---`, and then its front matter".to_owned(),
            Self::OpenFrontMatter => "its front matter must end with a line of `---`".to_owned(),
            Self::Yaml { cause } => format!("its front matter is not valid YAML: {cause}. A value that has `: ` in it needs quotes"),
            Self::Name { name } => format!("the name {name:?} must be lowercase letters and digits, with single hyphens between them"),
            Self::OtherFolder { name, folder } => format!("the name {name:?} differs from that of its folder, {folder:?}"),
            Self::NoText { key } => format!("its front matter needs a `{key}` that is text"),
            Self::LongText { key, length, longest } => format!("its `{key}` has {length} characters, and the limit is {longest}"),
        })
    }
}

impl std::error::Error for SkillError {}
