//! `mcpfn pack`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use mcpfn::{Context, Result};
use mcpfn_pack::{Details, npm_packages, wheels};

use crate::serve::flag;

pub(crate) fn command() -> Command {
    let path = |arg: Arg| arg.value_parser(value_parser!(PathBuf));
    Command::new("pack").about("Make packages of a built server, for npx or uvx").args([
        Arg::new("registry").value_name("REGISTRY").required(true).value_parser(["npm", "pypi"]),
        path(Arg::new("programs").value_name("BINARY").required(true).num_args(1..))
            .help("The server, built once for each platform"),
        path(flag("out", "DIR")).required(true).help("The folder to write to"),
        flag("name", "NAME").help("The package's name, if not the program's"),
        flag("mcp-name", "NAME")
            .help("Its name in the MCP registry, which then accepts the package as yours"),
        path(flag("readme", "FILE")).help("The Markdown to show on the package's page"),
    ])
}

pub(crate) fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let text = |name| matches.get_one::<String>(name).map(|text| text.trim());
    let path = |name| matches.get_one::<PathBuf>(name);
    let readme = path("readme")
        .map(|path| fs::read_to_string(path).context(format!("cannot read {}", path.display())));
    let programs = matches.get_many::<PathBuf>("programs").into_iter().flatten();
    let details = Details::read(programs, text("name"), text("mcp-name"), readme.transpose()?)?;
    let files =
        if text("registry") == Some("npm") { npm_packages(&details)? } else { wheels(&details)? };
    let out = path("out").context("`pack` needs `--out`")?;
    for (name, bytes) in files {
        let path = out.join(name);
        fs::create_dir_all(path.parent().unwrap_or(out))
            .and_then(|()| fs::write(&path, bytes))
            .context(format!("cannot write {}", path.display()))?;
        println!("{}", path.display());
    }
    Ok(ExitCode::SUCCESS)
}
