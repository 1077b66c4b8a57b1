//! `inspect`: opens the inspector, on this program or on the `mcpfn` program's target.

use std::process::Command;

use clap::ArgMatches;
use mcpfn_client::Program;
use mcpfn_core::Result;

use super::args::words_before;
use crate::inspect::{self, Target};
use crate::launch::Launch;

/// The server is a child, so that it can die, be built again, and be started from the page.
pub fn this_program(matches: ArgMatches) -> Result<Launch> {
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    let flags = words_before("inspect");
    let before_verb = shlex::try_join([&program].into_iter().chain(&flags).map(String::as_str))?;
    let connect = move |builder: mcpfn_client::ClientBuilder| {
        let mut command = Command::new(&program);
        command.args(&flags);
        Box::pin(async { Ok(builder.spawn(Program::from(command).for_its_developer()).await?) })
            as _
    };
    let target = Target { connect: Box::new(connect), before_verb, after_verb: String::new() };
    Ok(Launch::alone(async move { inspect(target, &matches).await }))
}

/// Serves the page until the process is told to stop. `matches` are those of `inspect`.
pub async fn inspect(target: Target, matches: &ArgMatches) -> Result<()> {
    inspect::run(target, matches.get_one("port").copied(), !matches.get_flag("no-open")).await
}
