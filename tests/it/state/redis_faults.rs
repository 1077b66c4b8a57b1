//! A Redis that evicts, fills up, stalls or fails over.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use mcpfn::store::{Backend, StoreError, Table};
use mcpfn::testing::block_on;
use mcpfn::{Value, json};

use super::fleet::*;
use crate::support::process::example;
use crate::support::redis::{Redis, free_port};
use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

fn connected(url: &str) -> mcpfn_redis::Redis {
    let backend = mcpfn_redis::Redis::new(url).unwrap();
    backend.connect("faults", Box::new(drop)).unwrap();
    eventually(|| block_on(backend.check()).is_ok());
    backend
}

fn append(backend: &impl Backend, key: &str) -> Result<u64, StoreError> {
    block_on(backend.append(Table::Tasks, key, String::new(), 1, HOUR))
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn one_that_evicts_is_refused_and_one_that_is_full_stays_ready() {
    let redis = Redis::start_as("redis-server", "maxmemory 100mb\nmaxmemory-policy volatile-lru");
    let builder = || fixture().redis(redis.url()).key("ab".repeat(32));
    assert_has(builder().build().unwrap_err(), "`volatile-lru`");

    redis.command(&["config", "set", "maxmemory-policy", "noeviction"]);
    let backend = connected(&redis.url());
    redis.command(&["config", "set", "maxmemory", "1"]);
    assert_has(append(&backend, "a").unwrap_err(), "no room");
    block_on(backend.check()).unwrap();
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_write_to_a_stalled_cluster_runs_once_and_is_said_to_be_in_doubt() {
    let nodes = [(); 3].map(|()| {
        Redis::start_as(
            "redis-server",
            &format!("cluster-enabled yes\ncluster-port {}", free_port()),
        )
    });
    let hosts = nodes.each_ref().map(|node| format!("127.0.0.1:{}", node.port));
    let cluster = |words: &[&str]| {
        assert!(
            Command::new("redis-cli")
                .arg("--cluster")
                .args(words)
                .arg("--cluster-yes")
                .output()
                .unwrap()
                .status
                .success()
        )
    };
    cluster(&["create", &hosts[0], &hosts[1], &hosts[2]]);
    eventually(|| {
        nodes.iter().all(|node| node.command(&["cluster", "info"]).contains("cluster_state:ok"))
    });
    let backend = connected(&format!("redis+cluster://{}", hosts.join(",")));
    assert_eq!(append(&backend, "a"), Ok(1));

    let signal = |name| nodes.iter().for_each(|node| node.process.as_ref().unwrap().signal(name));
    signal("STOP");
    let appending = backend.append(Table::Tasks, "a", String::new(), 1, HOUR);
    std::thread::sleep(Duration::from_millis(2600));
    signal("CONT");
    assert_has(block_on(appending).unwrap_err(), "may have been made");
    let mut position = Ok(0);
    eventually(|| {
        position = append(&backend, "a");
        position.is_ok()
    });
    assert!(matches!(position, Ok(2 | 3)), "{position:?}");

    // A key that has moved is followed.
    let slot = nodes[0].command(&["cluster", "keyslot", "mcpfn:1:6661756c7473:task:new"]);
    let other = &nodes[if slot.trim().parse::<u32>().unwrap() < 5461 { 1 } else { 0 }];
    let id = other.command(&["cluster", "myid"]);
    nodes.iter().for_each(|node| {
        drop(node.command(&["cluster", "setslot", slot.trim(), "node", id.trim()]))
    });
    assert_eq!(append(&backend, "new"), Ok(1));
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_planned_failover_repeats_no_step_and_loses_no_acknowledged_write() {
    const TASKS: usize = 200;
    let master = Redis::start_as("redis-server", "repl-diskless-sync-delay 0");
    let standby = Redis::start_as("redis-server", &format!("replicaof 127.0.0.1 {}", master.port));
    eventually(|| standby.command(&["info", "replication"]).contains("master_link_status:up"));
    let sentinel = Redis::start_as(
        "redis-sentinel",
        &format!("sentinel monitor main 127.0.0.1 {} 1", master.port),
    );
    eventually(|| {
        sentinel.command(&["sentinel", "replicas", "main"]).contains("master-link-status\nok")
    });
    let url = format!("redis+sentinel://127.0.0.1:{}/main", sentinel.port);
    let mut command = sharing(example("fixture"), &url);
    let (_server, web) =
        ready(command.env("FIXTURE_PART", "durable").env("FIXTURE_LEASE_MILLIS", "8000"));
    let (web, backend) = (web.bearer("token"), connected(&url));
    let connections = || {
        let stats = sentinel.command(&["info", "stats"]);
        stats
            .split("total_connections_received:")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    let connections_before = connections();

    let log = tempfile::NamedTempFile::new().unwrap();
    let begin = |name: usize| {
        let arguments = json!({"log": log.path(), "name": name.to_string(), "steps": 2 + name % 8, "millis": 400});
        json!({"taskId": web.post_stateless(tool_call(1, "pipeline", arguments)).json()["result"]["taskId"]})
    };
    let tasks: Vec<Value> = (0..TASKS).map(begin).collect();
    let mut positions = Vec::new();
    std::thread::scope(|scope| {
        let failing_over = scope.spawn(|| {
            assert_eq!(sentinel.command(&["sentinel", "failover", "main"]).trim(), "OK");
            sentinel.process.as_ref().unwrap().logged("+switch-master");
        });
        while !failing_over.is_finished() {
            positions.extend(append(&backend, "a"));
        }
    });
    positions.push(append(&backend, "a").unwrap());
    assert!(positions.is_sorted_by(|one, next| one < next), "an acknowledged write was lost");

    tasks.iter().for_each(|task| eventually(|| view(&web, task)["status"] == "completed"));
    let log = std::fs::read_to_string(log).unwrap();
    assert_eq!(log.lines().count(), BTreeSet::from_iter(log.lines()).len());
    // Two of these are the test's own.
    assert_eq!(connections() - connections_before, 2);
}
