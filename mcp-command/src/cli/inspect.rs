//! `inspect`: opens the inspector.

use std::process::Command;

use mcpfn_client::Program;
use mcpfn_core::{Error, Result};
use mcpfn_inspect::Target;

use super::action::Inspection;
use super::args::words_before;

/// The server is a child, so that it can die, be built again, and be started from the page.
pub async fn this_program(inspection: Inspection) -> Result<()> {
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    let flags = words_before("inspect");
    let before_verb = shlex::try_join([&program].into_iter().chain(&flags).map(String::as_str))?;
    let target = Target::new([before_verb, String::new()], move |builder| {
        let mut command = Command::new(&program);
        command.args(&flags);
        builder.spawn(Program::from(command).for_its_developer())
    });
    run(target, inspection).await
}

/// Serves the page until a signal asks the process to stop.
pub async fn run(target: Target, Inspection { port, opens_browser }: Inspection) -> Result<()> {
    let stop = mcpfn_stdio::shutdown_signal()?;
    mcpfn_inspect::run(target, port, opens_browser, stop).await.map_err(Error::msg)
}
