//! `mcpfn dev`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use mcpfn::client::Program;
use mcpfn::command::Target;
use mcpfn::{Context, Result};
use mcpfn_command::cli::action::Inspection;
use mcpfn_command::cli::inspect;
use mcpfn_dev::Project;
use mcpfn_stdio::shutdown_signal;
use tokio::net::TcpListener;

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
    let inspection = matches
        .get_flag("inspect")
        .then(|| Inspection { port: None, opens_browser: !matches.get_flag("no-open") });
    let Some(address) = matches.get_one::<String>("http") else {
        let Some(inspection) = inspection else {
            mcpfn_dev::serve_stdio(project, shutdown_signal()?).await;
            return Ok(());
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
        return inspect::run(target, inspection).await;
    };
    let listener = TcpListener::bind(mcpfn_wire::host::with_host(address))
        .await
        .context(format!("cannot listen on {address}"))?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    let serving = async { Ok(mcpfn_dev::serve_http(project, listener, shutdown_signal()?).await?) };
    let Some(inspection) = inspection else { return serving.await };
    let target =
        Target::new(["mcpfn".to_owned(), url.clone()], move |builder| builder.connect(url.clone()));
    tokio::try_join!(serving, inspect::run(target, inspection)).map(drop)
}
