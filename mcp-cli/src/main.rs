//! The `mcpfn` program.

mod dev;
mod gateway;
mod login;
mod new;
mod openapi;
mod pack;
mod serve;
mod target;

use std::process::ExitCode;

use clap::Command;
use mcpfn::command::harmless;

fn main() -> ExitCode {
    let matches = Command::new("mcpfn")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([new::command(), dev::command(), pack::command()])
        .subcommands(target::commands())
        .subcommands(login::commands())
        .subcommand(gateway::command())
        .subcommand(openapi::command())
        .get_matches();
    let outcome = match matches.subcommand() {
        Some(("new", matches)) => new::run(matches),
        Some(("dev", matches)) => dev::run(matches),
        Some(("pack", matches)) => pack::run(matches),
        Some(("login", matches)) => login::log_in(matches),
        Some(("logout", matches)) => login::log_out(matches),
        Some(("proxy", matches)) => gateway::run(matches),
        Some(("openapi", matches)) => openapi::run(matches),
        Some((name, matches)) => target::run(name, matches),
        None => Ok(ExitCode::FAILURE),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", harmless(&error.to_string()));
        ExitCode::FAILURE
    })
}
