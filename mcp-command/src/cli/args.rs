//! The flags and commands. They are spelled out, to spare users the build of clap's derive.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, value_parser};
use mcpfn_core::Result;
use mcpfn_wire::revision::supported_dates;

use super::action::{Action, Shipping};

/// The hosts that `config` knows.
pub const HOSTS: [&str; 7] =
    ["claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini", "opencode"];

/// The flags and commands of `Builder::run`, to flatten into a program's own clap
/// parser and pass to `Builder::run_with`.
///
/// With clap's derive, make it a field that has `#[command(flatten)]`. With clap's builder:
///
/// ```no_run
/// use clap::{Arg, Args as _, Command, FromArgMatches};
/// use mcpfn::prelude::*;
///
/// struct Folder(String);
///
/// fn main() -> Result<ExitCode> {
///     let command = Command::new("files").arg(Arg::new("root").long("root").default_value("."));
///     let matches = mcpfn::Args::augment_args(command).get_matches();
///     let root = matches.get_one::<String>("root").unwrap().clone();
///     let args = mcpfn::Args::from_arg_matches(&matches)?;
///     Ok(server!().state(Folder(root)).run_with(args))
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Args {
    serving: Serving,
    action: Option<Action>,
}

/// The flags that say where the server is reached.
#[derive(Clone, Debug, Default)]
pub struct Serving {
    pub http: Option<String>,
    pub public_url: Option<String>,
    pub allowed_hosts: Vec<String>,
    pub is_open: bool,
}

/// Reads the process's arguments. On a mistake, `--help` or `--version`, it prints and exits.
pub fn parse(name: &str, version: &str) -> Args {
    // Hosts start a server with no arguments, and are waiting for it.
    if std::env::args_os().len() <= 1 {
        return Args::default();
    }
    let command = Command::new(name.to_owned())
        .version(version.to_owned())
        .about("An MCP server. With no arguments, it serves stdio.");
    let matches = <Args as clap::Args>::augment_args(command).get_matches();
    Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// Its parts, unless a flag does not go with its command. With no action, the server serves.
pub fn checked(Args { serving, action }: Args) -> Result<(Serving, Option<Action>)> {
    let Serving { http, public_url, allowed_hosts, is_open } = &serving;
    match &action {
        None if http.is_some() => {}
        None if public_url.is_some() => bail!("`--public-url` goes with `--http`"),
        None if !allowed_hosts.is_empty() => bail!("`--allow-host` goes with `--http`"),
        None if *is_open => bail!("`--no-auth` goes with `--http`"),
        Some(Action::Ship(Shipping::Registry { .. })) if http.is_some() => {
            bail!("`registry` takes the server's address as `--public-url`; leave out `--http`")
        }
        Some(Action::Ship(Shipping::Config { is_dev: true, .. }))
            if http.is_some() || public_url.is_some() =>
        {
            bail!("for HTTP, run `mcpfn dev --http PORT` yourself, and leave out `--dev` here")
        }
        Some(Action::Ship(Shipping::Config { .. } | Shipping::Registry { .. })) => {}
        _ if http.is_some() || public_url.is_some() => bail!(
            "this command works on this program alone, and reaches no running server; leave out `--http` and `--public-url`"
        ),
        _ => {}
    }
    Ok((serving, action))
}

/// Each starts with the arguments `first`.
pub fn commands(first: &[Arg]) -> [Command; 12] {
    let command = |name: &'static str| Command::new(name).args(first);
    let json =
        Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print the raw result");
    let output = Arg::new("output")
        .short('o')
        .long("output")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf));
    let roots = Arg::new("roots")
        .long("roots")
        .value_name("DIR")
        .action(ArgAction::Append)
        .value_parser(value_parser!(PathBuf))
        .help("A folder to name if the server asks where to work; may be repeated");
    let mut invoking = vec![
        json.clone(),
        output.clone().help("Write the binary content, or else the text, to a file"),
        roots,
        Arg::new("revision")
            .long("revision")
            .value_name("DATE")
            .value_parser(supported_dates())
            .help("Speak this revision of the protocol"),
    ];
    // Another server decides for itself who is calling.
    invoking.extend(caller_flags().into_iter().filter(|_| first.is_empty()));
    let target = |name| Arg::new("target").value_name(name).required(true);
    let arguments = Arg::new("arguments")
        .value_name("KEY=VALUE")
        .num_args(0..)
        .help("Arguments, also as KEY:=JSON or KEY@=FILE; or one JSON object; or - for stdin");
    let check =
        Arg::new("check").long("check").value_name("FILE").value_parser(value_parser!(PathBuf));
    let switch = |name| Arg::new(name).long(name).action(ArgAction::SetTrue);
    let package = |registry| {
        Arg::new(registry)
            .long(registry)
            .value_name("PACKAGE")
            .value_parser(NonEmptyStringValueParser::new())
    };
    let port = Arg::new("port").long("port").value_name("PORT").value_parser(value_parser!(u16));
    let name = Arg::new("name").long("name").value_name("NAME").required(true);
    [
        command("list").about("List the tools, resources, prompts and events").arg(json.clone()),
        command("call")
            .about("Call a tool")
            .args([target("NAME"), arguments.clone()])
            .args(&invoking),
        command("read").about("Read a resource").arg(target("URI")).args(&invoking),
        command("prompt")
            .about("Get a prompt")
            .args([target("NAME"), arguments.clone()])
            .args(&invoking),
        command("events").about("List the events").arg(json),
        command("watch")
            .about("Print a line of JSON for each event, as it happens")
            .args([target("NAME"), arguments])
            .arg(
                Arg::new("cursor")
                    .long("cursor")
                    .value_name("CURSOR")
                    .help("Go on from the cursor of an earlier line"),
            )
            .arg(
                Arg::new("count")
                    .long("count")
                    .value_name("N")
                    .value_parser(value_parser!(u64))
                    .help("End after this many events"),
            )
            .args(caller_flags().into_iter().filter(|_| first.is_empty())),
        command("manifest")
            .about("Print the whole contract as JSON")
            .arg(check.help("Fail if a change since FILE breaks clients")),
        command("lint").about("Look for what hosts trip on, and estimate each tool's tokens"),
        command("config")
            .about("Show how to add this server to a host")
            .arg(target("HOST").value_parser(HOSTS))
            .arg(
                switch("dev").help("Have it start `mcpfn dev`, which builds again after each edit"),
            ),
        command("inspect")
            .about("Try the server in a browser")
            .arg(switch("no-open").help("Only print the page's URL"))
            .arg(port.help("The port of the page, on loopback")),
        command("registry")
            .about("Print a server.json for the MCP registry")
            .arg(name.help("The server's name there, such as io.github.USER/weather"))
            .args([
                switch("cargo").help("List the crate on crates.io"),
                package("npm").help("List this package on npm"),
                package("pypi").help("List this package on PyPI"),
            ]),
        command("bundle")
            .about("Pack this program as an MCPB bundle, for one-click install")
            .arg(output.required(true).help("The file to write, such as weather.mcpb")),
    ]
}

