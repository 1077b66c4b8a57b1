//! Each caller has a process of their own, with only what its entry gives it.

use std::time::Duration;

use mcpfn::client::{Answer, Change, Client};
use mcpfn::testing::block_on;
use mcpfn::{Builder, Revision, Value, json};
use tempfile::NamedTempFile;
use tokio::time::timeout;

use super::{gateway, private_entry, scripted, tool, until, url_of, with_entry};
use crate::support::process::example;
use crate::support::web::serve_to_named_callers;
use crate::support::*;

const REVISIONS: [Revision; 2] = [Revision::V2025_11_25, Revision::LATEST];

fn for_named_callers(builder: Builder) -> String {
    format!("{}/mcp", serve_to_named_callers(builder).origin)
}

async fn connect(url: &str, name: &str, revision: Revision) -> Client {
    let builder = Client::builder().revision(revision).bearer(name);
    builder.on_elicitation(async |_| Ok(Answer::Accept(json!({})))).connect(url).await.unwrap()
}

async fn said(client: &Client, tool: &str) -> String {
    client.call(tool, ()).await.unwrap().text()
}

async fn remember(client: &Client, text: &str) {
    assert!(!client.call("up_remember", json!({"text": text})).await.unwrap().is_error());
}

async fn process(client: &Client) -> Value {
    client.call("up_process", ()).await.unwrap().data().unwrap()
}

#[cfg(target_os = "linux")]
fn is_running(id: impl std::fmt::Display) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/status"))
        .is_ok_and(|status| !status.contains("zombie"))
}

#[test]
fn one_caller_reads_what_another_stored_only_if_the_entry_is_shared() {
    for (fields, seen) in [(json!({}), ""), (json!({"shared": true}), "al's")] {
        let url = for_named_callers(with_entry(private_entry(fields)));
        block_on(async {
            for revision in REVISIONS {
                let (al, bo) =
                    (connect(&url, "al", revision).await, connect(&url, "bo", revision).await);
                remember(&al, "al's").await;
                assert_eq!(said(&bo, "up_recall").await, seen);
                assert_eq!(bo.read("memory://text").await.unwrap().text(), seen);
                assert_eq!(said(&connect(&url, "al", revision).await, "up_recall").await, "al's");
            }
        });
    }
}

#[test]
fn a_list_starts_no_process_and_a_stateless_server_needs_no_connection_for_each() {
    let starts = NamedTempFile::new().unwrap();
    let remote = scripted(|seen| {
        (seen.method() == "tools/list").then(|| json!({"tools": [tool("far")]}).to_string())
    });
    let entry = private_entry(json!({"env": {"FIXTURE_STARTS": starts.path()}}));
    let url = for_named_callers(with_entry(entry).proxy("remote", remote.url()));
    let started = || std::fs::read_to_string(&starts).unwrap().lines().count();
    block_on(async {
        for number in 0..20 {
            let client = connect(&url, &format!("user{number}"), Revision::LATEST).await;
            assert_has(names_in(&client.tools().await.unwrap()), "up_recall");
            assert_eq!(client.resources().await.unwrap().len(), 1);
            client.call("remote_far", ()).await.unwrap();
        }
        assert_eq!((started(), remote.count("server/discover")), (1, 1));
        said(&connect(&url, "al", Revision::LATEST).await, "up_recall").await;
        assert_eq!(started(), 2);
    });
}

#[test]
fn updates_questions_and_new_tools_of_a_callers_own_process_reach_only_them() {
    for revision in REVISIONS {
        let url = for_named_callers(with_entry(private_entry(json!({}))));
        block_on(async {
            let (al, bo) =
                (connect(&url, "al", revision).await, connect(&url, "bo", revision).await);
            let mut als = al.subscribe("memory://text").await.unwrap();
            let mut bos = bo.subscribe("memory://text").await.unwrap();
            let mut bos_slot = bo.subscribe("memory://slot/1").await.unwrap();
            remember(&al, "a").await;
            let heard = timeout(TIMEOUT, als.next()).await.unwrap().unwrap();
            assert_eq!(heard, Change::Resource("memory://text".into()));
            assert_eq!(said(&al, "up_agree").await, "true");

            al.call("up_learn", json!({"name": "trick"})).await.unwrap();
            until(async || al.call("up_trick", ()).await.is_ok()).await;
            assert_has(names_in(&al.tools().await.unwrap()), "up_trick");
            assert!(!names_in(&bo.tools().await.unwrap()).contains("trick"));
            assert_has(bo.call("up_trick", ()).await.unwrap_err(), "Unknown tool");
            for changes in [&mut bos, &mut bos_slot] {
                assert!(timeout(Duration::from_millis(50), changes.next()).await.is_err());
            }
        });
    }
}

