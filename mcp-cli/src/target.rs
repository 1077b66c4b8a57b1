//! The commands that a server has for itself, run on another.

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};
use mcpfn::client::Program;
use mcpfn::command::{RemoteCommand, Target};
use mcpfn::{Context, Result};

use crate::login;

pub(crate) fn commands() -> Vec<Command> {
    let server = Arg::new("server")
        .value_name("TARGET")
        .required(true)
        .help("A URL, or one quoted command line");
    let header = Arg::new("header")
        .long("header")
        .short('H')
        .value_name("NAME: VALUE")
        .action(ArgAction::Append)
        .help("Send a header with each HTTP request");
    RemoteCommand::definitions(&Vec::from_iter([server, header].into_iter().chain(login::flags())))
}

pub(crate) fn run(name: &str, matches: &ArgMatches) -> Result<ExitCode> {
    let command = RemoteCommand::parse(name, matches).context("there is no such command")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(command.run(target(matches)?)).map(|()| ExitCode::SUCCESS)
}

fn target(matches: &ArgMatches) -> Result<Target> {
    let server = matches.get_one::<String>("server").map_or("", |server| server.trim()).to_owned();
    let mut after_verb = shlex::try_quote(&server)?.into_owned();
    let mut headers = Vec::new();
    for header in matches.get_many::<String>("header").into_iter().flatten() {
        let (name, value) = header.split_once(':').context("write a header as 'Name: value'")?;
        // A header's value is a secret, so a copied command leaves that to be filled in.
        after_verb += &format!(" -H {}", shlex::try_quote(&format!("{name}: VALUE"))?);
        headers.push((name.to_owned(), value.to_owned()));
    }
    for name in login::FLAGS {
        if let Some(value) = matches.get_one::<String>(name) {
            after_verb += &format!(" --{name} {}", shlex::try_quote(value)?);
        }
    }
    let oauth = login::settings(matches)?;
    let has_token =
        headers.iter().any(|(name, _)| name.trim().eq_ignore_ascii_case("authorization"));
    Ok(Target::new(["mcpfn".to_owned(), after_verb], move |builder| {
        let builder =
            headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        let (server, oauth) = (server.clone(), oauth.clone());
        async move {
            if !server.starts_with("http://") && !server.starts_with("https://") {
                builder.spawn(Program::from(server).for_its_developer()).await
            } else if has_token {
                builder.connect(server).await
            } else {
                builder.oauth(oauth).connect(server).await
            }
        }
    }))
}
