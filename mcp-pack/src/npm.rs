//! A package with the launcher, which depends on one for each platform. npm installs only the one that fits.

use flate2::Compression;
use flate2::write::GzEncoder;
use mcpfn_command::package::npm_version;
use mcpfn_core::Result;
use serde_json::{Value, json};

use crate::details::Details;

const LAUNCHER: &str = include_str!("launcher.js");

/// The files to write, in the order in which to publish them.
pub fn npm_packages(details: &Details) -> Result<Vec<(String, Vec<u8>)>> {
    let (name, package) = (&details.name, &details.package);
    let (scope, command) =
        name.strip_prefix('@').and_then(|name| name.split_once('/')).unwrap_or(("a", name));
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.'))
    };
    if !is_part(scope) || !is_part(command) {
        bail!(
            "npm takes no package named {name:?}; give `--name` one in lower case, such as weather or @you/weather"
        );
    }
    let version = npm_version(package.version);
    let file_name =
        |name: &str| format!("{}-{version}.tgz", name.trim_start_matches('@').replace('/', "-"));
    let manifest = |name: &str, own: Value| {
        let repository = (!package.repository.is_empty())
            .then(|| json!({"type": "git", "url": package.repository}));
        let mut all = json!({"name": name, "version": version, "description": details.description(), "license": details.license(),
            "homepage": package.homepage, "author": package.authors.split(':').next(), "repository": repository});
        if let (Value::Object(all), Value::Object(own)) = (&mut all, own) {
            all.extend(own);
            all.retain(|_, value| !value.is_null() && *value != "");
        }
        format!("{all:#}\n")
    };
    let (mut files, mut dependencies) = (Vec::new(), json!({}));
    for program in &details.programs {
        let (platform, [os, cpu]) = (program.platform, program.platform.in_node());
        let name = format!("{name}-{}", platform.npm_name());
        let own = json!({"os": [os], "cpu": [cpu], "libc": platform.libc().map(|libc| [libc]), "preferUnplugged": true});
        let (manifest, path) =
            (manifest(&name, own), format!("bin/{command}{}", platform.suffix()));
        let archive = archive(&[
            ("package.json", 0o644, manifest.as_bytes()),
            (&path, 0o755, program.bytes),
        ])?;
        files.push((format!("platforms/{}", file_name(&name)), archive));
        dependencies[name] = version.into();
    }
    let manifest = manifest(
        name,
        json!({"mcpName": details.mcp_name, "bin": {command: "launcher.js"}, "optionalDependencies": dependencies}),
    );
    let own = [
        ("package.json", 0o644, &*manifest),
        ("launcher.js", 0o755, LAUNCHER),
        ("README.md", 0o644, &details.readme),
    ];
    files.push((
        file_name(name),
        archive(&own.map(|(path, mode, text)| (path, mode, text.as_bytes())))?,
    ));
    Ok(files)
}

fn archive(files: &[(&str, u32, &[u8])]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for &(path, mode, contents) in files {
        let mut header = tar::Header::new_ustar();
        header.set_mode(mode);
        header.set_size(contents.len() as u64);
        archive.append_data(&mut header, format!("package/{path}"), contents)?;
    }
    Ok(archive.into_inner()?.finish()?)
}
