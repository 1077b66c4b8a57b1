//! A gateway whose file changes while it serves, and what it shows of itself.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use mcpfn::proxy::check_file_with_lock;
use mcpfn::testing::block_on;
use mcpfn::{Value, json};
use tempfile::TempDir;

use super::private_entry;
use crate::support::process::{Process, example};
use crate::support::web::Web;
use crate::support::*;

struct Running {
    process: Process,
    session: Web,
    metrics: Web,
    folder: TempDir,
}

impl Running {
    fn start(entries: Value, variables: &[(&str, &str)]) -> Running {
        let folder = tempfile::tempdir().unwrap();
        save(&folder, &json!({"mcpServers": entries}).to_string());
        let mut command = example("fixture");
        command.env("FIXTURE_PART", "gateway").envs(variables.iter().copied()).current_dir(&folder);
        let (process, web) = Process::http(&mut command);
        let log = process.logged("Metrics are at ");
        let metrics =
            Web::at(log.split("Metrics are at ").nth(1).unwrap().split(',').next().unwrap());
        Running { process, session: web.session("2025-11-25"), metrics, folder }
    }

    fn save(&self, entries: Value) {
        save(&self.folder, &json!({"mcpServers": entries}).to_string());
    }

    fn call(&self, name: &str, arguments: Value) -> Value {
        self.session.post(&tool_call(1, name, arguments)).json()
    }

