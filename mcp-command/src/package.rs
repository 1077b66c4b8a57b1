//! What Cargo.toml says of the program that calls `server!`.

use mcpfn_core::Result;
use serde_json::{Value, json};

const LONGEST_NAME: usize = 200;
/// The first field of a record, with the version of its format. A zero byte ends each field.
const RECORD_START: &str = "mcpfn package 1";
const RECORD_END: &str = "end of package";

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
    /// The crate that called `server!`.
    pub crate_name: &'static str,
    /// False if that is a library.
    pub is_program: bool,
}

/// The size of the [`record`] of `fields`.
pub const fn record_size(fields: &[&str]) -> usize {
    let (mut size, mut index) = (RECORD_START.len() + RECORD_END.len() + 2, 0);
    while index < fields.len() {
        size += fields[index].len() + 1;
        index += 1;
    }
    size
}

/// The fields of a [`Package`] side by side, so that `mcpfn pack` can find them in a program that it cannot run.
pub const fn record<const SIZE: usize>(fields: &[&str]) -> [u8; SIZE] {
    let (mut record, mut at, mut index) = ([0; SIZE], 0, 0);
    while at < SIZE {
        let field = if index == 0 {
            RECORD_START
        } else if index <= fields.len() {
            fields[index - 1]
        } else {
            RECORD_END
        };
        record.split_at_mut(at).1.split_at_mut(field.len()).0.copy_from_slice(field.as_bytes());
        (at, index) = (at + field.len() + 1, index + 1);
    }
    record
}

impl Package {
    /// Reads the record at the start of `bytes`.
    pub fn read(bytes: &'static [u8]) -> Option<Package> {
        // Otherwise the optimizer might keep only the parts that are used.
        let mut fields = std::hint::black_box(bytes).split(|&byte| byte == 0).skip(1);
        let mut next = || str::from_utf8(fields.next()?).ok();
        let package = Package {
            name: next()?,
            version: next()?,
            description: next()?,
            authors: next()?,
            license: next()?,
            homepage: next()?,
            repository: next()?,
            readme: next()?,
            folder: next()?,
            crate_name: next()?,
            is_program: !next()?.is_empty(),
        };
        (next()? == RECORD_END).then_some(package)
    }

    pub fn recorded_in(program: &'static [u8]) -> Vec<Package> {
        memchr::memmem::find_iter(program, RECORD_START)
            .filter_map(|at| Package::read(&program[at..]))
            .collect()
    }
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

/// npm drops what follows a `+`.
pub fn npm_version(version: &str) -> &str {
    version.split('+').next().unwrap_or_default()
}

/// A semantic version as PEP 440 spells it. PyPI refuses what follows a `+`.
pub fn python_version(version: &str) -> Result<String> {
    let Some((release, early)) = npm_version(version).split_once('-') else {
        return Ok(npm_version(version).to_owned());
    };
    let spell = |(ours, theirs)| {
        let number = early.strip_prefix(ours)?.trim_start_matches(['.', '-']);
        Some(format!(
            "{release}{theirs}{}",
            if number.is_empty() { 0 } else { number.parse::<u64>().ok()? }
        ))
    };
    match [("alpha", "a"), ("beta", "b"), ("rc", "rc"), ("pre", "rc"), ("dev", ".dev")]
        .into_iter()
        .find_map(spell)
    {
        Some(version) => Ok(version),
        None => bail!(
            "PyPI takes no version like {version}; write a pre-release as 1.0.0-alpha.1, or with beta, rc or dev"
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_keeps_its_meaning_or_is_refused() {
        for (ours, theirs) in [
            ("1.2.3", "1.2.3"),
            ("1.0.0+abc-1", "1.0.0"),
            ("1.0.0-alpha", "1.0.0a0"),
            ("1.0.0-beta.2", "1.0.0b2"),
            ("1.0.0-rc1", "1.0.0rc1"),
            ("1.0.0-dev.3", "1.0.0.dev3"),
        ] {
            assert_eq!(python_version(ours).unwrap(), theirs);
        }
        assert_eq!(
            ["1.0.0-1", "1.0.0-nightly", "1.0.0-rc.1.2"].map(|one| python_version(one).ok()),
            [None, None, None]
        );
    }
}
