//! The command line that every server gets.

mod about;
mod args;
mod ask;
mod bundle;
mod config;
mod hosts;
#[cfg(feature = "inspect")]
pub mod inspect;
mod invoke;
mod lint;
mod list;
mod progress;
mod public_url;
mod server_json;
pub mod terminal;
mod values;

use std::path::PathBuf;

use about::About;
pub use args::Args;
use clap::{ArgMatches, Args as _, Command, FromArgMatches};
use mcpfn_core::{Caller, Error, Result, Server};
#[cfg(feature = "http")]
use mcpfn_http::{Auth, Options};
use mcpfn_stdio::Pipes;
use terminal::{harmless, log_to_stderr, print};

use crate::bail;
use crate::builder::Builder;
use crate::contract::manifest;
use crate::launch::{self, Launch};
#[cfg(feature = "http")]
use crate::listen::Listen;

/// Reads the process's arguments. On a mistake, `--help` or `--version`, it prints and exits.
pub fn parse(builder: &Builder) -> Args {
    // Hosts start a server with no arguments, and are waiting for it.
    if std::env::args_os().len() <= 1 {
        return Args::default();
    }
    let info = |key: &str| builder.plan.settings.info[key].as_str().unwrap_or_default().to_owned();
    let command = Command::new(info("name"))
        .version(info("version"))
        .about("An MCP server. With no arguments, it serves stdio.");
    let matches = Args::augment_args(command).get_matches();
    Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// What to launch for `args`. A command that only describes the server is run here and now.
pub fn interpret(mut builder: Builder, args: Args) -> Result<Option<Launch>> {
    log_to_stderr();
    let Some((name, matches)) = args.command.clone() else {
        return serve(builder, args).map(Some);
    };
    match name.as_str() {
        "config" => {
            let variables = builder.variables.clone();
            return config::run(&builder.build()?, &variables, &matches, &args).map(|()| None);
        }
        "registry" if args.http.is_some() => {
            bail!("`registry` takes the server's address as `--public-url`; leave out `--http`")
        }
        "registry" => {
            let about = About::of(builder, &name)?;
            return server_json::run(&about, &matches, args.public_url.as_deref()).map(|()| None);
        }
        _ => {}
    }
    if args.http.is_some() || args.public_url.is_some() {
        bail!(
            "`{name}` works on this program alone, and reaches no running server; leave out `--http` and `--public-url`"
        );
    }
    if name == "bundle" {
        return bundle::run(&About::of(builder, &name)?, &matches).map(|()| None);
    }
    if name == "inspect" {
        #[cfg(feature = "inspect")]
        return inspect::this_program(matches).map(Some);
        #[cfg(not(feature = "inspect"))]
        bail!(
            "`inspect` needs mcpfn's `inspect` feature. Turn that on, or run `mcpfn inspect` on this program"
        );
    }
    if !["call", "read", "prompt"].contains(&name.as_str()) {
        let server = builder.build()?;
        if server.sources().is_empty() {
            describe(&server, &name, &matches)?;
            return Ok(None);
        }
        // Only the upstreams are started, and none of the server's own hooks.
        return Ok(Some(Launch::alone(async move {
            let outcome =
                load_sources(&server).await.and_then(|()| describe(&server, &name, &matches));
            for source in server.sources() {
                source.close().await;
            }
            outcome
        })));
    }
    // No later call could ask for another page.
    builder.plan.settings.give_whole_results();
    // As when it serves, what a tool prints goes to stderr, and stays out of the result.
    let pipes = Pipes::take()?;
    Ok(Some(Launch::new(builder, async move |server| {
        // What is asked for may not need an upstream that is down, and the log has named that.
        let _ = load_sources(&server).await;
        invoke::run(&server, &name, &matches, pipes).await?;
        Ok(None)
    })))
}

async fn load_sources(server: &Server) -> Result<()> {
    for source in server.sources() {
        source.load(Some(&Caller::local())).await?;
    }
    Ok(())
}

fn serve(builder: Builder, args: Args) -> Result<Launch> {
    match args.http {
        #[cfg(feature = "http")]
        Some(address) => {
            let flags = args.allowed_hosts.iter().fold(Options::new(), Options::allow_host);
            let flags = args.public_url.iter().fold(flags, Options::public_url);
            let flags = if args.is_open { flags.auth(Auth::none()) } else { flags };
            Ok(launch::http(builder, Listen { address, flags }))
        }
        #[cfg(not(feature = "http"))]
        Some(_) => bail!("`--http` needs mcpfn's `http` feature"),
        None if args.public_url.is_some() => bail!("`--public-url` goes with `--http`"),
        None if !args.allowed_hosts.is_empty() => bail!("`--allow-host` goes with `--http`"),
        None if args.is_open => bail!("`--no-auth` goes with `--http`"),
        None => launch::stdio(builder),
    }
}

/// The commands that run none of the server's own code.
fn describe(server: &Server, name: &str, matches: &ArgMatches) -> Result<()> {
    match name {
        "list" => print(list::render(server, matches.get_flag("json"))),
        "lint" => lint::run(server),
        _ => {
            let Some(path) = matches.get_one::<PathBuf>("check") else {
                return print(manifest::manifest(server));
            };
            let changes = manifest::check(server, path).map_err(Error::msg)?;
            print(harmless(&changes.to_string()))?;
            if !changes.breaking.is_empty() {
                bail!("this build breaks clients of {}", path.display());
            }
            Ok(())
        }
    }
}