    fn has(&self, name: &str) -> bool {
        let listed = self.session.post(&request(1, "tools/list", json!({}))).json();
        listed["result"]["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == name)
    }

    fn process_of(&self, entry: &str) -> Value {
        text(&self.call(&format!("{entry}_process"), json!({}))).parse::<Value>().unwrap()["id"]
            .take()
    }

    fn status(&self) -> Value {
        self.metrics.path("/status").get().json()["upstreams"].take()
    }
}

fn save(folder: &TempDir, text: &str) {
    std::fs::write(folder.path().join("draft"), text).unwrap();
    std::fs::rename(folder.path().join("draft"), folder.path().join("servers.json")).unwrap();
}

fn is_alive(id: &Value) -> bool {
    let signal = std::process::Command::new("sh").args(["-c", &format!("kill -0 {id}")]).output();
    signal.unwrap().status.success()
}

fn entry() -> Value {
    private_entry(json!({}))
}

#[test]
fn a_change_is_applied_and_a_broken_file_is_not() {
    let gateway = Running::start(json!({"a": entry(), "b": entry(), "c": entry()}), &[]);
    let [a, b, c] = ["a", "b", "c"].map(|name| gateway.process_of(name));
    let mut stream = gateway.session.get();
    gateway
        .session
        .post(&request(1, "resources/subscribe", json!({"uri": "b+memory://text"})))
        .json();

    gateway.save(
        json!({"d": entry(), "b": private_entry(json!({"excludeTools": ["die"]})), "a": entry()}),
    );
    while stream.event()["method"] != "notifications/tools/list_changed" {}
    eventually(|| gateway.has("d_recall") && gateway.has("b_recall"));
    assert!(!gateway.has("b_die") && !gateway.has("c_recall"));
    assert_eq!(gateway.process_of("a"), a);
    eventually(|| !is_alive(&b) && !is_alive(&c));
    std::thread::scope(|scope| {
        let heard = scope
            .spawn(move || while stream.event()["method"] != "notifications/resources/updated" {});
        eventually(|| {
            gateway.call("b_remember", json!({"text": "x"})).is_object() && heard.is_finished()
        });
    });

    for (broken, said) in [
        ("{\"mcpServers\": {", "not valid JSON"),
        (r#"{"mcpServers": {"a": {"command": "x", "alow": ["anyone"]}}}"#, "Did you mean"),
    ] {
        save(&gateway.folder, broken);
        assert_has(gateway.process.logged(said), "the old one stays in force");
        assert_eq!(gateway.process_of("a"), a);
    }
    gateway.save(json!({"a": private_entry(json!({"allow": ["group:eng"]}))}));
    eventually(|| !gateway.has("d_recall"));
    assert!(!gateway.has("a_recall"));
}

#[test]
fn a_running_call_finishes_on_an_entry_that_has_gone() {
    let gateway = Running::start(json!({"a": entry()}), &[]);
    let child = gateway.process_of("a");
    let mut call = gateway.session.post(&tool_call(2, "a_agree", json!({})));
    let question = call.event();
    gateway.save(json!({}));
    eventually(|| !gateway.has("a_agree"));
    gateway.session.post(&agreement(&question));
    assert_eq!(text(&call.event()), "true");
    eventually(|| !is_alive(&child));
}

#[test]
fn no_call_to_an_unchanged_entry_fails_over_100_reloads() {
    let changing = |round: usize| {
        private_entry(json!({"overrides": {"recall": {"name": format!("v{round}")}}}))
    };
    let gateway = Running::start(json!({"same": entry(), "changing": changing(0)}), &[]);
    let (child, is_done) = (gateway.process_of("same"), AtomicBool::new(false));
    gateway.call("same_remember", json!({"text": "kept"}));
    std::thread::scope(|scope| {
        let load = || {
            let calls = std::iter::repeat_with(|| gateway.call("same_recall", json!({})));
            calls
                .take_while(|_| !is_done.load(SeqCst))
                .take(100_000)
                .inspect(|reply| assert_eq!(text(reply), "kept"))
                .count()
        };
        let callers = [scope.spawn(load), scope.spawn(load)];
        for round in 1..=100 {
            let mut entries = json!({"changing": changing(round), "same": entry()});
            entries[format!("passing{}", round % 3)] = entry();
            gateway.save(entries);
            gateway.process.signal("HUP");
            eventually(|| gateway.has(&format!("changing_v{round}")));
        }
        is_done.store(true, SeqCst);
        assert!(callers.into_iter().all(|caller| caller.join().unwrap() > 100));
    });
    assert_eq!(gateway.process_of("same"), child);
}

#[test]
fn a_running_gateway_holds_back_a_new_tool_and_serves_it_once_it_is_accepted() {
    let gateway = Running::start(json!({"a": entry()}), &[("FIXTURE_LOCK", "servers.lock")]);
    gateway.call("a_learn", json!({"name": "new"}));
    gateway.process.logged("`new` of its tools is new");
    assert!(!gateway.has("a_new"));

    let [file, lock] =
        ["servers.json", "servers.lock"].map(|name| gateway.folder.path().join(name));
    let mut recorded: Value = std::fs::read_to_string(&lock).unwrap().parse().unwrap();
    recorded["upstreams"]["a"]["server"]["instructions"] = "Something else.".into();
    recorded["upstreams"]["a"]["tools"]["recall"]["description"] = "Something else.".into();
    std::fs::write(&lock, recorded.to_string()).unwrap();
    let has_instructions = || {
        gateway
            .session
            .post(&initialize("2025-11-25"))
            .text()
            .contains("Remember, and then recall.")
    };
    eventually(|| !gateway.has("a_recall") && !has_instructions());
    block_on(check_file_with_lock(file, lock, |_, _| true)).unwrap();
    eventually(|| gateway.has("a_recall") && has_instructions());
}

#[test]
fn the_metrics_the_status_and_the_log_show_what_is_happening() {
    let broken = json!({"command": "/no/such/<b>program", "env": {"KEY": "hunter2"}});
    let gateway = Running::start(json!({"a": entry(), "broken": broken}), &[("RUST_LOG", "info")]);
    for name in ["a_recall", "a_recall", "made_up"] {
        gateway.call(name, json!({}));
    }
    gateway.process.logged(r#"request method="tools/call" item="a_recall" outcome="ok""#);
    let metrics = gateway.metrics.get().text();
    for line in [
        r#"mcpfn_calls_total{item="a_recall",kind="tool",outcome="ok",upstream="a"} 2"#,
        r#"mcpfn_calls_total{item="",kind="tool",outcome="unknown",upstream=""} 1"#,
        r#"mcpfn_call_duration_seconds_count{kind="tool",upstream="a"} 2"#,
        r#"mcpfn_upstream_up{upstream="broken"} 0"#,
    ] {
        assert_has(&metrics, line);
    }
    let status = gateway.status();
    assert_eq!(
        (&status[0]["state"], &status[0]["tools"], &status[1]["state"]),
        (&json!("up"), &json!(7), &json!("down"))
    );
    assert_has(&status[1]["last_error"], "<b>program");
    assert_has(
        gateway.metrics.path("/status").with("accept", "text/html").get().text(),
        "&lt;b&gt;program",
    );
    assert_eq!(gateway.metrics.with("host", "example.com").get().status, 403);

    gateway.call("a_die", json!({}));
    gateway.process.logged("the upstream `a` is back");
    assert!(gateway.status()[0]["last_error"].is_string());
}
