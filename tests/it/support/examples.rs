//! Builds the example programs, which cargo does not do for a run of these tests alone.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

macro_rules! features {
    ($($name:literal),*) => { &[$(($name, cfg!(feature = $name))),*] };
}

/// Each feature of the package, and whether these tests were built with it.
const FEATURES: &[(&str, bool)] = features!(
    "default",
    "audit",
    "cli",
    "client",
    "http",
    "inspect",
    "login",
    "metrics",
    "oauth",
    "openapi",
    "otel",
    "proxy",
    "redis",
    "redis-tls",
    "search",
    "skills",
    "sqlite",
    "webhooks",
    "chrono",
    "url",
    "uuid"
);

/// The path of an example's program. The first call brings all of them up to date.
pub fn program(name: &str) -> PathBuf {
    static FOLDER: LazyLock<Result<PathBuf, String>> = LazyLock::new(build);
    match &*FOLDER {
        Ok(folder) => folder.join(format!("{name}{}", env::consts::EXE_SUFFIX)),
        Err(log) => panic!("the examples could not be built:\n{log}"),
    }
}

/// Builds with the features, profile and target folder of these tests, and so reuses their
/// dependencies. Returns the folder that holds the programs.
fn build() -> Result<PathBuf, String> {
    // This program is TARGET/PROFILE/deps/it-HASH.
    let tests = env::current_exe().unwrap();
    let profile_folder = tests.ancestors().nth(2).unwrap();
    // Under Wine there is no cargo to run.
    if env::var_os("EXAMPLES_ARE_BUILT").is_some() {
        return Ok(profile_folder.join("examples"));
    }
    let profile = match profile_folder.file_name().unwrap().to_str().unwrap() {
        "debug" => "test",
        other => other,
    };

    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    // The choice of packages decides the features of shared dependencies. A test cannot see which
    // were chosen, so this matches the usual `cargo test --workspace`.
    cargo.args(["build", "--workspace", "--examples", "--profile", profile]);
    cargo.arg("--target-dir").arg(profile_folder.parent().unwrap());
    if !cfg!(feature = "default") {
        cargo.arg("--no-default-features");
    }
    for (name, is_on) in FEATURES {
        if *is_on {
            cargo.args(["--features", name]);
        }
    }
    // Cargo sets these for a test. Some build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }

    let output = cargo.output().map_err(|error| format!("cannot run cargo: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(profile_folder.join("examples"))
}

#[test]
fn every_feature_is_passed_on_to_the_examples() {
    let lines = include_str!("../../../Cargo.toml").lines();
    let table = lines.skip_while(|line| *line != "[features]").skip(1);
    let entries = table.take_while(|line| !line.starts_with('['));
    let declared: BTreeSet<_> = entries
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(" = "))
        .map(|(name, _)| name)
        .collect();
    let listed: BTreeSet<_> = FEATURES.iter().map(|(name, _)| *name).collect();
    assert_eq!(listed, declared, "`FEATURES` must match Cargo.toml");
}
