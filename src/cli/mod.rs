//! The command line that every server gets.

mod args;
mod ask;
mod config;
mod invoke;
mod list;
mod progress;

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

pub use args::Args;
use clap::{ArgMatches, Args as _, Command, FromArgMatches};
use mcpfn_stdio::Pipes;
use tokio::runtime;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::contract::manifest;
use crate::run::exit_code;
use crate::{Builder, Error, Kind, Result, Server, bail, testing};

pub fn run(builder: Builder) -> ExitCode {
    // Hosts start a server with no arguments, and are waiting for it.
    if std::env::args_os().len() <= 1 {
        return builder.run_with(Args::default());
    }
    let info = |key: &str| builder.plan.settings.info[key].as_str().unwrap_or_default().to_owned();
    let command = Command::new(info("name"))
        .version(info("version"))
        .about("An MCP server. With no arguments, it serves stdio.");
    let args = Args::from_arg_matches(&Args::augment_args(command).get_matches());
    builder.run_with(args.unwrap_or_else(|error| error.exit()))
}

impl Builder {
    /// Like [`run`](Builder::run), for a program that parses its own command line.
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub fn run_with(self, args: Args) -> ExitCode {
        log_to_stderr();
        exit_code(match (args.command.clone(), args.http.clone()) {
            (Some((name, _)), http)
                if name != "config" && (http.is_some() || args.public_url.is_some()) =>
            {
                Err(Error::msg(format!(
                    "`{name}` works on this program alone, and reaches no running server; leave out `--http` and `--public-url`"
                )))
            }
            (Some((name, matches)), _) if ["call", "read", "prompt"].contains(&name.as_str()) => {
                // As when it serves, what a tool prints goes to stderr, and stays out of the result.
                Pipes::take().map_err(Error::from).and_then(|pipes| {
                    self.run_on(runtime::Builder::new_current_thread(), move |server| {
                        Box::pin(async move { invoke::run(&server, &name, &matches, pipes).await })
                    })
                })
            }
            (Some((name, matches)), _) => self
                .build()
                .map_err(Error::from)
                .and_then(|server| inspect(&server, &name, &matches, &args)),
            #[cfg(feature = "http")]
            (None, Some(address)) => self.run_on(on_every_core(), |server| {
                Box::pin(async move { crate::run::listen(server, &address, args.public_url).await })
            }),
            #[cfg(not(feature = "http"))]
            (None, Some(_)) => Err(Error::msg("`--http` needs mcpfn's `http` feature")),
            (None, None) if args.public_url.is_some() => {
                Err(Error::msg("`--public-url` goes with `--http`"))
            }
            (None, None) => self.run_stdio(),
        })
    }
}

#[cfg(feature = "http")]
fn on_every_core() -> runtime::Builder {
    match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    }
}

/// The commands that run none of the server's own code.
fn inspect(server: &Server, name: &str, matches: &ArgMatches, args: &Args) -> Result<()> {
    match name {
        "list" => print(list::render(server, matches.get_flag("json"))),
        "config" => config::run(server, matches, args),
        "lint" => lint(server),
        _ => {
            let Some(path) = matches.get_one::<PathBuf>("check") else {
                return print(manifest::manifest(server));
            };
            let changes = manifest::check(server, path).map_err(Error::msg)?;
            print(changes.to_string())?;
            if !changes.breaking.is_empty() {
                bail!("this build breaks clients of {}", path.display());
            }
            Ok(())
        }
    }
}

fn lint(server: &Server) -> Result<()> {
    /// The usual rule of thumb for English and JSON.
    const BYTES_PER_TOKEN: usize = 4;
    let tools = server.items().into_iter().filter(|item| item.kind() == Kind::Tool);
    // Hosts give the model these three, and keep the rest to themselves.
    let mut costs: Vec<_> = tools
        .map(|tool| {
            let bytes = tool.name().len()
                + tool.description().map_or(0, str::len)
                + tool.input_schema().to_string().len();
            (bytes.div_ceil(BYTES_PER_TOKEN), tool.name().to_owned())
        })
        .collect();
    costs.sort_by_key(|(tokens, _)| std::cmp::Reverse(*tokens));
    costs.push((costs.iter().map(|(tokens, _)| tokens).sum(), "(all tools)".to_owned()));
    let table: String =
        costs.iter().map(|(tokens, name)| format!("{tokens:>7}  {name}\n")).collect();
    let lints = testing::lint(server);
    let warnings: String = lints.iter().map(|lint| format!("warning: {lint}\n")).collect();
    print(format!(
        "Tokens of context, roughly:\n{table}\n{}",
        if lints.is_empty() { "No warnings.\n" } else { &warnings }
    ))?;
    if !lints.is_empty() {
        bail!("the warnings above need a look");
    }
    Ok(())
}

fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    print_to(std::io::stdout(), bytes)
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print_to(mut stdout: impl Write, bytes: impl AsRef<[u8]>) -> Result<()> {
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Text from a tool or its data, with nothing that a terminal would obey.
fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

fn log_to_stderr() {
    let wanted = std::env::var("RUST_LOG").ok().filter(|filter| !filter.trim().is_empty());
    let parsed = wanted.and_then(|filter| {
        filter
            .trim()
            .parse()
            .map_err(|error| eprintln!("warning: RUST_LOG is ignored: {error}"))
            .ok()
    });
    let filter = parsed.unwrap_or_else(|| Targets::new().with_default(LevelFilter::WARN));
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(has_colour(&std::io::stderr()));
    // This fails, as it should, if the program has set a subscriber of its own.
    let _ = tracing_subscriber::registry().with(filter).with(layer).try_init();
}
