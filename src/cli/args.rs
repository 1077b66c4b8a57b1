//! The flags and commands. They are spelled out, to spare users the build of clap's derive.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, value_parser};

/// The hosts that `config` knows.
pub const HOSTS: [&str; 7] =
    ["claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini", "opencode"];

/// The flags and commands of [`run`](crate::Builder::run), to flatten into a program's own clap
/// parser and pass to [`run_with`](crate::Builder::run_with).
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
    pub(super) http: Option<String>,
    pub(super) public_url: Option<String>,
    pub(super) allowed_hosts: Vec<String>,
    pub(super) is_open: bool,
    pub(super) command: Option<(String, ArgMatches)>,
}

/// Each starts with the arguments `first`.
fn commands(first: &[Arg]) -> [Command; 10] {
    let command = |name: &'static str| Command::new(name).args(first);
    let json =
        Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print the raw result");
    let output = Arg::new("output")
        .short('o')
        .long("output")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf));
    let results = [
        json.clone(),
        output.clone().help("Write the binary content, or else the text, to a file"),
    ];
    let target = |name| Arg::new("target").value_name(name).required(true);
    let arguments = Arg::new("arguments")
        .value_name("KEY=VALUE")
        .num_args(0..)
        .help("Arguments; or one JSON object; or - to read one from stdin");
    let check =
        Arg::new("check").long("check").value_name("FILE").value_parser(value_parser!(PathBuf));
    let no_open = Arg::new("no-open").long("no-open").action(ArgAction::SetTrue);
    let port = Arg::new("port").long("port").value_name("PORT").value_parser(value_parser!(u16));
    let name = Arg::new("name").long("name").value_name("NAME").required(true);
    [
        command("list").about("List the tools, resources and prompts").arg(json),
        command("call")
            .about("Call a tool")
            .args([target("NAME"), arguments.clone()])
            .args(&results),
        command("read").about("Read a resource").arg(target("URI")).args(&results),
        command("prompt").about("Get a prompt").args([target("NAME"), arguments]).args(&results),
        command("manifest")
            .about("Print the whole contract as JSON")
            .arg(check.help("Fail if a change since FILE breaks clients")),
        command("lint").about("Look for what hosts trip on, and estimate each tool's tokens"),
        command("config")
            .about("Show how to add this server to a host")
            .arg(target("HOST").value_parser(HOSTS)),
        command("inspect")
            .about("Try the server in a browser")
            .arg(no_open.help("Only print the page's URL"))
            .arg(port.help("The port of the page, on loopback")),
        command("registry")
            .about("Print a server.json for the MCP registry")
            .arg(name.help("The server's name there, such as io.github.USER/weather")),
        command("bundle")
            .about("Pack this program as an MCPB bundle, for one-click install")
            .arg(output.required(true).help("The file to write, such as weather.mcpb")),
    ]
}

/// The program's own flags come before a command, and whatever starts it later must pass them too.
pub fn words_before(command: &str) -> Vec<String> {
    let mut words: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    words.truncate(words.iter().rposition(|word| word == command).unwrap_or_default());
    words
}

/// For the `mcpfn` program.
#[doc(hidden)]
impl Args {
    /// The commands that make sense for any server, each with `first` before its own arguments.
    pub fn commands_after(first: &[Arg]) -> Vec<Command> {
        let is_for_any =
            |command: &Command| !["config", "registry", "bundle"].contains(&command.get_name());
        commands(first).into_iter().filter(is_for_any).collect()
    }

    pub fn of_command(name: &str, matches: &ArgMatches) -> Args {
        Args { command: Some((name.to_owned(), matches.clone())), ..Args::default() }
    }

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
        let ours = matches
            .subcommand()
            .filter(|(name, _)| commands(&[]).iter().any(|command| command.get_name() == *name));
        Ok(Args {
            http: matches.get_one("http").cloned(),
            public_url: matches.get_one("public-url").cloned(),
            allowed_hosts: matches.get_many("allow-host").into_iter().flatten().cloned().collect(),
            is_open: matches.get_flag("no-auth"),
            command: ours.map(|(name, matches)| (name.to_owned(), matches.clone())),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Args::from_arg_matches(matches).map(|args| *self = args)
    }
}
