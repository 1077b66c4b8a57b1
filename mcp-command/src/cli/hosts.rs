//! How each host is told about a server.

use mcpfn_core::Result;
use serde_json::{Value, json};

use super::args::HOSTS;

pub(super) struct Setup {
    /// A command to run, or JSON to merge into a file.
    pub snippet: String,
    /// What to do with the snippet.
    pub place: &'static str,
    /// Where variables go for stdio, or a token for HTTP.
    pub extras: &'static str,
}

const CLAUDE_DESKTOP: &str = "Merge this into claude_desktop_config.json, in ~/Library/Application Support/Claude on macOS or %APPDATA%\\Claude on Windows, and restart Claude.";
const CLAUDE_CODE: &str =
    "Run this in your project's folder. Add `--scope user` after `add` for every project.";
const CURSOR: &str =
    "Merge this into .cursor/mcp.json in your project, or ~/.cursor/mcp.json for every project.";
const VSCODE: &str = "Merge this into .vscode/mcp.json in your workspace.";
const CODEX: &str = "Run this. It writes to ~/.codex/config.toml.";
const GEMINI: &str = "Merge this into .gemini/settings.json in your project, or ~/.gemini/settings.json for every project.";
const OPENCODE: &str = "Merge this into opencode.json in your project, or ~/.config/opencode/opencode.json for every project.";

pub(super) fn over_stdio(host: &str, name: &str, program: &str, flags: &[String]) -> Result<Setup> {
    const ENV: &str =
        r#"For environment variables, add `"env": {"NAME": "value"}` beside "command"."#;
    const ENV_FLAG: &str = "For environment variables, add `--env NAME=value` before the `--`.";
    let words: Vec<_> = std::iter::once(program).chain(flags.iter().map(String::as_str)).collect();
    let command = shlex::try_join(words.iter().copied())?;
    let entry = json!({"command": program, "args": flags});
    let typed_entry = json!({"type": "stdio", "command": program, "args": flags});
    Ok(match host {
        "claude-desktop" => {
            Setup { snippet: file("mcpServers", name, entry), place: CLAUDE_DESKTOP, extras: ENV }
        }
        "claude-code" => Setup {
            snippet: format!("claude mcp add --transport stdio {name} -- {command}"),
            place: CLAUDE_CODE,
            extras: ENV_FLAG,
        },
        "cursor" => {
            Setup { snippet: file("mcpServers", name, typed_entry), place: CURSOR, extras: ENV }
        }
        "vscode" => {
            Setup { snippet: file("servers", name, typed_entry), place: VSCODE, extras: ENV }
        }
        "codex" => Setup {
            snippet: format!("codex mcp add {name} -- {command}"),
            place: CODEX,
            extras: ENV_FLAG,
        },
        "gemini" => Setup { snippet: file("mcpServers", name, entry), place: GEMINI, extras: ENV },
        "opencode" => Setup {
            snippet: file("mcp", name, json!({"type": "local", "command": words})),
            place: OPENCODE,
            extras: r#"For environment variables, add `"environment": {"NAME": "value"}` beside "command"."#,
        },
        _ => bail!("the host is one of {}", HOSTS.join(", ")),
    })
}

pub(super) fn over_http(host: &str, name: &str, url: &str) -> Result<Setup> {
    let quoted = shlex::try_quote(url)?;
    let typed_entry = json!({"type": "http", "url": url});
    Ok(match host {
        "claude-desktop" => Setup {
            snippet: url.to_owned(),
            place: "Add it as a custom connector, under Settings > Connectors.",
            extras: "A connector gets its token by signing in with OAuth.",
        },
        "claude-code" => Setup {
            snippet: format!("claude mcp add --transport http {name} {quoted}"),
            place: CLAUDE_CODE,
            extras: r#"For a token, set MCP_TOKEN and add `--header "Authorization: Bearer $MCP_TOKEN"` at the end."#,
        },
        "cursor" => Setup {
            snippet: file("mcpServers", name, json!({"url": url})),
            place: CURSOR,
            extras: r#"For a token, set MCP_TOKEN and add `"headers": {"Authorization": "Bearer ${env:MCP_TOKEN}"}` beside "url"."#,
        },
        "vscode" => Setup {
            snippet: file("servers", name, typed_entry),
            place: VSCODE,
            extras: r#"For a token, add `"headers": {"Authorization": "Bearer ${input:token}"}` beside "url", and `"inputs": [{"type": "promptString", "id": "token", "description": "Token", "password": true}]` beside "servers"."#,
        },
        "codex" => Setup {
            snippet: format!("codex mcp add {name} --url {quoted}"),
            place: CODEX,
            extras: "For a token, set MCP_TOKEN and add `--bearer-token-env-var MCP_TOKEN` at the end.",
        },
        "gemini" => Setup {
            snippet: file("mcpServers", name, typed_entry),
            place: GEMINI,
            extras: r#"For a token, set MCP_TOKEN and add `"headers": {"Authorization": "Bearer ${MCP_TOKEN}"}` beside "url"."#,
        },
        "opencode" => Setup {
            snippet: file("mcp", name, json!({"type": "remote", "url": url})),
            place: OPENCODE,
            extras: r#"For a token, set MCP_TOKEN and add `"headers": {"Authorization": "Bearer {env:MCP_TOKEN}"}` beside "url"."#,
        },
        _ => bail!("the host is one of {}", HOSTS.join(", ")),
    })
}

fn file(section: &str, name: &str, entry: Value) -> String {
    format!("{:#}", json!({section: {name: entry}}))
}
