//! The `memory` example, end to end. `.ci/interop` compares it with the official server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mcpfn::{Value, json};

use crate::support::process::{Process, example};
use crate::support::*;

fn start(file: &Path) -> Process {
    Process::start(example("memory").env("MEMORY_FILE_PATH", file))
}

fn create(id: u64, name: &str) -> Value {
    let entity = json!({"name": name, "entityType": "person", "observations": ["Likes tea"]});
    tool_call(id, "create_entities", json!({"entities": [entity]}))
}

fn entities(server: &mut Process) -> Vec<Value> {
    let reply = server.ask(tool_call(1, "read_graph", json!({})));
    reply["result"]["structuredContent"]["entities"].as_array().unwrap().clone()
}

#[test]
fn the_graph_outlasts_a_killed_process() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("memory.jsonl");
    let mut first = start(&file);
    first.ask(create(1, "Ada"));
    drop(first);
    // What a crash in the middle of a write leaves behind.
    fs::write(folder.path().join("memory.jsonl.tmp"), r#"{"type":"ent"#).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();

    let mut second = start(&file);
    assert_eq!(entities(&mut second)[0]["name"], "Ada");
    let reply = second.ask(tool_call(1, "delete_entities", json!({"entityNames": ["Ada"]})));
    assert_eq!(text(&reply), "Entities deleted successfully");
    assert_eq!(reply["result"]["structuredContent"]["success"], true);
    assert_eq!(fs::read_to_string(&file).unwrap(), "");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn two_processes_lose_none_of_their_concurrent_writes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("memory.jsonl");
    let mut servers = [start(&file), start(&file)];
    for id in 0..20 {
        for (number, server) in servers.iter_mut().enumerate() {
            server.send(create(id, &format!("{number}-{id}")));
        }
    }
    for server in &mut servers {
        for _ in 0..20 {
            assert_eq!(server.receive()["result"]["isError"], false);
        }
    }
    assert_eq!(entities(&mut servers[0]).len(), 40);
}

#[test]
fn a_damaged_line_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("memory.jsonl");
    let mut server = start(&file);
    let good = br#"{"type":"relation","from":"a","to":"b","relationType":"knows"}"#;
    for (bad, why) in [
        (&br#"{"type":"ent"#[..], "EOF while parsing a string at column 12"),
        (br#"{"type":"entity","name":"a"}"#, "missing field `entityType`"),
        (br#"{"type":"note"}"#, "unknown variant `note`"),
        (b"{\"type\":\"\xff\"}", "invalid unicode"),
    ] {
        let damaged = [good, &b""[..], bad].join(&b'\n');
        fs::write(&file, &damaged).unwrap();
        let reply = server.ask(create(1, "Ada"));
        assert_eq!(reply["result"]["isError"], true);
        assert_has(text(&reply), &format!("Line 3 of {} is damaged: {why}", file.display()));
        assert_eq!(fs::read(&file).unwrap(), damaged);
    }
}

#[test]
fn a_subscriber_hears_of_a_change() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("memory.jsonl");
    let (_process, web) = Process::http(example("memory").env("MEMORY_FILE_PATH", file));
    let filter = json!({"resourceSubscriptions": ["memory://knowledge-graph"]});
    let mut stream =
        web.post_stateless(request(1, "subscriptions/listen", json!({"notifications": filter})));
    assert_eq!(stream.event()["params"]["notifications"], filter);
    web.post_stateless(create(2, "Ada")).json();
    assert_eq!(stream.event()["params"]["uri"], "memory://knowledge-graph");
}
