//! What hosts or models trip on, and only the server's author can fix.

use std::fmt;

use mcpfn_core::{ItemInfo, Kind, Server};

/// Claude Code is reported to cut descriptions here.
const LONGEST_DESCRIPTION: usize = 2048;

/// Something about an item that is allowed, but likely to cause trouble.
#[derive(Clone, PartialEq)]
pub struct Lint {
    item: String,
    origin: String,
    problem: String,
}

impl Lint {
    /// The item's name, or a resource's URI.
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

/// Looks for names that some hosts refuse, descriptions that are missing or too long, and
/// arguments that take any value. In a test: `assert_eq!(lint(&server), []);`.
pub fn lint(server: &Server) -> Vec<Lint> {
    let items = server.items();
    items
        .iter()
        .flat_map(|item| {
            problems(item).into_iter().map(|problem| Lint {
                item: item.key().to_owned(),
                origin: item.origin(),
                problem,
            })
        })
        .collect()
}

fn problems(item: &ItemInfo) -> Vec<String> {
    let mut problems = Vec::new();
    if item.kind() != Kind::Resource && (item.name().len() > 64 || item.name().contains('.')) {
        problems.push(
            "some hosts refuse this name; keep to 64 letters, digits, `_` and `-`".to_owned(),
        );
    }
    match item.description().map_or(0, |text| text.trim().chars().count()) {
        0 => problems.push("it has no description; add a doc comment".to_owned()),
        length if length > LONGEST_DESCRIPTION => {
            problems.push(format!("its description has {length} characters, and some hosts cut it at {LONGEST_DESCRIPTION}"));
        }
        _ => {}
    }
    let untyped = item.untyped_arguments().into_iter();
    problems.extend(untyped.map(|name| {
        format!("`{name}` takes any JSON value, so the model must guess; give it a type")
    }));
    problems
}
