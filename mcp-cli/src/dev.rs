//! `mcpfn dev`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use mcpfn::client::Program;
use mcpfn::command::{RemoteCommand, Target};
use mcpfn::{Context, Result};
use mcpfn_dev::{Listener, Project};

use crate::serve::flag;

/// These go to `cargo build`: each one's name, the name of its value, and its help.
const CARGO_FLAGS: [(&str, Option<&str>, &str); 7] = [
    ("package", Some("NAME"), "The package, in a workspace"),
    ("bin", Some("NAME"), "The program, if the package has several"),
    ("example", Some("NAME"), "Serve this example"),
    ("features", Some("FEATURES"), "Build with these features"),
    ("all-features", None, "Build with every feature"),
    ("no-default-features", None, "Build without the default features"),
    ("release", None, "Build with optimization"),
];

fn switch(name: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue)
}

pub(crate) fn command() -> Command {
    let for_cargo = |(name, value, help): (_, Option<_>, _)| {
        value.map_or(switch(name), |value| flag(name, value).action(ArgAction::Append)).help(help)
    };
    Command::new("dev")
        .about("Serve a package, and build it again after each edit while the host stays connected")
        .arg(
            flag("manifest-path", "PATH")
                .value_parser(value_parser!(PathBuf))
                .default_value(".")
                .help("Its Cargo.toml"),
        )
        .args(CARGO_FLAGS.map(for_cargo))
        .mut_arg("package", |flag| flag.short('p'))
        .mut_arg("features", |flag| flag.short('F'))
        .arg(flag("http", "ADDR").help("Serve HTTP at this port on loopback, and not stdio"))
        .arg(switch("inspect").help("Open the inspector on it"))
        .arg(switch("no-open").requires("inspect").help("Only print the inspector's URL"))
        .arg(
            Arg::new("arguments")
                .value_name("ARGS")
                .num_args(0..)
                .last(true)
                .help("The server's own arguments"),
        )
}

pub(crate) fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(matches));
    // A thread may still be reading stdin.
    runtime.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

/// The command `inspect`, if it is asked for.
fn inspection(matches: &ArgMatches) -> Option<RemoteCommand> {
    let is_wanted =
        |command: &Command| command.get_name() == "inspect" && matches.get_flag("inspect");
    let command = RemoteCommand::definitions(&[]).into_iter().find(is_wanted)?;
    let words = ["inspect"].into_iter().chain(matches.get_flag("no-open").then_some("--no-open"));
    RemoteCommand::parse("inspect", &command.get_matches_from(words))
}

async fn serve(matches: &ArgMatches) -> Result<()> {
    let all =
        |name| Vec::from_iter(matches.get_many::<String>(name).into_iter().flatten().cloned());
    let given = |(name, value, _): (_, Option<_>, _)| match value {
        Some(_) => Vec::from_iter(all(name).iter().map(|value| format!("--{name}={value}"))),
        None => Vec::from_iter(matches.get_flag(name).then(|| format!("--{name}"))),
    };
    let flags = CARGO_FLAGS.map(given).concat();
    let place =
        std::path::absolute(matches.get_one::<PathBuf>("manifest-path").context("no manifest")?)?;
    let project = Project::new(&place, flags.clone(), all("arguments"))?;
    let inspection = inspection(matches);
    let Some(address) = matches.get_one::<String>("http") else {
        let Some(inspection) = inspection else {
            return Ok(mcpfn_dev::serve_stdio(project).await?);
        };
        let program = std::env::current_exe()?;
        let own = [&program.to_string_lossy(), "dev", "--manifest-path", &place.to_string_lossy()]
            .map(String::from);
        let words = [own.into(), flags, vec!["--".to_owned()], all("arguments")].concat();
        let line = shlex::try_join(words.iter().map(String::as_str))?;
        let target = Target::new(
            ["mcpfn".to_owned(), shlex::try_quote(&line)?.into_owned()],
            move |builder| {
                let mut command = std::process::Command::new(&program);
                command.args(&words[1..]);
                builder.spawn(Program::from(command).for_its_developer())
            },
        );
        return inspection.run(target).await;
    };
    let listener = Listener::bind(address).await.context(format!("cannot listen on {address}"))?;
    let url = listener.url().to_owned();
    let serving = async { Ok(listener.serve(project).await?) };
    let Some(inspection) = inspection else { return serving.await };
    let target =
        Target::new(["mcpfn".to_owned(), url.clone()], move |builder| builder.connect(url.clone()));
    tokio::try_join!(serving, inspection.run(target)).map(drop)
}
