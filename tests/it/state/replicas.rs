//! Several processes that share a Redis.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use mcpfn::{Value, json};

use super::fleet::*;
use crate::support::process::example;
use crate::support::redis::Redis;
use crate::support::*;

#[test]
fn redis_with_no_shared_key_is_a_start_up_error() {
    let output = example("fixture").env("MCPFN_REDIS_URL", "redis://127.0.0.1:1").output().unwrap();
    assert!(!output.status.success());
    assert_has(String::from_utf8_lossy(&output.stderr), "must share a key too");
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn any_replica_serves_any_part_of_a_session() {
    let redis = Redis::start();
    let (_processes, a, b) = pair(&redis);
    let on_a = a.session("2025-11-25");
    let on_b = on_a.via(&b);
    on_a.post(&request(1, "resources/subscribe", json!({"uri": "notes://1"}))).json();
    let mut stream = on_b.get();
    on_a.post(&request(1, "resources/subscribe", json!({"uri": "notes://2"}))).json();
    on_b.post(&request(1, "logging/setLevel", json!({"level": "error"}))).json();
    assert_eq!(
        on_a.post(&tool_call(1, "announce", json!({"uri": "notes://2"}))).event()["params"]["data"],
        "loud"
    );
    assert_eq!(stream.event()["params"]["uri"], "notes://2");

    let mut call = on_a.post(&tool_call(2, "delete", json!({"id": 1})));
    on_b.post(&agreement(&call.event()));
    assert_eq!(text(&call.event()), "Deleted.");
    assert_eq!(stream.event()["params"]["uri"], "notes://1");

    let _socket = on_a.post_on_socket(&tool_call(3, "wait", json!({"millis": 600_000})));
    eventually(|| tally(&a) == "[1, 0, 0]");
    on_b.post(&cancellation(3));
    eventually(|| tally(&a) == "[1, 1, 0]");

    on_a.send("DELETE", ());
    assert_eq!(stream.event(), Value::Null);
    on_b.post(&request(1, "ping", json!({}))).refused(404);
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn http_sse_posts_reach_the_stream_from_any_replica() {
    let redis = Redis::start();
    let (_processes, a, b) = pair(&redis);
    let (mut stream, on_a) = a.sse("/sse");
    let on_b = on_a.via(&b);
    on_b.post(&initialize("2024-11-05"));
    assert_eq!(stream.event()["id"], 0);
    for (asker, answerer) in [(&on_a, &on_b), (&on_b, &on_a)] {
        asker.post(&tool_call(1, "delete", json!({"id": 1})));
        answerer.post(&agreement(&stream.event()));
        assert_eq!(text(&stream.event()), "Deleted.");
    }
    drop(stream);
    eventually(|| on_b.post(&request(1, "ping", json!({}))).status == 404);
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn stateless_calls_with_no_agreement_never_touch_redis_and_other_servers_share_nothing() {
    let redis = Redis::start();
    let (_processes, a, b) = pair(&redis);
    let (_other_process, other) = replica(&redis, "other");
    redis.await_subscribers(3);
    redis.command(&["config", "resetstat"]);
    let mut order = tool_call(1, "order", json!({}));
    order["params"]["requestState"] =
        a.post_stateless(order.clone()).json()["result"]["requestState"].take();
    order["params"]["inputResponses"] = json!({"order": {"action": "decline"}});
    assert_eq!(text(&b.post_stateless(order).json()), "null");
    let statistics = redis.command(&["info", "commandstats"]);
    assert!(
        !["hget", "hset", "publish"].iter().any(|command| statistics.contains(command)),
        "{statistics}"
    );

    let listen = request(
        1,
        "subscriptions/listen",
        json!({"notifications": {"resourceSubscriptions": ["notes://1", "notes://2"]}}),
    );
    let mut stream = a.post_stateless(listen);
    stream.event();
    other.post_stateless(tool_call(1, "announce", json!({"uri": "notes://1"}))).json();
    assert_eq!(view(&a, &begin(&other, json!({"millis": 1}))), Value::Null);
    b.post_stateless(tool_call(1, "announce", json!({"uri": "notes://2"}))).json();
    assert_eq!(stream.event()["params"]["uri"], "notes://2");
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn a_dead_replicas_task_fails_and_a_finished_result_outlives_them_all() {
    let redis = Redis::start();
    let ([first, second], a, b) = pair(&redis);
    let asking = begin(&a, json!({"millis": 1, "ask": true}));
    let cancelled = begin(&a, json!({"millis": 600_000}));
    let doomed = begin(&a, json!({"millis": 600_000}));
    let healthy = begin(&b, json!({"millis": 600_000}));
    eventually(|| view(&b, &asking)["status"] == "input_required");
    b.post_stateless(request(
        1,
        "tasks/update",
        json!({"taskId": asking["taskId"], "inputResponses": {"sure": {"action": "accept"}}}),
    ))
    .json();
    b.post_stateless(request(1, "tasks/cancel", cancelled)).json();
    eventually(|| view(&b, &asking)["status"] == "completed" && tally(&a) == "[3, 2, 1]");

    drop(first);
    eventually(|| view(&b, &doomed)["status"] == "failed");
    assert_has(&view(&b, &doomed)["error"]["message"], "has stopped");
    assert_eq!(view(&b, &healthy)["status"], "working");
    drop(second);
    let (_third, c) = replica(&redis, "shared");
    assert_eq!(text(&view(&c, &asking)), "Agreed: true");
}

#[test]
#[ignore = "needs redis-server on PATH"]
fn replicas_ride_out_a_redis_that_hangs_and_then_restarts() {
    let mut redis = Redis::start();
    let (_processes, a, b) = pair(&redis);
    let session = a.session("2025-11-25");
    let ping = request(1, "ping", json!({}));
    let task = begin(&a, json!({"millis": 600_000}));
    let mut stream = b.post_stateless(request(
        1,
        "subscriptions/listen",
        json!({"notifications": {"resourceSubscriptions": ["notes://1"]}}),
    ));
    stream.event();
    let is_over = AtomicBool::new(false);
    let started = std::time::Instant::now();
    let keep_on = |step: &dyn Fn()| {
        let mut steps = 0;
        while steps < 100_000 && !is_over.load(SeqCst) && started.elapsed() < TIMEOUT * 2 {
            step();
            steps += 1;
        }
        steps
    };
    std::thread::scope(|scope| {
        let stateless = scope.spawn(|| {
            keep_on(&|| {
                assert_eq!(
                    text(&b.post_stateless(tool_call(1, "echo", json!({"text": "up"}))).json()),
                    "up"
                )
            })
        });
        let stateful =
            scope.spawn(|| keep_on(&|| assert_has(session.post(&ping).text(), "\"id\":1")));
        redis.process.as_ref().unwrap().signal("STOP");
        assert_has(session.post(&ping).refused(503), "Redis");
        redis.process = None;
        assert_has(
            a.post_stateless(tool_call(1, "job", json!({"millis": 1}))).refused(503),
            "Redis",
        );
        redis.resume();
        eventually(|| {
            session.post(&ping).status == 200 && session.via(&b).post(&ping).status == 200
        });
        // The task's replica writes it again, and subscribers are told that they may have missed something.
        eventually(|| view(&b, &task)["status"] == "working");
        assert_eq!(stream.event()["params"]["uri"], "notes://1");
        is_over.store(true, SeqCst);
        assert!(stateless.join().unwrap() > 0 && stateful.join().unwrap() > 0);
    });
}
