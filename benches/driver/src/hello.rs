//! What a hello world costs to build and to ship.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::call::Call;
use crate::measure::after_one_call;
use crate::server::{Sdk, directory};

const FOR_STDIO: &[&str] = &["--release", "--no-default-features"];

pub fn clean_cpu(sdk: Sdk) -> Result<f64> {
    clean(sdk, FOR_STDIO)
}

/// With the features for stdio and HTTP, which for mcpfn are the default ones.
pub fn clean_debug_cpu(sdk: Sdk) -> Result<f64> {
    clean(sdk, &[])
}

fn clean(sdk: Sdk, flags: &[&str]) -> Result<f64> {
    let target = target(sdk)?;
    if target.exists() {
        fs::remove_dir_all(target)?;
    }
    let before = children_cpu()?;
    build(sdk, flags)?;
    Ok(children_cpu()? - before)
}

pub fn stripped_size(sdk: Sdk) -> Result<f64> {
    build(sdk, FOR_STDIO)?;
    let binary = target(sdk)?.join("release/hello");
    let stripped = binary.with_extension("stripped");
    run(Command::new("strip").arg("-o").arg(&stripped).arg(binary))?;
    // A small binary counts only if it works.
    after_one_call(Command::new(&stripped), Call::add("add"))?;
    Ok(fs::metadata(stripped)?.len() as f64)
}

fn target(sdk: Sdk) -> Result<PathBuf> {
    Ok(directory("BENCH_TARGET")?.join(format!("hello-{}", sdk.name())))
}

fn build(sdk: Sdk, flags: &[&str]) -> Result<()> {
    let target = target(sdk)?;
    let mut cargo = Command::new("cargo");
    let is_of_profile = |name: &OsString| name.as_encoded_bytes().starts_with(b"CARGO_PROFILE_");
    for name in std::env::vars_os().map(|(name, _)| name).filter(is_of_profile) {
        cargo.env_remove(name);
    }
    run(cargo
        .args(["build", "--quiet", "--bin", "hello"])
        .args(flags)
        .arg("--target-dir")
        .arg(&target)
        .current_dir(directory("BENCH_SOURCES")?.join(sdk.name()))
        // Cargo would build mcpfn's crates incrementally, as it never does those from a registry.
        .env("CARGO_INCREMENTAL", "0")
        // A compiler cache would make the build anything but clean.
        .env("RUSTC_WRAPPER", ""))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("starting {command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// CPU seconds used by the processes that we have waited for, and by theirs.
fn children_cpu() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    // `cutime` and `cstime` are the 14th and 15th fields after the program's name.
    let (_, fields) = stat.rsplit_once(')').context("unreadable /proc/self/stat")?;
    let ticks = fields.split_whitespace().skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / rustix::param::clock_ticks_per_second() as f64)
}
