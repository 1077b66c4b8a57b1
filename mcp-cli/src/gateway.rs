//! `mcpfn proxy`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use mcpfn::Result;

use crate::serve;

pub(crate) fn command() -> Command {
    let file =
        Arg::new("file").value_name("FILE").required(true).value_parser(value_parser!(PathBuf));
    Command::new("proxy")
        .about("Serve all the servers of a host's configuration as one")
        .arg(file.help("JSON with `mcpServers`, or VS Code's `servers`"))
        .args(serve::flags())
}

pub(crate) fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let mut builder = serve::builder().dynamic();
    if let Some(file) = matches.get_one::<PathBuf>("file") {
        for (prefix, upstream) in mcpfn::proxy::from_file(file)? {
            builder = builder.proxy(prefix, upstream);
        }
    }
    serve::run(builder, matches)
}