#[test]
fn the_next_result_after_a_process_has_died_or_idled_says_that_its_state_is_gone() {
    let starts = NamedTempFile::new().unwrap();
    let builder = with_entry(private_entry(json!({"env": {"FIXTURE_STARTS": starts.path()}})));
    let url = for_named_callers(
        builder.limits(|limits| limits.upstream_idle_timeout = Duration::from_secs(2)),
    );
    block_on(async {
        let al = connect(&url, "al", Revision::LATEST).await;
        let is_told_once = async || {
            let reply = al.call("up_recall", ()).await.unwrap();
            assert_has(reply.text(), "Any state that it kept in memory for you is gone.");
            assert_eq!(reply.to_value()["_meta"]["mcpfn/stateLost"], true);
            assert_eq!(said(&al, "up_recall").await, "");
        };
        remember(&al, "a").await;
        assert!(al.call("up_die", ()).await.unwrap().is_error());
        is_told_once().await;
        #[cfg(target_os = "linux")]
        {
            let id = process(&al).await["id"].take();
            until(async || !is_running(&id)).await;
            is_told_once().await;
        }
    });
}

#[test]
fn the_processes_are_bounded_and_an_ended_sessions_place_is_free() {
    let builder = with_entry(private_entry(json!({"perSession": true})));
    let url = url_of(builder.limits(|limits| limits.max_upstream_connections = 2));
    block_on(async {
        let session = || connect(&url, "anyone", Revision::V2025_11_25);
        let kept = session().await;
        remember(&kept, "mine").await;
        for _ in 0..5 {
            let client = session().await;
            assert_eq!(said(&client, "up_recall").await, "");
            assert_has(
                said(&session().await, "up_recall").await,
                "`Limits::max_upstream_connections`",
            );
            let _id = process(&client).await["id"].take();
            client.close().await;
            #[cfg(target_os = "linux")]
            until(async || !is_running(&_id)).await;
        }
        assert_eq!(said(&kept, "up_recall").await, "mine");
    });
}

#[test]
fn clients_that_cannot_be_told_apart_are_refused_what_must_be_their_own() {
    for (fields, why) in [
        (json!({"perSession": true}), "this client has no session"),
        (json!({"env": {"FILE": "${caller}"}}), "authenticates nobody"),
    ] {
        let url = url_of(with_entry(private_entry(fields)));
        block_on(async {
            assert_has(said(&Client::connect(url).await.unwrap(), "up_recall").await, why)
        });
    }
}

#[test]
fn each_caller_gets_a_file_a_folder_and_a_header_of_their_own() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("${caller}");
    let entry = private_entry(json!({"cwd": folder, "env": {"FILE": "${caller}.json"}}));
    let remote = scripted(|seen| match seen.method() {
        "tools/list" => Some(json!({"tools": [tool("who")]}).to_string()),
        "tools/call" => Some(mock::saying(seen.header("x-user")).to_string()),
        _ => None,
    });
    let remote = json!({"url": remote.url(), "headers": {"X-User": "${caller}"}});
    let url = for_named_callers(
        super::from_json(json!({"servers": {"up": entry, "far": remote}})).unwrap(),
    );
    block_on(async {
        let mut names = Vec::new();
        for subject in ["al", "AL", "../al", "--al", "gateway_lists"] {
            let client = connect(&url, subject, Revision::LATEST).await;
            let (started, name) = (process(&client).await, said(&client, "far_who").await);
            assert_eq!(started["environment"]["FILE"], format!("{name}.json"));
            assert!(std::path::Path::new(started["folder"].as_str().unwrap()).ends_with(&name));
            assert!(root.path().join(&name).is_dir() && !name.contains(['.', '/', '-']), "{name}");
            assert!(!names.contains(&name) && name != "gateway_lists");
            names.push(name);
        }
        assert_eq!(names[0], "al");
    });
}

