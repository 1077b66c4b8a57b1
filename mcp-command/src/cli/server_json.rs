//! `registry`: the `server.json` with which the MCP registry lists a server.

use std::path::PathBuf;

use mcpfn_core::Result;
use mcpfn_schema::keywords::list;
use serde_json::{Value, json};

use super::about::{About, given, without_nulls};
use super::action::Published;
use super::public_url;
use super::terminal::print;
use crate::env_var::{self, EnvVar};
use crate::package::{
    Package, is_name_character, is_registry_name, npm_version, python_version, repository,
};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
// These are the schema's bounds.
const LONGEST_TEXT: usize = 100;
const LONGEST_ICON_URL: usize = 255;

pub(super) fn run(
    about: &About,
    name: &str,
    published: &Published,
    given_url: Option<&str>,
) -> Result<()> {
    let description = about.published_description("registry")?;
    check_name(name)?;
    let title = about.info["title"].as_str().and_then(given);
    for (field, text) in [("description", &*description), ("title", title.unwrap_or(""))] {
        let length = text.chars().count();
        if length > LONGEST_TEXT {
            bail!(
                "the {field} has {length} characters, and the registry takes {LONGEST_TEXT}; give a shorter one with `.{field}(..)`"
            );
        }
    }
    let url = given_url.or(about.public_url.as_deref()).map(public_url::with_path);
    if url.as_deref().is_some_and(|url| !public_url::may_be_public(url)) {
        bail!("the registry lists only a public HTTPS URL; give that as `--public-url`");
    }
    let packages = packages(about, published)?;
    if packages.is_empty() && url.is_none() {
        bail!(
            "say where the server is, with `--npm PACKAGE`, `--pypi PACKAGE`, `--cargo` or `--public-url URL`"
        );
    }
    let repository = repository(about.package.repository);
    let other_repository = given(about.package.repository).filter(|_| repository.is_none());
    let icons: Vec<_> = list(&about.info, "icons").iter().filter_map(icon).collect();
    let document = without_nulls(json!({
        "$schema": SCHEMA,
        "name": name,
        "title": title,
        "description": description,
        "version": about.server.version(),
        "websiteUrl": about.website().or(other_repository),
        "repository": repository,
        "icons": (!icons.is_empty()).then_some(icons),
        "packages": (!packages.is_empty()).then_some(packages),
        "remotes": url.map(|url| json!([{"type": "streamable-http", "url": url}])),
    }));
    print(format!("{document:#}\n"))?;
    if let Some(lack) = lack_in_readme(&about.package, name).filter(|_| published.on_crates_io) {
        eprintln!("warning: {lack}. The registry reads it to see that the crate is yours.");
    }
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    if !is_registry_name(name) {
        bail!(
            "`--name` takes a namespace that is yours, a `/` and the server's name, such as io.github.USER/weather or com.example/weather"
        );
    }
    Ok(())
}

fn packages(about: &About, published: &Published) -> Result<Vec<Value>> {
    let describe = |variable: &EnvVar| {
        json!({
            "name": variable.name,
            "description": variable.description,
            "isRequired": variable.is_required,
            "isSecret": variable.is_secret,
        })
    };
    let variables: Vec<_> = about.variables.iter().map(describe).collect();
    let version = given(about.package.version).unwrap_or(about.server.version());
    let package = |registry, url, name: &str, version: &str| {
        without_nulls(json!({
            "registryType": registry,
            "registryBaseUrl": url,
            "identifier": name,
            "version": version,
            "transport": {"type": "stdio"},
            "environmentVariables": (!variables.is_empty()).then_some(&variables),
        }))
    };
    let mut all = Vec::from_iter(
        published
            .npm
            .iter()
            .map(|name| package("npm", "https://registry.npmjs.org", name, npm_version(version))),
    );
    if let Some(name) = &published.pypi {
        all.push(package("pypi", "https://pypi.org", name, &python_version(version)?));
    }
    all.extend(
        published
            .on_crates_io
            .then(|| package("cargo", "https://crates.io", about.package_name(), version)),
    );
    Ok(all)
}

fn icon(icon: &Value) -> Option<Value> {
    let url = icon["src"].as_str()?;
    (url.starts_with("https://") && url.len() <= LONGEST_ICON_URL)
        .then(|| without_nulls(json!({"src": url, "theme": icon["theme"]})))
}

fn lack_in_readme(package: &Package, name: &str) -> Option<String> {
    let line = format!("mcp-name: {name}");
    if package.readme.is_empty() {
        return Some(format!("the package has no README; add one, with the line `{line}`"));
    }
    let folder = given(package.folder).map(String::from);
    let folder = folder.or_else(|| env_var::value_of("CARGO_MANIFEST_DIR")).unwrap_or_default();
    let path = PathBuf::from(folder).join(package.readme);
    let shown = path.display();
    match std::fs::read(&path) {
        Ok(bytes) if shows(&String::from_utf8_lossy(&bytes), &line) => None,
        Ok(_) => Some(format!(
            "{shown} lacks the line `{line}`; add it before you publish the crate, and not in an HTML comment"
        )),
        Err(error) => {
            Some(format!("{shown} must have the line `{line}`, and cannot be read here ({error})"))
        }
    }
}

/// Whether crates.io would show the line. It drops comments when it renders a README.
fn shows(readme: &str, line: &str) -> bool {
    readme.match_indices(line).any(|(start, _)| {
        let before = &readme[..start];
        let is_in_comment = before.rfind("<!--") > before.rfind("-->");
        !is_in_comment && !readme[start + line.len()..].starts_with(is_name_character)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_readme_must_show_the_whole_name() {
        let line = "mcp-name: com.example/a";
        for readme in ["mcp-name: com.example/a", "<!-- x -->\r\n`mcp-name: com.example/a`\r\n"] {
            assert!(shows(readme, line), "{readme}");
        }
        for readme in ["", "<!-- mcp-name: com.example/a -->", "mcp-name: com.example/ab"] {
            assert!(!shows(readme, line), "{readme}");
        }
    }

    #[test]
    fn a_repository_is_cut_to_its_name() {
        let expected = json!({"url": "https://github.com/a/b", "source": "github"});
        for rest in ["", "/", ".git", "/tree/main/server"] {
            assert_eq!(repository(&format!("https://github.com/a/b{rest}")).unwrap(), expected);
        }
        for url in ["", "https://example.com/a/b", "https://gitlab.com/group/subgroup/b"] {
            assert_eq!(repository(url), None, "{url}");
        }
    }
}
