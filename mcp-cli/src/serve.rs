//! What `mcpfn proxy` and `mcpfn openapi` share: the flags for serving, and who may call.

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, FromArgMatches, value_parser};
use mcpfn::http::{Auth, Options};
use mcpfn::{Args, Builder, Result};

pub(crate) fn flag(name: &'static str, value: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value)
}

pub(crate) fn flags() -> Vec<Arg> {
    let own = [
        Arg::new("search")
            .long("search")
            .action(ArgAction::SetTrue)
            .help("List tools for finding and calling the others, in place of them all"),
        flag("pin", "TOOL")
            .action(ArgAction::Append)
            .requires("search")
            .help("Keep a tool in the list"),
        flag("page-results", "BYTES")
            .value_parser(value_parser!(usize))
            .help("Give a larger result in pages"),
        flag("token", "TOKEN")
            .env("MCPFN_TOKEN")
            .hide_env_values(true)
            .help("Ask HTTP clients for this bearer token"),
        flag("issuer", "URL")
            .requires("http")
            .help("Ask HTTP clients for a JWT from this OAuth issuer"),
        flag("audience", "NAME")
            .action(ArgAction::Append)
            .requires("issuer")
            .help("What the issuer puts in `aud`, if not the endpoint's URL"),
    ];
    Args::serving_flags().into_iter().chain(own).collect()
}

pub(crate) fn builder() -> Builder {
    Builder::new("mcpfn", env!("CARGO_PKG_VERSION"))
}

pub(crate) fn run(mut builder: Builder, matches: &ArgMatches) -> Result<ExitCode> {
    if matches.get_flag("search") {
        builder = builder.pin_tools(matches.get_many::<String>("pin").into_iter().flatten());
    }
    if let Some(&bytes) = matches.get_one("page-results") {
        builder = builder.page_results(bytes);
    }
    let text = |name| matches.get_one::<String>(name);
    // The token may be left over in the environment.
    if text("issuer").is_some() && text("token").is_some() {
        eprintln!(
            "Beside the issuer's tokens, that of `--token` or MCPFN_TOKEN is accepted, with every scope."
        );
    }
    let oauth = text("issuer").map(Auth::oauth);
    let oauth = oauth
        .map(|auth| auth.audiences(matches.get_many::<String>("audience").into_iter().flatten()));
    let prefix = if oauth.is_some() { "own#" } else { "" };
    let token = text("token").map(|token| Auth::token(token).subject_prefix(prefix));
    let auth = oauth.into_iter().chain(token).reduce(Auth::or);
    if let Some(auth) = auth {
        builder = builder.http(Options::new().auth(auth));
    }
    Ok(builder.run_with(Args::from_arg_matches(matches)?))
}