#[test]
fn a_child_gets_its_entrys_variables_and_the_basics() {
    // Cargo sets these for a test.
    let inherited = |builder: Builder| {
        let url = url_of(builder);
        let started = block_on(async { process(&Client::connect(url).await.unwrap()).await });
        let names = ["PATH", "CARGO_PKG_NAME", "CARGO_PKG_VERSION", "OWN"].into_iter();
        Vec::from_iter(names.filter(|name| started["environment"][name].is_string())).join(" ")
    };
    for (fields, expected) in [
        (json!({"env": {"OWN": "${CARGO_PKG_NAME}"}}), "PATH OWN"),
        (json!({"inheritEnv": ["CARGO_PKG_NAME"], "env": {"PATH": null}}), "CARGO_PKG_NAME"),
        (json!({"inheritEnv": true, "env": {"CARGO_PKG_NAME": null}}), "PATH CARGO_PKG_VERSION"),
    ] {
        assert_eq!(inherited(with_entry(private_entry(fields))), expected);
    }
    let in_rust = mcpfn::proxy::Upstream::new(|client| client.spawn(example("fixture")));
    let in_rust = in_rust.env("FIXTURE_PART", "private");
    assert_eq!(inherited(gateway("up", in_rust.clone())), "PATH");
    assert_eq!(
        inherited(gateway("up", in_rust.inherit_env(["CARGO_PKG_NAME"]))),
        "PATH CARGO_PKG_NAME"
    );
}

#[test]
fn the_names_of_an_entrys_resources_and_its_instructions_need_its_scopes() {
    let server = with_entry(private_entry(json!({"scopes": ["notes"]}))).build().unwrap();
    block_on(async {
        for (scopes, count) in [(vec!["notes"], 2), (vec![], 0)] {
            let caller = mcpfn::Caller::new("al").with_scopes(scopes);
            let (to_server, input) = tokio::io::duplex(1 << 16);
            let (output, from_server) = tokio::io::duplex(1 << 16);
            tokio::spawn(mcpfn::stdio::serve_as(
                server.clone(),
                mcpfn::stdio::Peer::new(caller),
                input,
                output,
            ));
            let builder = Client::builder().revision(Revision::V2025_11_25);
            let client = builder.connect_on(from_server, to_server).await.unwrap();
            let listed =
                client.resources().await.unwrap().len() + client.templates().await.unwrap().len();
            assert_eq!(listed, count);
            let expected =
                "## up\n\nHere its tools' names start with `up_`.\n\nRemember, and then recall.";
            assert_eq!(client.instructions(), (count > 0).then_some(expected));
        }
    });
}

#[test]
fn subscriptions_are_counted_released_and_refused_when_full() {
    for revision in REVISIONS {
        let builder =
            with_entry(private_entry(json!({}))).limits(|limits| limits.max_subscriptions = 2);
        let url = url_of(builder);
        block_on(async {
            let (al, bo) =
                (connect(&url, "al", revision).await, connect(&url, "bo", revision).await);
            let _first = al.subscribe("memory://slot/1").await.unwrap();
            let second = al.subscribe("memory://slot/2").await.unwrap();
            let _same = bo.subscribe("memory://slot/1").await.unwrap();
            let refusal = bo.subscribe("memory://text").await.err().unwrap();
            assert_has(refusal, "subscribed to already (`Limits::max_subscriptions`)");
            drop(second);
            let mut changes = None;
            until(async || {
                changes = bo.subscribe("memory://text").await.ok();
                changes.is_some()
            })
            .await;
            remember(&al, "a").await;
            timeout(TIMEOUT, changes.unwrap().next()).await.unwrap().unwrap();
        });
    }
}
