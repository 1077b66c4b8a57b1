//! `mcpfn new`: writes a package from the files in `template/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use mcpfn::{Context, Result, bail, json};

use crate::serve::flag;

const FILES: [(&str, &str); 9] = [
    ("Cargo.toml", include_str!("../template/Cargo.toml.in")),
    ("src/main.rs", include_str!("../template/main.rs")),
    ("src/tests.rs", include_str!("../template/tests.rs")),
    ("manifest.json", include_str!("../template/manifest.json")),
    ("README.md", include_str!("../template/README.md")),
    ("Dockerfile", include_str!("../template/Dockerfile")),
    (".github/workflows/release.yml", include_str!("../template/release.yml")),
    (".gitignore", "/target\n"),
    (".dockerignore", "/target\n/.git\n/.github\n**/.env\n**/.env.*\n"),
];

/// Cargo keeps the first four for folders of its own.
const TAKEN_NAMES: [&str; 5] = ["build", "deps", "examples", "incremental", "mcpfn"];

pub(crate) fn command() -> Command {
    let folder = Arg::new("folder").value_name("NAME").required(true);
    Command::new("new").about("Make a package for a new server").args([
        folder.value_parser(value_parser!(PathBuf)).help("The package's name, and its folder"),
        flag("path", "CHECKOUT")
            .value_parser(value_parser!(PathBuf))
            .help("Take mcpfn from this folder"),
        flag("git", "URL").conflicts_with("path").help("Take mcpfn from this repository"),
    ])
}

pub(crate) fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let given = matches.get_one::<PathBuf>("folder").context("`new` needs a name")?;
    let folder = std::path::absolute(given)?;
    let name = package_name(&folder)?;
    let source = Source::of(matches)?;
    if let Some((path, _)) = FILES.iter().find(|(path, _)| folder.join(path).exists()) {
        bail!("{} exists already, so nothing was written", given.join(path).display());
    }
    // Otherwise cargo takes it for a member that the workspace above has forgotten.
    let is_in_package = folder.ancestors().any(|above| above.join("Cargo.toml").exists());

    for inner in ["src", ".github/workflows"] {
        fs::create_dir_all(folder.join(inner))
            .context(format!("cannot make {}", given.display()))?;
    }
    for (path, template) in FILES {
        let mut text = fill(template, name, &source);
        if path == "Cargo.toml" && is_in_package {
            text += "\n[workspace]\n";
        }
        fs::write(folder.join(path), text).context(format!("cannot write {path}"))?;
    }
    eprintln!("Made {}, with mcpfn = {}.", given.display(), source.dependency());
    eprintln!("In that folder, try `cargo test` and `cargo run -- list`.");
    Ok(ExitCode::SUCCESS)
}

fn package_name(folder: &Path) -> Result<&str> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.chars().all(is_allowed) {
        bail!(
            "{name:?} cannot name a package; start with a letter, and use letters, digits, `-` and `_`"
        );
    }
    if TAKEN_NAMES.contains(&name) {
        bail!("the name `{name}` is taken; choose another");
    }
    Ok(name)
}

/// A name or a path may itself have a placeholder's word in it, so the text is cut at those first.
fn fill(template: &str, name: &str, source: &Source) -> String {
    let around = |placeholder, text: String| {
        let (before, after) = template.split_once(placeholder)?;
        Some(before.replace("PACKAGE", name) + &text + &after.replace("PACKAGE", name))
    };
    around("SOURCE", source.dependency())
        .or_else(|| around("BUILD_STEP", source.docker_step()))
        .or_else(|| around("INSTALL_STEP", source.install_step()))
        .unwrap_or_else(|| template.replace("PACKAGE", name))
}

/// Where the new package gets mcpfn.
enum Source {
    Checkout(String),
    Git(String),
    Registry,
}

impl Source {
    fn of(matches: &ArgMatches) -> Result<Source> {
        if let Some(url) = matches.get_one::<String>("git") {
            return Ok(Source::Git(url.trim().to_owned()));
        }
        let is_checkout = |folder: &Path| folder.join("mcp-core/Cargo.toml").exists();
        let built_from = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
        let checkout = match matches.get_one::<PathBuf>("path") {
            Some(path) if is_checkout(path) => std::path::absolute(path)?,
            Some(path) => bail!("{} is not a checkout of mcpfn", path.display()),
            None => match built_from.filter(|folder| is_checkout(folder)) {
                Some(folder) => {
                    eprintln!(
                        "With no `--git` or `--path`, mcpfn comes from the folder that this program was built in. Other machines lack it, and if it is in cargo's cache it may be cleaned away."
                    );
                    folder.to_owned()
                }
                None => return Ok(Source::Registry),
            },
        };
        Ok(Source::Checkout(
            checkout.to_str().context("the checkout's path is not UTF-8")?.to_owned(),
        ))
    }

    /// A string in JSON is one in TOML too.
    fn dependency(&self) -> String {
        match self {
            Source::Checkout(path) => format!("{{ path = {} }}", json!(path)),
            Source::Git(url) => format!("{{ git = {} }}", json!(url)),
            Source::Registry => json!(env!("CARGO_PKG_VERSION")).to_string(),
        }
    }

    fn install_step(&self) -> String {
        const INSTALL: &str = "cargo install --locked mcpfn-cli";
        match self {
            Source::Git(url) => {
                format!("{INSTALL} --git {}", shlex::try_quote(url).unwrap_or_default())
            }
            Source::Registry => format!("{INSTALL} --version {}", env!("CARGO_PKG_VERSION")),
            Source::Checkout(_) => format!(
                "{INSTALL} # GitHub lacks your folder of mcpfn: add `--git URL` here, and use that in Cargo.toml."
            ),
        }
    }

    fn docker_step(&self) -> String {
        let Source::Checkout(path) = self else { return "RUN cargo build --release".to_owned() };
        let path = json!(path);
        format!(
            "# mcpfn is outside this folder, so build with: docker build --build-context mcpfn={path} .\n\
             RUN --mount=from=mcpfn,target={path} cargo build --release"
        )
    }
}
