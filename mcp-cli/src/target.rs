//! The commands that a server has for itself, run on another through a proxy of it.

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};
use mcpfn::__private::{Target, inspect, log_to_stderr};
use mcpfn::client::{Client, ClientBuilder, OAuth, Program};
use mcpfn::proxy::Upstream;
use mcpfn::{Args, Builder, Context, Error, LogLevel, Result, json};

use crate::logins::Logins;

pub fn commands() -> Vec<Command> {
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
    Args::commands_after(&[server, header])
}

pub fn run(name: &str, matches: &ArgMatches) -> Result<ExitCode> {
    log_to_stderr();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        if name == "inspect" {
            return inspect(inspected(matches)?, matches).await.map(|()| ExitCode::SUCCESS);
        }
        let builder = Client::builder()
            .capability("elicitation", json!({"form": {}, "url": {}}))
            .on_log(LogLevel::Debug, drop);
        let client = connect(builder, matches.clone()).await?;
        let info = |key: &str| client.server_info()[key].as_str().unwrap_or_default().to_owned();
        let builder = Builder::new(info("name"), info("version")).ignore_environment();
        let label = info("name");
        let uri = (name == "read").then(|| matches.get_one::<String>("target").cloned()).flatten();
        let upstream = Upstream::new(move |_| std::future::ready(Ok::<_, Error>(client.clone())));
        let builder = builder.proxy("", upstream.verbatim(&label, uri));
        Ok(builder.run_async_with(Args::of_command(name, matches)).await)
    })
}

fn target_of(matches: &ArgMatches) -> &str {
    matches.get_one::<String>("server").map_or("", |target| target.trim())
}

fn inspected(matches: &ArgMatches) -> Result<Target> {
    let mut after_verb = shlex::try_quote(target_of(matches))?.into_owned();
    // A header's value is a secret, so a copied command leaves that to be filled in.
    for header in matches.get_many::<String>("header").into_iter().flatten() {
        let name = header.split_once(':').map_or("Name", |(name, _)| name);
        after_verb += &format!(" -H {}", shlex::try_quote(&format!("{name}: VALUE"))?);
    }
    let matches = matches.clone();
    Ok(Target {
        connect: Box::new(move |builder| Box::pin(connect(builder, matches.clone()))),
        before_verb: "mcpfn".to_owned(),
        after_verb,
    })
}

async fn connect(mut builder: ClientBuilder, matches: ArgMatches) -> Result<Client> {
    let target = target_of(&matches);
    let mut has_token = false;
    for header in matches.get_many::<String>("header").into_iter().flatten() {
        let (name, value) = header.split_once(':').context("write a header as 'Name: value'")?;
        has_token |= name.trim().eq_ignore_ascii_case("authorization");
        builder = builder.header(name, value);
    }
    if !target.starts_with("http://") && !target.starts_with("https://") {
        return Ok(builder.spawn(Program::from(target).for_its_developer()).await?);
    }
    if !has_token {
        builder = builder.oauth(OAuth::new().store(Logins));
    }
    Ok(builder.connect(target).await?)
}
