//! `bundle`: packs this program as an MCPB bundle, a zip file that a host installs with one click.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::io::Write;
use std::path::Path;

use mcpfn_core::transport::{Runtime, local_caller};
use mcpfn_core::{Context, Kind, Result};
use serde_json::{Map, Value, json};

use super::about::{About, given, without_nulls};

const MANIFEST_VERSION: &str = "0.3";
const REGULAR_FILE: u32 = 0o100_000;

pub(super) fn run(about: &About, path: &Path) -> Result<()> {
    let description = about.published_description("bundle")?;
    let platform = match OS {
        "linux" => "linux",
        "macos" => "darwin",
        "windows" => "win32",
        _ => bail!("a bundle holds a program for Linux, macOS or Windows, and this is for {OS}"),
    };
    let file_name = about.package_name().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let entry_point = format!("server/{file_name}{EXE_SUFFIX}");
    let manifest = format!("{:#}\n", manifest(about, &description, &entry_point, platform));
    let program = std::fs::read(std::env::current_exe()?).context("cannot read this program")?;
    let archive =
        zip(&[("manifest.json", 0o644, manifest.as_bytes()), (&entry_point, 0o755, &program)])?;
    std::fs::write(path, archive).context(format!("cannot write {}", path.display()))?;
    eprintln!("Wrote {}, for {OS} on {ARCH}.", path.display());
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; ship one that is built with `--release`");
    }
    if about.package.authors.is_empty() {
        eprintln!(
            "warning: Cargo.toml has no `authors`, so the bundle names the package as its author"
        );
    }
    Ok(())
}

fn manifest(about: &About, description: &str, entry_point: &str, platform: &str) -> Value {
    let About { server, package, .. } = about;
    let mut items = server.items();
    items.retain(|item| server.shows(item, Some(&local_caller())));
    let tools: Vec<_> = items
        .iter()
        .filter(|item| item.kind() == Kind::Tool)
        .map(|tool| without_nulls(json!({"name": tool.name(), "description": tool.description()})))
        .collect();
    let may_list_others = about.is_dynamic || !server.sources().is_empty();
    // A listed prompt must have a fixed text, and ours are functions.
    let has_prompts = items.iter().any(|item| item.kind() == Kind::Prompt);

    let mut environment = Map::new();
    let mut settings = Map::new();
    for variable in &about.variables {
        let name = &variable.name;
        environment.insert(name.clone(), json!(format!("${{user_config.{name}}}")));
        let setting = json!({
            "type": "string",
            "title": name,
            "description": variable.description,
            "required": variable.is_required,
            "sensitive": variable.is_secret,
            // With no default, a host passes on the placeholder itself as the value.
            "default": (!variable.is_required).then_some(""),
        });
        settings.insert(name.clone(), without_nulls(setting));
    }

    let authors: Vec<_> = package.authors.split(':').map(without_address).collect();
    let authors = authors.join(", ");
    let command = format!("${{__dirname}}/{entry_point}");
    without_nulls(json!({
        "manifest_version": MANIFEST_VERSION,
        "name": about.package_name(),
        "display_name": about.info["title"].as_str().unwrap_or(server.name()),
        "version": server.version(),
        "description": description,
        "author": {"name": given(&authors).unwrap_or(about.package_name())},
        "homepage": about.website(),
        "repository": given(package.repository).map(|url| json!({"type": "git", "url": url})),
        "license": given(package.license),
        "server": {
            "type": "binary",
            "entry_point": entry_point,
            "mcp_config": {"command": command, "args": [], "env": environment},
        },
        "tools": tools,
        "tools_generated": may_list_others,
        "prompts_generated": has_prompts || may_list_others,
        "compatibility": {"platforms": [platform]},
        "user_config": settings,
    }))
}

/// Cargo writes an author as `Name <address>`.
fn without_address(author: &str) -> &str {
    author.split('<').next().unwrap_or_default().trim()
}

/// Each file has a path, permissions and contents. They are not compressed, which spares every
/// server the build of a compressor.
fn zip(files: &[(&str, u32, &[u8])]) -> Result<Vec<u8>> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for &(path, permissions, contents) in files {
        let file = archive.new_file(path).unix_permissions(REGULAR_FILE | permissions);
        let (mut entry, config) = file.start()?;
        let mut writer = config.wrap(&mut entry);
        writer.write_all(contents)?;
        let (_, written) = writer.finish()?;
        entry.finish(written)?;
    }
    Ok(archive.finish()?)
}