fn caller_flags() -> [Arg; 2] {
    let user = Arg::new("as")
        .long("as")
        .value_name("USER")
        .value_parser(NonEmptyStringValueParser::new())
        .help("Act as this user, who has only the scopes given with --scope");
    let scope = Arg::new("scope")
        .long("scope")
        .value_name("SCOPE")
        .action(ArgAction::Append)
        .value_delimiter(',')
        .requires("as")
        .help("A scope that the user holds; may be repeated");
    [user, scope]
}

/// The program's own flags come before a command, and whatever starts it later must pass them too.
pub fn words_before(command: &str) -> Vec<String> {
    let mut words: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    words.truncate(words.iter().rposition(|word| word == command).unwrap_or_default());
    words
}

impl Args {
    /// The flags alone, such as `--http`, for a program that only serves.
    pub fn serving_flags() -> [Arg; 4] {
        let http = Arg::new("http")
            .long("http")
            .value_name("ADDR")
            .help("Serve HTTP at PORT (on loopback) or HOST:PORT");
        let public_url = Arg::new("public-url")
            .long("public-url")
            .value_name("URL")
            .help("The endpoint's URL as clients see it");
        let allow_host = Arg::new("allow-host")
            .long("allow-host")
            .value_name("NAME")
            .action(ArgAction::Append)
            .value_delimiter(',')
            .help("Allow another name in the Host header, such as a container's; * allows any");
        let no_auth = Arg::new("no-auth")
            .long("no-auth")
            .action(ArgAction::SetTrue)
            .help("Serve beyond loopback, or at a public URL, to anyone who can reach it");
        [http, public_url, allow_host, no_auth]
    }
}

impl clap::Args for Args {
    fn augment_args(command: Command) -> Command {
        command.args(Args::serving_flags().map(|flag| flag.global(true))).subcommands(commands(&[]))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Args::augment_args(command)
    }
}

impl FromArgMatches for Args {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Args, clap::Error> {
        let serving = Serving {
            http: matches.get_one("http").cloned(),
            public_url: matches.get_one("public-url").cloned(),
            allowed_hosts: matches.get_many("allow-host").into_iter().flatten().cloned().collect(),
            is_open: matches.get_flag("no-auth"),
        };
        let action = matches.subcommand().and_then(|(name, matches)| Action::parse(name, matches));
        Ok(Args { serving, action })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Args::from_arg_matches(matches).map(|args| *self = args)
    }
}
