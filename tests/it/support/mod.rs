//! What the tests share: the fixture server, messages, clients and child processes.

mod examples;
#[cfg(feature = "oauth")]
pub mod issuer;
#[cfg(feature = "client")]
pub mod mock;
pub mod process;
mod raw;
#[cfg(all(unix, feature = "redis"))]
pub mod redis;
#[cfg(feature = "http")]
pub mod web;

use std::future::{Ready, ready};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpfn::testing::{Client, Reply, block_on};
use mcpfn::{Builder, Item, Server, Value, json, server};

#[cfg_attr(windows, allow(unused_imports))]
pub use raw::{Raw, each_raw_revision};

/// How long a test waits for what should happen at once, before it calls that a hang.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// The same server as the `fixture` program.
pub fn fixture() -> Builder {
    server!(crate::notes, crate::unruly)
        // The saved tokens and manifests are of a server with this name.
        .name("mcpfn")
        .state(crate::notes::Notes::default())
        .state(crate::unruly::Tally::default())
}

pub fn call(server: &Server, name: &str, arguments: Value) -> Reply {
    block_on(async { Client::connect(server).await.call(name, arguments).await.unwrap() })
}

/// The text that a host's model would read. Unlike [`call`], it does not come as the developer.
pub fn model_reads(server: &Server, name: &str, arguments: Value) -> String {
    text(&exchange(server, &[tool_call(1, name, arguments).to_string()])[0]).to_owned()
}

/// Sends lines as they are, then closes the input, and returns every line that came back.
pub fn exchange(server: &Server, lines: &[impl AsRef<str>]) -> Vec<Value> {
    let input: String = lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect();
    let mut output = Vec::new();
    block_on(mcpfn::stdio::serve_on(server.clone(), input.as_bytes(), &mut output)).unwrap();
    String::from_utf8(output).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

/// Calls a tool with arguments that are spelled just so.
pub fn call_raw(server: &Server, name: &str, arguments: &str) -> Value {
    let line = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{name}","arguments":{arguments}}}}}"#
    );
    exchange(server, &[line]).remove(0)["result"].take()
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub fn tool_call(id: impl Into<Value>, name: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({"name": name, "arguments": arguments}))
}

pub fn cancellation(id: impl Into<Value>) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id.into()}})
}

pub fn initialize(revision: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    request(
        0,
        "initialize",
        json!({"protocolVersion": revision, "capabilities": {"elicitation": {}}, "clientInfo": client}),
    )
}

/// The response of a user who agrees to the server's `question`.
pub fn agreement(question: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {}}})
}

pub fn all_capabilities() -> Value {
    json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}})
}

/// `request` as revision 2026-07-28 sends it.
pub fn stateless(mut request: Value) -> Value {
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = all_capabilities();
    request
}

/// The text of a response to `tools/call`.
#[track_caller]
pub fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text in {response}"))
}

pub fn definition(server: &Server, name: &str) -> Value {
    server.items().iter().find(|item| item.name() == name).unwrap().definition()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "it never came to hold");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// What has happened, in order. Its clones share one list.
#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<Vec<String>>>);

impl Journal {
    pub fn note(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    /// The entries since the last time, joined by commas.
    pub fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }

    /// A start or stop hook that makes an entry.
    pub fn hook(&self, entry: &str) -> impl FnOnce(Server) -> Ready<mcpfn::Result<()>> + use<> {
        let journal = self.clone();
        let entry = entry.to_owned();
        move |_| {
            journal.note(entry);
            ready(Ok(()))
        }
    }
}

/// The names of a list's items, joined by spaces.
pub fn names_in(definitions: &[Value]) -> String {
    let names = definitions.iter().map(|definition| definition["name"].as_str().unwrap());
    names.collect::<Vec<_>>().join(" ")
}

/// A tool that replies with its own name.
pub fn named_tool(name: &str) -> Item {
    let reply = name.to_owned();
    Item::tool(name, move |_, ()| ready(Ok(reply.clone())))
}
