//! `mcpfn openapi`.

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use mcpfn::openapi::{OpenApi, Operation};
use mcpfn::{Context, Result, bail};

use crate::serve::{self, flag};

pub(crate) fn command() -> Command {
    let repeated = |name, value| flag(name, value).action(ArgAction::Append);
    let switch = |name| Arg::new(name).long(name).action(ArgAction::SetTrue);
    Command::new("openapi")
        .about("Serve a REST API's operations as tools")
        .args([
            Arg::new("document")
                .value_name("FILE|URL")
                .required(true)
                .help("Swagger 2.0 or OpenAPI 3, as JSON or YAML"),
            flag("base-url", "URL").help("Where the API is, in place of the document's servers"),
            repeated("server-variable", "NAME=VALUE").help("Fill in the document's server"),
            repeated("header", "NAME: VALUE")
                .short('H')
                .help("Send a header with each request [env: MCPFN_HEADER_NAME]"),
            repeated("credential", "NAME=SECRET").help(
                "The secret for a security scheme or a parameter [env: MCPFN_CREDENTIAL_NAME]",
            ),
            repeated("tag", "TAG").help("Serve only operations with one of these tags"),
            repeated("path", "PATH").help("Serve only operations at or under one of these paths"),
            repeated("method", "METHOD").help("Serve only operations with one of these methods"),
            repeated("rename", "TOOL=NAME").help("Give a tool another name"),
            repeated("describe", "TOOL=TEXT").help("Give a tool another description"),
            switch("portable-names")
                .help("Rename the arguments that some model APIs refuse [default]"),
            switch("original-names")
                .overrides_with("portable-names")
                .help("Leave arguments' names as they are"),
            switch("send-provider-token")
                .requires("login")
                .help("Call the API with each user's own token at the login's provider"),
            switch("output-schemas").help("Publish the schemas of replies"),
            switch("fetch-references")
                .help("Download the remote files that the document refers to"),
            flag("timeout", "SECONDS")
                .value_parser(value_parser!(u32).range(1..))
                .help("How long a call may take [default: 60]"),
            flag("max-reply-size", "BYTES")
                .value_parser(value_parser!(usize))
                .help("The most that is read of a reply [default: 16777216]"),
        ])
        .args(serve::flags())
}

pub(crate) fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let mut api = load(matches)?.env_prefix("MCPFN");
    if let Some(url) = matches.get_one::<String>("base-url") {
        api = api.base_url(url);
    }
    for (name, value) in pairs(matches, "server-variable", '=')? {
        api = api.server_variable(name, value);
    }
    for (name, value) in pairs(matches, "header", ':')? {
        api = api.header(name, value);
    }
    for (name, secret) in pairs(matches, "credential", '=')? {
        api = api.credential(name, secret);
    }
    if matches.get_flag("original-names") {
        api = api.original_names();
    }
    if matches.get_flag("send-provider-token") {
        api = api.send_provider_token();
    }
    if matches.get_flag("output-schemas") {
        api = api.output_schemas();
    }
    if let Some(&seconds) = matches.get_one::<u32>("timeout") {
        api = api.timeout(Duration::from_secs(seconds.into()));
    }
    if let Some(&bytes) = matches.get_one("max-reply-size") {
        api = api.max_reply_size(bytes);
    }
    let api = reworded(filtered(api, matches)?, matches)?;
    serve::run(serve::builder().openapi(api), matches)
}

fn load(matches: &ArgMatches) -> Result<OpenApi> {
    let document = matches.get_one::<String>("document").map_or("", String::as_str);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let is_url = document.starts_with("http://") || document.starts_with("https://");
        let api =
            if is_url { OpenApi::fetch(document).await? } else { OpenApi::from_file(document)? };
        Ok(if matches.get_flag("fetch-references") { api.fetch_references().await } else { api })
    })
}

fn filtered(mut api: OpenApi, matches: &ArgMatches) -> Result<OpenApi> {
    type Test = fn(&Operation, &str) -> bool;
    let tests: [(&str, Test); 3] = [
        ("tag", |operation, tag| operation.tags().iter().any(|own| own.eq_ignore_ascii_case(tag))),
        ("method", |operation, method| operation.method().eq_ignore_ascii_case(method)),
        ("path", |operation, path| {
            let rest = operation.path().strip_prefix(path.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
        }),
    ];
    for (flag, test) in tests {
        let Some(wanted) = matches.get_many::<String>(flag) else { continue };
        let wanted: Vec<_> = wanted.cloned().collect();
        let all = api.operations();
        if let Some(idle) =
            wanted.iter().find(|one| !all.iter().any(|operation| test(operation, one)))
        {
            bail!("`--{flag} {idle}` matches no operation");
        }
        api = api.filter(move |operation| wanted.iter().any(|one| test(operation, one)));
    }
    Ok(api)
}

fn reworded(api: OpenApi, matches: &ArgMatches) -> Result<OpenApi> {
    let names: HashMap<_, _> = pairs(matches, "rename", '=')?.into_iter().collect();
    let descriptions: HashMap<_, _> = pairs(matches, "describe", '=')?.into_iter().collect();
    let known: HashSet<_> = api.operations().iter().map(|one| one.name().to_owned()).collect();
    let described = descriptions.keys().filter(|name| !names.values().any(|new| new == *name));
    if let Some(unknown) = names.keys().chain(described).filter(|name| !known.contains(*name)).min()
    {
        bail!("no operation's tool is named `{unknown}`; `mcpfn list` shows the names");
    }
    let name_of = move |operation: &Operation| {
        names.get(operation.name()).map_or(operation.name(), String::as_str).to_owned()
    };
    Ok(api.rename(name_of.clone()).customize(move |operation, tool| {
        match descriptions.get(operation.name()).or(descriptions.get(&name_of(operation))) {
            Some(description) => tool.description(description),
            None => tool,
        }
    }))
}

/// The error leaves out the value, which may be a secret.
fn pairs(matches: &ArgMatches, flag: &str, separator: char) -> Result<Vec<(String, String)>> {
    let split = |pair: &String| {
        let parts = pair.split_once(separator);
        let (name, value) =
            parts.context(format!("`--{flag}` needs a name, `{separator}` and a value"))?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    matches.get_many::<String>(flag).into_iter().flatten().map(split).collect()
}
