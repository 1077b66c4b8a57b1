//! Redis as people run it: with logins, TLS, Sentinel and Cluster.

use std::process::Command;
use std::time::Duration;

use mcpfn::http::Options;
use mcpfn::testing::block_on;
use mcpfn::{Value, json};

use super::fleet::*;
use crate::support::process::{Process, example};
use crate::support::redis::{Redis, free_port};
use crate::support::web::{Web, serve};
use crate::support::*;
use mcpfn::store::check_contract;

/// The very line that docs/deployment.md gives.
fn documented_permissions() -> Vec<&'static str> {
    let line = include_str!("../../../docs/deployment.md")
        .lines()
        .find(|line| line.starts_with("ACL SETUSER"));
    line.unwrap().split(' ').collect()
}

fn replica_at(url: &str) -> (Process, Web) {
    ready(&mut sharing(example("fixture"), url))
}

/// A session, a question, an HTTP+SSE reply and a task each cross from one to the other.
fn check_cooperation(a: &Web, b: &Web) {
    let on_a = a.session("2025-11-25");
    let mut call = on_a.post(&tool_call(2, "delete", json!({"id": 1})));
    on_a.via(b).post(&agreement(&call.event()));
    assert_eq!(text(&call.event()), "Deleted.");

    let (mut stream, posts) = a.sse("/sse");
    posts.via(b).post(&initialize("2024-11-05"));
    assert_eq!(stream.event()["id"], 0);
    posts.via(b).post(&tool_call(1, "echo", json!({"text": "ab", "times": 100_000})));
    assert_eq!(text(&stream.event()).len(), 200_000);

    let task = begin(a, json!({"millis": 1}));
    eventually(|| view(b, &task)["status"] == "completed");
}

fn check_deployment(url: &str) {
    block_on(check_contract(&mcpfn_redis::Redis::new(url).unwrap()));
    let [(_first, a), (_second, b)] = [replica_at(url), replica_at(url)];
    check_cooperation(&a, &b);
}

