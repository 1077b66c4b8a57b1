//! `config HOST`: what adds this server to a host. It edits no file.

use clap::ArgMatches;
use mcpfn_core::{Error, Result, Server};
use serde_json::json;

use super::args::{Args, HOSTS};
use super::terminal::print;
use crate::{address, bail};

pub fn run(server: &Server, matches: &ArgMatches, args: &Args) -> Result<()> {
    let host = matches.get_one::<String>("target").map_or("", String::as_str);
    // The strictest hosts allow no more than this in a name.
    let name = server
        .name()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
        .trim_matches('-')
        .to_lowercase();
    let name = if name.is_empty() { "server" } else { &name };
    let url = url(args);
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    // The program's own flags come before the command, and the host must pass them too.
    let all: Vec<_> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let flags = &all[..all.iter().rposition(|word| word == "config").unwrap_or_default()];
    let command = || {
        shlex::try_join(std::iter::once(&program).chain(flags).map(String::as_str))
            .map_err(Error::from)
    };
    let entry = match &url {
        Some(url) => json!({"type": "http", "url": url}),
        None => json!({"type": "stdio", "command": program, "args": flags}),
    };
    let (snippet, place) = match (host, &url) {
        ("claude-desktop", Some(url)) => {
            (url.clone(), "Add it as a custom connector, under Settings > Connectors.")
        }
        ("claude-desktop", None) => (
            format!("{:#}", json!({"mcpServers": {name: {"command": program, "args": flags}}})),
            "Merge this into claude_desktop_config.json, in ~/Library/Application Support/Claude on macOS or %APPDATA%\\Claude on Windows, and restart Claude.",
        ),
        ("claude-code", _) => (
            match &url {
                Some(url) => {
                    format!("claude mcp add --transport http {name} {}", shlex::try_quote(url)?)
                }
                None => format!("claude mcp add --transport stdio {name} -- {}", command()?),
            },
            "Run this in your project's folder. Add `--scope user` after `add` for every project.",
        ),
        ("cursor", _) => (
            format!(
                "{:#}",
                json!({"mcpServers": {name: url.as_ref().map_or(entry, |url| json!({"url": url}))}})
            ),
            "Merge this into .cursor/mcp.json in your project, or ~/.cursor/mcp.json for every project.",
        ),
        ("vscode", _) => (
            format!("{:#}", json!({"servers": {name: entry}})),
            "Merge this into .vscode/mcp.json in your workspace.",
        ),
        ("codex", _) => (
            match &url {
                Some(url) => format!("codex mcp add {name} --url {}", shlex::try_quote(url)?),
                None => format!("codex mcp add {name} -- {}", command()?),
            },
            "Run this. It writes to ~/.codex/config.toml.",
        ),
        _ => bail!("the host is one of {}", HOSTS.join(", ")),
    };
    print(snippet + "\n")?;
    eprintln!("{place}");
    if url.is_none() && !flags.is_empty() {
        eprintln!(
            "The host starts the server in a folder of its own choosing, so make any path absolute."
        );
    }
    Ok(())
}

fn url(args: &Args) -> Option<String> {
    let has_path = |url: &str| url.trim_end_matches('/').matches('/').count() > 2;
    let public = args.public_url.as_ref().map(|url| {
        if has_path(url) { url.clone() } else { format!("{}/mcp", url.trim_end_matches('/')) }
    });
    public.or_else(|| {
        let address = address::with_host(args.http.as_ref()?);
        // A server can listen on every interface, but a client must name one.
        let address = address.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]");
        Some(format!("http://{address}/mcp"))
    })
}
