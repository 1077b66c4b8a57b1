//! Tasks with `resume`, under replicas that stop, die and pause.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use mcpfn::{Value, json};
use tempfile::NamedTempFile;

use super::fleet::*;
use crate::support::process::{Process, example};
use crate::support::redis::Redis;
use crate::support::web::Web;
use crate::support::*;

const TOKEN: &str = "s3cret-token";

struct Fleet {
    redis: Redis,
    log: NamedTempFile,
}

impl Fleet {
    fn new() -> Fleet {
        Fleet { redis: Redis::start(), log: NamedTempFile::new().unwrap() }
    }

    fn command(&self, lease_millis: &str) -> Command {
        let mut command = sharing(example("fixture"), &self.redis.url());
        command.env("FIXTURE_PART", "durable").env("FIXTURE_LEASE_MILLIS", lease_millis);
        command
    }

    fn replica(&self) -> (Process, Web) {
        let (process, web) = ready(self.command("3000").env("FIXTURE_SHUTDOWN_MILLIS", "20000"));
        (process, web.bearer(TOKEN))
    }

    fn begin(&self, web: &Web, name: impl ToString, mut arguments: Value) -> Value {
        arguments["log"] = json!(self.log.path());
        arguments["name"] = name.to_string().into();
        let created = web.post_stateless(tool_call(1, "pipeline", arguments)).json();
        json!({"taskId": created["result"]["taskId"].as_str().unwrap()})
    }

    /// For each task, the steps that started, in order, each with its process.
    fn starts(&self) -> BTreeMap<String, Vec<(u32, u32)>> {
        let mut starts = BTreeMap::<_, Vec<_>>::new();
        let log = std::fs::read_to_string(&self.log).unwrap();
        for line in log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
            let [name, step, process] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            starts
                .entry(name.to_owned())
                .or_default()
                .push((step.parse().unwrap(), process.parse().unwrap()));
        }
        starts
    }

    fn steps_of(&self, name: &str) -> Vec<u32> {
        self.starts().remove(name).unwrap_or_default().into_iter().map(|(step, _)| step).collect()
    }

    fn record(&self, task: &Value) -> String {
        let key = format!("mcpfn:1:736861726564:task:{}", task["taskId"].as_str().unwrap());
        self.redis.command(&["hgetall", &key])
    }
}

fn result(web: &Web, task: &Value) -> String {
    eventually(|| {
        !["working", "input_required"].contains(&view(web, task)["status"].as_str().unwrap())
    });
    text(&view(web, task)).to_owned()
}