#[test]
#[ignore = "needs valkey-server on PATH"]
fn valkey() {
    check_deployment(&Redis::start_as("valkey-server", "").url());
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_cluster_of_three() {
    let nodes = [(); 3].map(|()| {
        Redis::start_as(
            "redis-server",
            &format!("cluster-enabled yes\ncluster-port {}", free_port()),
        )
    });
    let hosts = nodes.each_ref().map(|node| format!("127.0.0.1:{}", node.port));
    let created = Command::new("redis-cli")
        .args(["--cluster", "create"])
        .args(&hosts)
        .arg("--cluster-yes")
        .output();
    assert!(created.unwrap().status.success());
    eventually(|| {
        nodes.iter().all(|node| node.command(&["cluster", "info"]).contains("cluster_state:ok"))
    });
    check_deployment(&format!("redis+cluster://{}", hosts.join(",")));
    assert!(
        nodes.iter().all(|node| node.command(&["info", "commandstats"]).contains("cmdstat_hset"))
    );
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_sentinel_failover() {
    let mut master = Redis::start_as("redis-server", "repl-diskless-sync-delay 0");
    let standby = Redis::start_as("redis-server", &format!("replicaof 127.0.0.1 {}", master.port));
    eventually(|| standby.command(&["info", "replication"]).contains("master_link_status:up"));
    let watching = format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 3000",
        master.port
    );
    let sentinel = Redis::start_as("redis-sentinel", &watching);
    eventually(|| {
        sentinel.command(&["sentinel", "replicas", "main"]).contains("master-link-status\nok")
    });
    // The first sentinel is not there.
    let url =
        format!("redis+sentinel://127.0.0.1:{},127.0.0.1:{}/main", free_port(), sentinel.port);
    let [(_first, a), (_second, b)] = [replica_at(&url), replica_at(&url)];
    let task = begin(&a, json!({"millis": 1}));
    eventually(|| view(&b, &task)["status"] == "completed");
    eventually(|| {
        standby
            .command(&[
                "hexists",
                &format!("mcpfn:1:736861726564:task:{}", task["taskId"].as_str().unwrap()),
                "ending",
            ])
            .trim()
            == "1"
    });

    master.process = None;
    standby.await_subscribers(2);
    eventually(|| readiness(&a) == 200 && readiness(&b) == 200);
    assert_eq!(view(&b, &task)["status"], "completed");
    check_cooperation(&a, &b);
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn the_documented_permissions_are_enough_and_a_refusal_is_named_at_start_up() {
    let redis = Redis::start();
    assert_eq!(redis.command(&documented_permissions()).trim(), "OK");
    let url = |login: &str| redis.url().replace("//", &format!("//{login}@"));
    let [(_first, a), (_second, b)] = [(); 2].map(|()| replica_at(&url("mcpfn:PASSWORD")));
    check_cooperation(&a, &b);
    assert_eq!(redis.command(&["acl", "log"]).trim(), "");

    redis.command(&["acl", "setuser", "deaf", "on", ">hunter2", "~*", "+@all", "resetchannels"]);
    redis.command(&["acl", "setuser", "plain", "on", ">hunter2", "~*", "&*", "+@all", "-eval"]);
    for (login, cause) in [
        ("mcpfn:hunter2", "refused the user name or the password"),
        ("deaf:hunter2", "the Redis user lacks a permission"),
        ("plain:hunter2", "'eval'"),
    ] {
        let (process, web) = Process::http(&mut sharing(example("fixture"), &url(login)));
        assert!(!process.logged(cause).contains("hunter2"));
        assert_eq!((readiness(&web), web.path("/health").get().status), (503, 200));
    }
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn large_replies_answers_and_cancellations_cross_a_link_that_is_down() {
    let redis = Redis::start();
    redis.command(&["acl", "setuser", "al", "on", "nopass", "~*", "&*", "+@all"]);
    let (_first, a) = replica_at(&redis.url().replace("//", "//al:x@"));
    let (_second, b) = replica_at(&redis.url());
    let (mut stream, posts) = a.sse("/sse");
    posts.via(&b).post(&tool_call(1, "echo", json!({"text": "ab", "times": 20_000_000})));
    assert_eq!(text(&stream.event()).len(), 40_000_000);

    let on_a = a.session("2025-11-25");
    let mut asking = on_a.post(&tool_call(2, "delete", json!({"id": 1})));
    let _socket = on_a.post_on_socket(&tool_call(3, "wait", json!({"millis": 600_000})));
    eventually(|| tally(&a) == "[1, 0, 0]");
    redis.command(&["acl", "setuser", "al", "resetchannels"]);
    eventually(|| readiness(&a) == 503);
    on_a.via(&b).post(&agreement(&asking.event()));
    on_a.via(&b).post(&cancellation(3));
    posts.via(&b).post(&request(4, "ping", json!({})));
    redis.command(&["acl", "setuser", "al", "allchannels"]);
    assert_eq!(text(&asking.event()), "Deleted.");
    eventually(|| tally(&a) == "[1, 1, 0]");
    assert!(std::iter::repeat_with(|| stream.event()).take(5).any(|message| message["id"] == 4));
}

fn in_process(builder: mcpfn::Builder, redis: &Redis) -> Web {
    let web = serve(builder.redis(redis.url()).key("ab".repeat(32)));
    eventually(|| readiness(&web) == 200);
    web
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn replicas_share_a_rate_limit_and_count_alone_without_redis() {
    let mut redis = Redis::start();
    let webs = [(); 2]
        .map(|()| in_process(fixture().shared_rate_limit(3, Duration::from_secs(3600)), &redis));
    let call = |turn: usize| {
        text(&webs[turn % 2].post_stateless(tool_call(1, "echo", json!({"text": "ok"}))).json())
            .to_owned()
    };
    assert_eq!([0, 1, 2].map(call), ["ok"; 3]);
    assert_has(call(3), "Over the limit of 3 calls in 1h (`shared_rate_limit`)");
    redis.process = None;
    assert_eq!([0, 0, 0].map(call), ["ok"; 3]);
    assert_has(call(0), "Over the limit");
    eventually(|| readiness(&webs[0]) == 503);
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_stream_is_resumed_and_a_task_is_followed_on_another_replica() {
    let redis = Redis::start();
    let [a, b] = [(); 2].map(|()| in_process(fixture().http(Options::new().replay()), &redis));
    let on_a = a.session("2025-11-25");
    let (id, question) = on_a.post(&tool_call(2, "delete", json!({"id": 1}))).numbered_event();
    let mut resumed = on_a.via(&b).with("last-event-id", &id).get();
    on_a.via(&b).post(&agreement(&question));
    assert_eq!(text(&resumed.numbered_event().1), "Deleted.");

    let task = begin(&a, json!({"millis": 300}));
    let listen =
        request(1, "subscriptions/listen", json!({"notifications": {"taskIds": [task["taskId"]]}}));
    let mut stream = b.post_stateless(listen);
    let updates = std::iter::repeat_with(|| stream.event()["params"].take());
    let ended: Value = updates.take(100).find(|task| task["status"] == "completed").unwrap();
    assert_eq!(text(&ended), "Agreed: false");
}
