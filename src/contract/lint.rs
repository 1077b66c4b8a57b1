//! What hosts or models trip on, and only the server's author can fix.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use mcpfn_core::{ItemInfo, Kind, Server};

use crate::registry::LeftOut;

/// Claude Code is reported to cut descriptions here.
const LONGEST_DESCRIPTION: usize = 2048;

/// Something about an item that is allowed, but likely to cause trouble. [`lint`] finds these.
///
/// ```
/// # use mcpfn::prelude::*;
/// #[tool]
/// fn undescribed() {}
///
/// # fn main() -> Result<()> {
/// let lints = mcpfn::testing::lint(&server!(undescribed).build()?);
/// assert_eq!(lints[0].item(), "undescribed");
/// assert_eq!(lints[0].problem(), "it has no description; add a doc comment");
/// # Ok(()) }
/// ```
#[derive(Clone, PartialEq)]
pub struct Lint {
    item: String,
    origin: String,
    problem: String,
}

impl Lint {
    /// The item's name, a resource's URI, or the name of a library that was left out.
    pub fn item(&self) -> &str {
        &self.item
    }

    /// What is wrong, and how to fix it.
    pub fn problem(&self) -> &str {
        &self.problem
    }
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.origin, self.problem)
    }
}

impl fmt::Debug for Lint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Looks for names that some hosts refuse, descriptions that are missing or too long, arguments
/// that take any value, error types that the model cannot read, and libraries whose annotated functions `server!()` left out.
///
/// ```
/// # use mcpfn::prelude::*;
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i64, b: i64) -> i64 {
///     a + b
/// }
///
/// # fn main() -> Result<()> {
/// let server = server!(add).build()?;
/// assert_eq!(mcpfn::testing::lint(&server), []);
/// # Ok(()) }
/// ```
pub fn lint(server: &Server) -> Vec<Lint> {
    let mut lints = Vec::new();
    for item in server.items() {
        let hidden = item.hidden_error_type(server).map(|name| {
            format!(
                "the model cannot read the messages of its error type, `{name}`; put `#[derive(ToolError)]` on an error enum of yours, or return `mcpfn::Result`"
            )
        });
        for problem in Outline::of(&item).problems().into_iter().chain(hidden) {
            lints.push(Lint { item: item.key().to_owned(), origin: item.origin(), problem });
        }
    }
    if let Ok(left_out) = server.state::<LeftOut>() {
        lints.extend(unserved_libraries(server, &left_out));
    }
    lints
}

/// A library that is served in another way, as by a mount, has not been forgotten.
fn unserved_libraries(server: &Server, left_out: &LeftOut) -> Vec<Lint> {
    let served: HashSet<_> = server.items().iter().map(|item| item.location()).collect();
    let mut is_served = BTreeMap::<_, bool>::new();
    for function in &left_out.functions {
        let location = (function.item)().location();
        *is_served.entry(function.crate_name()).or_default() |= served.contains(location);
    }
    is_served.retain(|_, is_served| !*is_served);
    let lint = |library: &str| Lint {
        item: library.to_owned(),
        origin: format!("`server!()` at {}:{}", left_out.by.file(), left_out.by.line()),
        problem: format!(
            "it leaves out the annotated functions of `{library}`; write `server!(crate, {library})` to serve them, or `server!(crate)` to say that you do not want them"
        ),
    };
    is_served.into_keys().map(lint).collect()
}

/// What the lints look at, in an item of ours or of any other server.
pub struct Outline<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub description: Option<&'a str>,
    pub untyped_arguments: Vec<&'a str>,
}

impl Outline<'_> {
    fn of(item: &ItemInfo) -> Outline<'_> {
        Outline {
            kind: item.kind(),
            name: item.name(),
            description: item.description(),
            untyped_arguments: item.untyped_arguments(),
        }
    }

    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c);
        if self.kind != Kind::Resource && (self.name.len() > 64 || self.name.contains(is_odd)) {
            problems.push(
                "some hosts refuse this name; keep to 64 letters, digits, `_` and `-`".to_owned(),
            );
        }
        match self.description.map_or(0, |text| text.trim().chars().count()) {
            0 => problems.push("it has no description; add a doc comment".to_owned()),
            length if length > LONGEST_DESCRIPTION => {
                problems.push(format!("its description has {length} characters, and some hosts cut it at {LONGEST_DESCRIPTION}"));
            }
            _ => {}
        }
        problems.extend(self.untyped_arguments.iter().map(|name| {
            format!("`{name}` takes any JSON value, so the model must guess; give it a type")
        }));
        problems
    }
}

/// Roughly what a tool costs in a model's context. Hosts keep the rest of its definition to
/// themselves.
#[cfg(feature = "cli")]
pub fn tokens(name: &str, description: Option<&str>, input_schema: &serde_json::Value) -> usize {
    /// The usual rule of thumb for English and JSON.
    const BYTES_PER_TOKEN: usize = 4;
    let bytes = name.len() + description.map_or(0, str::len) + input_schema.to_string().len();
    bytes.div_ceil(BYTES_PER_TOKEN)
}