/// Replaces both replicas, one after the other. Returns how many steps ran again.
fn roll(signal: &str) -> usize {
    const TASKS: usize = 100;
    let fleet = Fleet::new();
    let mut replicas = [fleet.replica(), fleet.replica()];
    // The tasks go on until the roll is over, however slow the machine is.
    let folder = tempfile::tempdir().unwrap();
    let end = folder.path().join("end");
    let arguments = json!({"steps": 600, "millis": 1000, "until": end});
    let tasks: Vec<_> = (0..TASKS)
        .map(|name| fleet.begin(&replicas[name % 2].1, name, arguments.clone()))
        .collect();
    for replica in &mut replicas {
        replica.0.signal(signal);
        assert_eq!(replica.0.exit().success(), signal == "TERM");
        *replica = fleet.replica();
    }
    let new_processes = replicas.each_ref().map(|(process, _)| process.child.id());
    let has_moved = |steps: &&Vec<(u32, u32)>| new_processes.contains(&steps[steps.len() - 1].1);
    eventually(|| fleet.starts().values().filter(has_moved).count() == TASKS);
    std::fs::write(end, "").unwrap();

    let results: Vec<_> = tasks.iter().map(|task| result(&replicas[0].1, task)).collect();
    let starts = fleet.starts();
    let mut repeated = 0;
    for (name, result) in results.iter().enumerate() {
        let steps = &starts[&name.to_string()];
        let last = steps[steps.len() - 1].0;
        assert!(result.starts_with(&format!("{} for al", (0..=last).sum::<u32>())), "{result}");
        repeated += steps.len() - 1 - last as usize;
    }
    for (name, steps) in &starts {
        // A step that has finished is followed by the next. Only a new process may repeat one.
        let is_in_order = |pair: &[(u32, u32)]| {
            pair[1].0 == pair[0].0 + 1 || (pair[1].0 == pair[0].0 && pair[1].1 != pair[0].1)
        };
        assert!(steps.windows(2).all(is_in_order), "{name}: {steps:?}");
    }
    eventually(|| fleet.redis.command(&["keys", "*:resumable:*"]).trim().is_empty());
    repeated
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_roll_with_sigterm_completes_every_task_and_repeats_no_step() {
    assert_eq!(roll("TERM"), 0);
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_roll_with_sigkill_completes_every_task_and_repeats_only_steps_in_progress() {
    assert!((1..=200).contains(&roll("KILL")));
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_replica_that_was_paused_past_its_lease_writes_nothing() {
    let fleet = Fleet::new();
    let (paused, a) = fleet.replica();
    let task = fleet.begin(&a, "one", json!({"steps": 4, "millis": 1500}));
    eventually(|| fleet.steps_of("one").len() >= 2);
    paused.signal("STOP");
    let (other, b) = fleet.replica();
    eventually(|| fleet.starts()["one"].last().unwrap().1 == other.child.id());
    // With both paused, any change to the record could only be the first one's.
    other.signal("STOP");
    let before = (fleet.record(&task), fleet.starts());
    paused.signal("CONT");
    paused.logged("another replica has claimed a task");
    assert_eq!((fleet.record(&task), fleet.starts()), before);
    other.signal("CONT");
    assert_has(result(&b, &task), "6 for al");
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn answers_and_the_caller_are_kept_but_the_token_is_not() {
    let fleet = Fleet::new();
    let (first, a) = fleet.replica();
    let arguments = json!({"steps": 3, "millis": 700, "ask": true});
    let [early, late, cancelled] =
        ["early", "late", "cancelled"].map(|name| fleet.begin(&a, name, arguments.clone()));
    let agree = |web: &Web, task: &Value| {
        eventually(|| view(web, task)["status"] == "input_required");
        let answer =
            json!({"taskId": task["taskId"], "inputResponses": {"sure": {"action": "accept"}}});
        web.post_stateless(request(1, "tasks/update", answer)).json();
    };
    eventually(|| view(&a, &late)["status"] == "input_required");
    agree(&a, &early);
    eventually(|| !fleet.steps_of("early").is_empty());
    assert!(!fleet.record(&early).contains(TOKEN));
    drop(first);

    // No replica has these two when they are answered and cancelled.
    let (_second, b) = fleet.replica();
    agree(&b, &late);
    b.post_stateless(request(1, "tasks/cancel", cancelled.clone())).json();
    for task in [&early, &late] {
        assert_eq!(
            result(&b, task),
            r#"3 for al, agreed: true, claims: {"team":"ops","token":null}"#
        );
    }
    assert_eq!(view(&b, &cancelled)["status"], "cancelled");
    eventually(|| fleet.redis.command(&["keys", "*:resumable:*"]).trim().is_empty());
    assert!(fleet.steps_of("cancelled").is_empty() && !fleet.record(&early).contains("step:"));
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn attempts_are_bounded_and_a_step_that_outlasts_the_drain_is_handed_over() {
    let fleet = Fleet::new();
    let replica = || {
        let (process, web) = ready(
            fleet
                .command("2000")
                .env("FIXTURE_ATTEMPTS", "2")
                .env("FIXTURE_SHUTDOWN_MILLIS", "100"),
        );
        (process, web.bearer(TOKEN))
    };
    let (mut process, mut web) = replica();
    let task = fleet.begin(&web, "one", json!({"steps": 1, "millis": 600_000}));
    for (runs, signal) in (1..).zip(["TERM", "KILL", "TERM", "KILL"]) {
        eventually(|| fleet.steps_of("one").len() == runs);
        process.signal(signal);
        process.exit();
        (process, web) = replica();
    }
    eventually(|| view(&web, &task)["status"] == "failed");
    assert_has(&view(&web, &task)["error"]["message"], "`Limits::max_task_attempts`");
    assert_eq!(fleet.steps_of("one").len(), 4);
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_redis_that_returns_empty_gets_the_finished_steps_again() {
    let fleet = Fleet::new();
    let (first, a) = fleet.replica();
    let task = fleet.begin(&a, "one", json!({"steps": 8, "millis": 700}));
    eventually(|| fleet.steps_of("one").len() >= 3);
    fleet.redis.command(&["flushall"]);
    eventually(|| {
        fleet.redis.command(&["keys", "*:resumable:*"]).contains("mcpfn")
            && fleet.record(&task).lines().any(|line| line == "call")
    });
    // A failover may lose just the last writes.
    let key = format!("mcpfn:1:736861726564:task:{}", task["taskId"].as_str().unwrap());
    assert_eq!(fleet.redis.command(&["hdel", &key, "step:0"]).trim(), "1");
    eventually(|| fleet.record(&task).contains("step:0"));
    drop(first);
    let (_second, b) = fleet.replica();
    assert_has(result(&b, &task), "28 for al");
    let steps = fleet.steps_of("one");
    assert!(steps.is_sorted() && BTreeSet::from_iter(&steps).len() == 8, "{steps:?}");
}

/// This is a resumable task of format 1, as a release stored it. It must always be resumed.
#[test]
#[ignore = "needs redis-server on PATH"]
fn a_resumable_task_of_format_1_is_resumed() {
    let fleet = Fleet::new();
    let fields: BTreeMap<String, String> =
        serde_json::from_str(include_str!("../../data/resumable-1.json")).unwrap();
    let task: Value = fields["task"].parse().unwrap();
    let id = task["view"]["taskId"].as_str().unwrap();
    let set = |key: &str, field, value| {
        fleet.redis.command(&["hset", &format!("mcpfn:1:736861726564:{key}"), field, value])
    };
    for (field, value) in &fields {
        set(&format!("task:{id}"), field, value);
    }
    set("resumable:1", id, "");
    let (_process, web) = fleet.replica();
    assert_has(result(&web, &json!({"taskId": id})), "41 for al, agreed: true");
}
