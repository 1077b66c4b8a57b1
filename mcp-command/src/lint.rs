//! What hosts or models trip on, and only the server's author can fix.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::panic::Location;

use mcpfn_core::catalog::{ItemDetails, ItemSetup};
use mcpfn_core::{Item, Server};

use crate::described::Described;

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
/// that take any value, error types that the model cannot read, and libraries whose annotated
/// functions `server!()` left out.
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
    let mut lints = of_items(&Described::of_server(server));
    lints.extend(unserved_libraries(server));
    lints
}

pub fn of_items(described: &Described) -> Vec<Lint> {
    let each = described.items.iter().flat_map(|item| {
        item.problems.iter().map(|problem| Lint {
            item: item.key.clone(),
            origin: item.origin.clone(),
            problem: problem.clone(),
        })
    });
    each.collect()
}

/// The annotated functions of other packages, which a bare `server!()` passed over. The server
/// keeps this as state.
pub struct LeftOut {
    pub functions: Vec<LeftOutFunction>,
    pub by: &'static Location<'static>,
}

pub struct LeftOutFunction {
    pub library: &'static str,
    pub item: fn() -> Item,
}

/// A library that is served in another way, as by a mount, has not been forgotten.
pub fn unserved_libraries(server: &Server) -> Vec<Lint> {
    let Ok(left_out) = server.state::<LeftOut>() else { return Vec::new() };
    let served: HashSet<_> = server.items().iter().map(|item| item.location()).collect();
    let mut is_served = BTreeMap::<_, bool>::new();
    for function in &left_out.functions {
        let location = (function.item)().location();
        *is_served.entry(function.library).or_default() |= served.contains(location);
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
