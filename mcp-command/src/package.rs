//! What Cargo.toml says of the program that calls `server!`.

use serde_json::{Value, json};

const LONGEST_NAME: usize = 200;

/// A field that Cargo.toml lacks is empty.
#[derive(Clone, Copy, Default)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub description: &'static str,
    /// With `:` between them.
    pub authors: &'static str,
    pub license: &'static str,
    pub homepage: &'static str,
    pub repository: &'static str,
    /// The README's path within `folder`.
    pub readme: &'static str,
    /// Only a debug build knows this, so that a release does not depend on where it was built.
    pub folder: &'static str,
}

/// The registry knows two forges, and takes a repository's URL with nothing after its name.
pub fn repository(url: &str) -> Option<Value> {
    let mut parts = url.strip_prefix("https://")?.trim_start_matches("www.").split('/');
    let source = match parts.next()? {
        "github.com" => "github",
        "gitlab.com" => "gitlab",
        _ => return None,
    };
    let owner = parts.next()?;
    let name = parts.next()?.trim_end_matches(".git");
    // On GitLab a longer path may name a repository in a subgroup.
    let is_whole = matches!(parts.next(), None | Some("" | "tree" | "-"));
    is_whole
        .then(|| json!({"url": format!("https://{source}.com/{owner}/{name}"), "source": source}))
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || ".-_".contains(c)
}

/// Whether it is a namespace, a `/` and a name, as the MCP registry and a server's card want.
pub fn is_registry_name(name: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(is_name_character);
    let is_valid = |(namespace, server): (&str, &str)| {
        is_part(namespace) && !namespace.contains('_') && is_part(server)
    };
    name.len() <= LONGEST_NAME && name.split_once('/').is_some_and(is_valid)
}
