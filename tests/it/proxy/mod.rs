//! `.proxy(..)`, between clients and upstreams of every age.

mod apart;
mod bridging;
mod callers;
mod failures;
mod file;
mod hosts;
mod load;
mod names;
#[cfg(feature = "search")]
mod overrides;
mod passing;
#[cfg(all(unix, feature = "metrics"))]
mod reloading;
mod restrictions;
mod untidy;

use std::path::Path;

use mcpfn::client::Client;
use mcpfn::proxy::{Upstream, from_file};
use mcpfn::testing::block_on;
use mcpfn::{Builder, Result, Revision, Value, json};

use crate::support::mock::{Answer, Mock, Seen};
use crate::support::names_in;
use crate::support::process::example;
use crate::support::web::serve;

fn gateway(prefix: &str, upstream: impl Into<Upstream>) -> Builder {
    Builder::new("gateway", "1").proxy(prefix, upstream)
}

fn spawned_fixture(revision: Revision) -> Upstream {
    // The first use may build it, which would take longer than a gateway waits.
    example("fixture");
    Upstream::new(move |client| client.revision(revision).spawn(example("fixture")))
}

fn url_of(builder: Builder) -> String {
    format!("{}/mcp", serve(builder).origin)
}

/// An entry for the fixture that keeps what it is told, with more fields.
fn private_entry(fields: Value) -> Value {
    let program = example("fixture").get_program().to_str().unwrap().to_owned();
    let mut entry = json!({"command": program, "env": {"FIXTURE_PART": "private"}});
    for (name, value) in fields.as_object().unwrap() {
        match value.as_object().filter(|_| name == "env") {
            Some(more) => entry["env"].as_object_mut().unwrap().extend(more.clone()),
            None => entry[name] = value.clone(),
        }
    }
    entry
}

fn from_path(path: &Path) -> Result<Builder> {
    let upstreams = from_file(path)?.into_iter();
    Ok(upstreams
        .fold(Builder::new("gateway", "1"), |all, (prefix, one)| all.proxy(prefix, one))
        .dynamic())
}

fn from_json(file: Value) -> Result<Builder> {
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, file.to_string()).unwrap();
    from_path(saved.path())
}

fn with_entry(entry: Value) -> Builder {
    from_json(json!({"mcpServers": {"up": entry}})).unwrap()
}

fn tool_names(builder: Builder) -> String {
    let url = url_of(builder);
    names_in(&block_on(async { Client::connect(url).await?.tools().await }).unwrap())
}

/// A server of 2026-07-28 with every capability, for the rest of the run. `result` gives the text of
/// a result, or leaves the request to be answered as a server with no items would.
fn scripted(result: impl Fn(&Seen) -> Option<String> + Send + Sync + 'static) -> Mock {
    scripted_answers(move |seen| {
        let text = format!(
            r#"{{"jsonrpc":"2.0","id":{},"result":{}}}"#,
            seen.message["id"],
            result(seen)?
        );
        Some(crate::support::mock::plain(200, text))
    })
}

fn scripted_answers(answer: impl Fn(&Seen) -> Option<Answer> + Send + Sync + 'static) -> Mock {
    let (started, start) = std::sync::mpsc::channel();
    let answer = move |seen: &Seen, _: &Mock| {
        answer(seen).unwrap_or_else(|| {
            let capabilities = json!({"tools": {}, "resources": {}, "prompts": {}});
            seen.result(json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities}))
        })
    };
    std::thread::spawn(move || {
        block_on(async {
            started.send(Mock::start(answer).await).unwrap();
            std::future::pending::<()>().await;
        })
    });
    start.recv().unwrap()
}

/// One that lists these tools, given as the text of a JSON array.
fn listing(tools: impl ToString) -> String {
    let tools = format!(r#"{{"tools":{}}}"#, tools.to_string());
    scripted(move |seen| match seen.method() {
        "tools/list" => Some(tools.clone()),
        "tools/call" => {
            Some(crate::support::mock::saying(seen.message["params"]["name"].as_str()?).to_string())
        }
        _ => None,
    })
    .url()
}

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// Waits on the runtime, which may be serving something meanwhile.
async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(crate::support::TIMEOUT, waiting).await.expect("it never came to hold");
}
