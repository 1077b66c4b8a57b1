//! Gives each proxied item a name or URI that is valid, and that nothing else has.

use std::collections::{HashMap, HashSet};

use mcpfn_core::Kind;
use mcpfn_wire::extension::PAGE_SCHEME;
use mcpfn_wire::syntax::to_ascii;
use mcpfn_wire::template::loosened;

const LONGEST_NAME: usize = 128;

/// What an upstream's items of one kind are called here, by what they are called there.
pub(crate) type Given = HashMap<String, String>;

/// The names and URIs that have been given out.
#[derive(Default)]
pub(crate) struct Taken(HashSet<(Kind, String)>);

impl Taken {
    /// Returns whether it was free. Templates that match the same URIs count as one.
    pub(crate) fn take(&mut self, kind: Kind, key: &str) -> bool {
        self.0.insert((
            kind,
            if kind == Kind::Resource { loosened(&to_ascii(key)) } else { key.to_owned() },
        ))
    }

    /// `PREFIX_name`, with a number after it if that is taken.
    pub(crate) fn name(&mut self, kind: Kind, prefix: &str, name: &str) -> String {
        let joined = if prefix.is_empty() && !name.is_empty() {
            name.to_owned()
        } else {
            format!("{prefix}_{name}")
        };
        let valid = made_valid(&joined);
        let numbered = |number: usize| {
            let suffix = if number == 1 { String::new() } else { format!("_{number}") };
            format!("{valid:.room$}{suffix}", room = LONGEST_NAME - suffix.len())
        };
        (1..).map(numbered).find(|name| self.take(kind, name)).unwrap_or_default()
    }

    /// The URI itself if it is free, and otherwise with `label+` before it.
    pub(crate) fn uri(&mut self, label: &str, uri: &str, is_served_here: bool) -> String {
        let label = label.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let start = if label.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "x" };
        let (scheme, rest) = split_before_label(uri);
        let prefixed = |count| [scheme, &format!("{start}{label}+").repeat(count), rest].concat();
        let mut candidates = (usize::from(is_served_here)..).map(prefixed);
        candidates.find(|uri| self.take(Kind::Resource, uri)).unwrap_or_default()
    }
}

/// A label goes before a URI's scheme, but after that of a page, which hosts insist on.
pub(crate) fn split_before_label(uri: &str) -> (&str, &str) {
    uri.strip_prefix(PAGE_SCHEME).map_or(("", uri), |rest| (PAGE_SCHEME, rest))
}

/// What stands before an upstream's names.
pub(crate) fn valid_prefix(prefix: &str) -> String {
    if prefix.is_empty() { String::new() } else { made_valid(prefix) + "_" }
}

fn made_valid(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_")
}

#[cfg(test)]
mod tests {
    use mcpfn_wire::syntax::name_fault;

    use super::*;

    #[test]
    fn any_names_become_valid_and_distinct() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = Taken::default();
        let mut given = HashSet::new();
        for _ in 0..2000 {
            let length = random.choice([0, 2, 200]).unwrap();
            let name: String =
                (0..length).map(|_| random.choice(['a', ' ', '/', 'é']).unwrap()).collect();
            let name = taken.name(Kind::Tool, random.choice(["", "my server"]).unwrap(), &name);
            assert!(name_fault(&name).is_none() && given.insert(name));
        }
    }
}
