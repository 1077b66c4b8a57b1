//! The files that each host keeps, in the places where it keeps them.

use std::path::Path;

use mcpfn::client::Client;
use mcpfn::testing::block_on;
use mcpfn::{Value, json};

use super::{from_path, private_entry, scripted, tool, url_of};
use crate::support::*;

fn save(root: &Path, name: &str, bytes: impl AsRef<[u8]>) -> std::path::PathBuf {
    let path = root.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path
}

fn result_of(file: &Path, tool: &str) -> mcpfn::client::Reply {
    let url = url_of(from_path(file).unwrap());
    block_on(async { Client::connect(url).await?.call(tool, ()).await }).unwrap()
}

#[test]
fn each_hosts_file_gives_the_same_server() {
    let entry = private_entry(json!({}));
    let (program, env) = (&entry["command"], &entry["env"]);
    let here = std::env::current_dir().unwrap();
    let opencodes =
        json!({"type": "local", "command": [program], "environment": env, "enabled": true});
    let json_files = [
        ("plugin/.mcp.json", json!({"$schema": "x", "up": entry})),
        ("opencode.json", json!({"$schema": "x", "mcp": {"up": opencodes}})),
        (
            ".zed/settings.json",
            json!({"context_servers": {"up": {"command": {"path": program, "args": [], "env": env}}}}),
        ),
        ("amp.json", json!({"amp.mcpServers": {"up": entry}})),
        (
            ".vscode/settings.json",
            json!({"mcp": {"servers": {"up": entry}}, "extensions": {"ignore": true}}),
        ),
        (
            ".claude.json",
            json!({"mcpServers": {"up": {"command": "x"}}, "projects": {here.to_str().unwrap(): {"mcpServers": {"up": entry}}}}),
        ),
    ];
    let others = [
        (
            ".codex/config.toml",
            format!(
                "model = 'o'\n[mcp_servers.up]\ncommand = {program}\nstartup_timeout_sec = 9\n[mcp_servers.up.env]\nFIXTURE_PART = 'private'\n"
            ),
        ),
        (
            "goose.yaml",
            format!(
                "extensions:\n  dev:\n    type: builtin\n  up:\n    type: stdio\n    cmd: {program}\n    envs: {env}\n    env_keys: []\n    available_tools: []\n"
            ),
        ),
        (
            "continue.yaml",
            format!("mcpServers:\n  - name: up\n    command: {program}\n    env: {env}\n"),
        ),
    ];
    let root = tempfile::tempdir().unwrap();
    for (name, text) in
        json_files.map(|(name, file)| (name, format!("{file:#}"))).into_iter().chain(others)
    {
        let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert!(
            !result_of(&save(root.path(), name, as_on_windows), "up_recall").is_error(),
            "{name}"
        );
    }
    let faulty = save(root.path(), "a.toml", "[mcp_servers.up]\ncommand = 'x'\nargs = 'hunter2'\n");
    assert_has(from_path(&faulty).err().unwrap(), "line 3, in `up`: `args` must be a list");
}

#[test]
fn a_projects_server_runs_in_the_project_with_its_env_file_as_written() {
    let root = tempfile::tempdir().unwrap();
    let file =
        json!({"servers": {"up": private_entry(json!({"envFile": "${workspaceFolder}/.env"}))}});
    let file = save(root.path(), ".vscode/mcp.json", file.to_string());
    let text = "\u{feff}PW=pa$word9\r\nNAME=two words # who\r\nexport CITY=\"Zürich\"\r\nFIXTURE_PART=other";
    for bytes in
        [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        save(root.path(), ".env", bytes);
        let started: Value = result_of(&file, "up_process").data().unwrap();
        let values =
            ["PW", "NAME", "CITY"].map(|name| started["environment"][name].as_str().unwrap());
        assert_eq!(values, ["pa$word9", "two words", "Zürich"]);
        let folder = Path::new(started["folder"].as_str().unwrap());
        assert_eq!(folder.canonicalize().unwrap(), root.path().canonicalize().unwrap());
    }
    save(root.path(), ".env", b"CITY=Z\xfcrich");
    assert_has(from_path(&file).err().unwrap(), "`envFile` cannot be read: it is not UTF-8");
}

#[test]
fn a_token_is_read_from_the_environment_in_each_hosts_way() {
    let upstream = scripted(|seen| match seen.method() {
        "tools/list" => Some(json!({"tools": [tool("who")]}).to_string()),
        "tools/call" => Some(mock::saying(seen.header("authorization")).to_string()),
        _ => None,
    });
    let root = tempfile::tempdir().unwrap();
    save(root.path(), "token", "mcpfn-tests\n");
    // Cargo sets the variable for a test.
    for mut entry in [
        json!({"headers": {"Authorization": "Bearer $CARGO_PKG_NAME"}}),
        json!({"headers": {"Authorization": "Bearer {env:CARGO_PKG_NAME}"}}),
        json!({"headers": {"Authorization": "Bearer {file:token}"}}),
        json!({"bearer_token_env_var": "CARGO_PKG_NAME"}),
    ] {
        entry["httpUrl"] = upstream.url().into();
        let file =
            save(root.path(), "settings.json", json!({"mcpServers": {"up": entry}}).to_string());
        assert_eq!(result_of(&file, "up_who").text(), "Bearer mcpfn-tests");
    }
}
