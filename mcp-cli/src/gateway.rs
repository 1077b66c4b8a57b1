//! `mcpfn proxy`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use mcpfn::command::harmless;
use mcpfn::proxy::{check_file, check_file_with_lock};
use mcpfn::{Builder, Result};

use crate::serve;

pub(crate) fn command() -> Command {
    let file =
        Arg::new("file").value_name("FILE").required(true).value_parser(value_parser!(PathBuf));
    Command::new("proxy")
        .about("Serve all the servers of a host's configuration as one")
        .arg(file.help("A host's list of servers, in JSON, TOML or YAML"))
        .arg(
            Arg::new("check").long("check").action(ArgAction::SetTrue).help(
                "Start each entry once, print what would be served and every fault, and exit",
            ),
        )
        .arg(
            serve::flag("lock", "FILE")
                .value_parser(value_parser!(PathBuf))
                .help("Record definitions here when first seen, and hold back any that changes"),
        )
        .arg(
            serve::flag("accept", "ENTRY[/NAME]")
                .num_args(0..)
                .action(ArgAction::Append)
                .requires("check")
                .requires("lock")
                .help("Accept these changes into the lock file, or with no names, all of them"),
        )
        .arg(
            serve::flag("max-connections", "COUNT")
                .value_parser(value_parser!(usize))
                .help("The most processes and connections kept for single callers [default: 512]"),
        )
        .arg(
            serve::flag("idle-timeout", "TIME")
                .value_parser(humantime::parse_duration)
                .help("End a caller's process after this long without use [default: 30m]"),
        )
        .args(serve::flags())
}

pub(crate) fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let Some(file) = matches.get_one::<PathBuf>("file") else { return Ok(ExitCode::FAILURE) };
    if matches.get_flag("check") {
        return check(file, matches);
    }
    let mut builder = serve::builder().dynamic().limits(|limits| {
        let most = matches.get_one("max-connections").copied();
        limits.max_upstream_connections = most.unwrap_or(limits.max_upstream_connections);
        let idle = matches.get_one("idle-timeout").copied();
        limits.upstream_idle_timeout = idle.unwrap_or(limits.upstream_idle_timeout);
    });
    builder = matches.get_one::<PathBuf>("lock").into_iter().fold(builder, Builder::lock_file);
    serve::run(builder.proxy_file(file), matches)
}

fn check(file: &Path, matches: &ArgMatches) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let names = Vec::from_iter(matches.get_many::<String>("accept").into_iter().flatten());
    let accepts = |entry: &str, name: &str| {
        let is_named = |given: &&String| **given == entry || **given == format!("{entry}/{name}");
        matches.contains_id("accept") && (names.is_empty() || names.iter().any(is_named))
    };
    let check = match matches.get_one::<PathBuf>("lock") {
        Some(lock) => runtime.block_on(check_file_with_lock(file, lock, accepts))?,
        None => runtime.block_on(check_file(file))?,
    };
    // A reader that stops early, such as `head`, does not change the verdict.
    let _ = write!(std::io::stdout(), "{}", harmless(&check.to_string()));
    Ok(if check.faults().is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
