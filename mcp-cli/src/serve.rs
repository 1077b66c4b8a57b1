//! What `mcpfn proxy` and `mcpfn openapi` share: the flags for serving, and who may call.

use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, FromArgMatches, value_parser};
use mcpfn::http::{Auth, Options, Provider};
use mcpfn::{Args, AuditFile, Builder, Context, Result};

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
        flag("audit", "FILE").help("Add a line of JSON to this file for each call"),
        Arg::new("audit-arguments")
            .long("audit-arguments")
            .action(ArgAction::SetTrue)
            .requires("audit")
            .help("Put each call's arguments in its line"),
        flag("metrics", "ADDR")
            .help("Serve /metrics and /status at PORT (on loopback) or HOST:PORT"),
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
        flag("login", "github|google|ISSUER_URL")
            .requires("http")
            .requires("client-id")
            .conflicts_with("issuer")
            .help("Have people log in at this provider. Put the secret in MCPFN_CLIENT_SECRET"),
        flag("client-id", "ID")
            .requires("login")
            .help("The id of your application at that provider"),
        flag("provider-scope", "SCOPE")
            .action(ArgAction::Append)
            .requires("login")
            .help("Ask the provider for this scope too"),
        flag("allow", "RULE")
            .action(ArgAction::Append)
            .num_args(1..)
            .help("Who may enter: user:X, group:X, domain:X or anyone"),
        flag("grant", "RULE=SCOPE")
            .action(ArgAction::Append)
            .help("Give a scope to those whom a rule is about"),
    ];
    Args::serving_flags().into_iter().chain(own).collect()
}

pub(crate) fn builder() -> Builder {
    // The macro records this package in the program, for `mcpfn pack`.
    mcpfn::server!().name("mcpfn")
}

pub(crate) fn run(mut builder: Builder, matches: &ArgMatches) -> Result<ExitCode> {
    if matches.get_flag("search") {
        builder = builder.pin_tools(matches.get_many::<String>("pin").into_iter().flatten());
    }
    if let Some(&bytes) = matches.get_one("page-results") {
        builder = builder.page_results(bytes);
    }
    let text = |name| matches.get_one::<String>(name);
    if let Some(file) = text("audit").map(AuditFile::open).transpose()? {
        let audit = if matches.get_flag("audit-arguments") {
            Builder::audit_with_arguments
        } else {
            Builder::audit
        };
        builder = audit(builder, file);
    }
    builder = text("metrics").into_iter().fold(builder, Builder::metrics);
    // The token may be left over in the environment.
    if text("issuer").or(text("login")).is_some() && text("token").is_some() {
        eprintln!(
            "Beside the issuer's tokens, that of `--token` or MCPFN_TOKEN is accepted, with every scope."
        );
    }
    let oauth = text("issuer").map(Auth::oauth);
    let oauth = oauth
        .map(|auth| auth.audiences(matches.get_many::<String>("audience").into_iter().flatten()));
    let oauth = with_rules(oauth.or(login(matches)?), matches)?;
    let prefix = if oauth.is_some() { "own#" } else { "" };
    let token = text("token").map(|token| Auth::token(token).subject_prefix(prefix));
    let auth = oauth.into_iter().chain(token).reduce(Auth::or);
    if let Some(auth) = auth {
        builder = builder.http(Options::new().auth(auth));
    }
    Ok(builder.run_with(Args::from_arg_matches(matches)?))
}

fn all<'a>(matches: &'a ArgMatches, name: &str) -> impl Iterator<Item = &'a String> + use<'a> {
    matches.get_many::<String>(name).into_iter().flatten()
}

fn login(matches: &ArgMatches) -> Result<Option<Auth>> {
    let Some((name, id)) = all(matches, "login").zip(all(matches, "client-id")).next() else {
        return Ok(None);
    };
    let secret = std::env::var("MCPFN_CLIENT_SECRET")
        .ok()
        .context("`--login` needs the application's secret in MCPFN_CLIENT_SECRET")?;
    let provider = match name.to_lowercase().trim_end_matches('/') {
        "github" | "https://github.com" => Provider::github(id, secret),
        "google" => Provider::google(id, secret),
        _ => Provider::oidc(name, id, secret),
    };
    Ok(Some(Auth::login(provider.scopes(all(matches, "provider-scope")))))
}

fn with_rules(auth: Option<Auth>, matches: &ArgMatches) -> Result<Option<Auth>> {
    if !matches.contains_id("allow") && !matches.contains_id("grant") {
        return Ok(auth);
    }
    let mut auth = auth.context("`--allow` and `--grant` need `--login` or `--issuer`")?;
    for grant in all(matches, "grant") {
        let (rule, scope) = grant.rsplit_once('=').context("write `--grant RULE=SCOPE`")?;
        auth = auth.grant(rule, [scope.trim()]);
    }
    Ok(Some(if matches.contains_id("allow") { auth.allow(all(matches, "allow")) } else { auth }))
}
