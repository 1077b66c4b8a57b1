//! What is to be packed: the programs, and what `server!` has recorded in them of their Cargo.toml.

use std::path::{Path, PathBuf};

use mcpfn_command::package::{Package, is_registry_name};
use mcpfn_core::{Context, Result};

use crate::platform::Platform;

/// A server, built once for each platform.
pub struct Details {
    pub(crate) name: String,
    pub(crate) package: Package,
    pub(crate) mcp_name: Option<String>,
    pub(crate) readme: String,
    pub(crate) programs: Vec<Program>,
}

pub(crate) struct Program {
    pub bytes: &'static [u8],
    pub platform: Platform,
}

impl Details {
    /// What is not given comes from the programs, or from the README.
    pub fn read<'a>(
        paths: impl Iterator<Item = &'a PathBuf>,
        name: Option<&str>,
        mcp_name: Option<&str>,
        readme: Option<String>,
    ) -> Result<Details> {
        let (mut programs, mut first) = (Vec::<Program>::new(), None::<Package>);
        for path in paths {
            let shown = path.display();
            // The process ends once they are packed.
            let bytes = std::fs::read(path).context(format!("cannot read {shown}"))?.leak();
            let platform = Platform::of(bytes).context(format!("{shown} cannot be packed"))?;
            let package = package_in(bytes, path)?;
            let Package { name, version, .. } = *first.get_or_insert(package);
            if (name, version) != (package.name, package.version) {
                bail!(
                    "{shown} is {} {}, but the first is {name} {version}; build them all from the same sources",
                    package.name,
                    package.version
                );
            } else if programs.iter().any(|other| other.platform.npm_name() == platform.npm_name())
            {
                bail!(
                    "{shown} is the second program for {}; give one for each platform",
                    platform.npm_name()
                );
            } else if !package.folder.is_empty() {
                eprintln!(
                    "warning: {shown} is a debug build; ship one that is built with `--release`"
                );
            }
            programs.push(Program { bytes, platform });
        }
        let package = first.context("name at least one program")?;
        let own = if package.name.replace('-', "_") == package.crate_name {
            package.name
        } else {
            package.crate_name
        };
        let name = name.unwrap_or(own).to_owned();
        let readme = readme.unwrap_or_else(|| format!("# {name}\n\n{}\n", package.description));
        let mut readme = readme.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let in_readme = readme
            .split_once("mcp-name: ")
            .and_then(|(_, rest)| rest.split([' ', '\n', '`']).next());
        let mcp_name =
            mcp_name.or(in_readme.filter(|name| is_registry_name(name))).map(String::from);
        if let Some(mcp_name) = &mcp_name {
            if !is_registry_name(mcp_name) {
                bail!(
                    "`--mcp-name` takes a namespace, a `/` and the server's name, such as io.github.USER/weather"
                );
            } else if in_readme != Some(mcp_name) {
                readme += &format!("\nmcp-name: {mcp_name}\n");
            }
        }
        Ok(Details { name, package, mcp_name, readme, programs })
    }

    /// On one line.
    pub(crate) fn description(&self) -> String {
        Vec::from_iter(self.package.description.split_whitespace()).join(" ")
    }

    /// Cargo still takes `MIT/Apache-2.0`, which is not SPDX.
    pub(crate) fn license(&self) -> String {
        Vec::from_iter(self.package.license.split('/').map(str::trim)).join(" OR ")
    }
}

/// A library that the program uses may call `server!` too.
fn package_in(bytes: &'static [u8], path: &Path) -> Result<Package> {
    let all = Package::recorded_in(bytes);
    let own = all.iter().find(|package| package.is_program);
    let only = all.first().filter(|first| all.iter().all(|other| other.name == first.name));
    match own.or(only) {
        Some(package) => Ok(*package),
        None => bail!(
            "{} does not say which package it is; its own crate must call `server!`",
            path.display()
        ),
    }
}
