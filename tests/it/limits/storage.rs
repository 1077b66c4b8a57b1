//! Stored records, when there is not room for all of them.

use mcpfn::prelude::*;

use crate::support::web::{Web, serve, serve_to_named_callers};
use crate::support::*;

mod items {
    use super::*;

    #[tool(task = "required")]
    async fn make(bytes: usize) -> String {
        "a".repeat(bytes)
    }

    #[tool(task = "required")]
    async fn gather(ctx: Ctx, count: usize) -> Result<usize> {
        for n in 0..count {
            ctx.confirm(&n.to_string(), "More?").await?;
        }
        Ok(count)
    }

    #[resource("x://{id}")]
    async fn item(id: u32) -> u32 {
        id
    }
}

fn start(web: &Web, tool: &str, arguments: Value) -> Value {
    web.post_stateless(tool_call(1, tool, arguments)).json()["result"]["taskId"].take()
}

fn view(web: &Web, task: &Value) -> Value {
    web.post_stateless(request(1, "tasks/get", json!({"taskId": task}))).json()["result"].take()
}

fn ending(web: &Web, task: &Value) -> Value {
    eventually(|| view(web, task)["status"] != "working");
    view(web, task)
}

#[test]
fn the_caller_who_holds_most_loses_first() {
    let web =
        serve_to_named_callers(server!(items).limits(|limits| limits.max_stored_size = 100_000));
    let [polite, greedy] = ["polite", "greedy"].map(|name| web.bearer(name));
    let finished = |web: &Web, bytes: usize| {
        let task = start(web, "make", json!({"bytes": bytes}));
        assert_eq!(ending(web, &task)["status"], "completed");
        task
    };
    let oldest = finished(&polite, 10_000);
    let many: Vec<_> = (0..10).map(|_| finished(&greedy, 30_000)).collect();
    let newest = finished(&polite, 30_000);
    assert!(view(&greedy, &many[0]).is_null());

    // It would fit alone, but only at the cost of one who holds less.
    let too_large = ending(&greedy, &start(&greedy, "make", json!({"bytes": 70_000})));
    assert_eq!(view(&greedy, &many[9])["status"], "completed");
    assert_eq!(too_large["status"], "failed");
    assert_has(&too_large["statusMessage"], "`Limits::max_stored_size`");
    for task in [oldest, newest] {
        assert_eq!(view(&polite, &task)["status"], "completed");
    }
}

#[test]
fn answers_leave_the_record_once_the_task_has_them() {
    let web = serve(server!(items).limits(|limits| limits.max_stored_size = 100_000));
    let bystander = start(&web, "make", json!({"bytes": 1}));
    let task = start(&web, "gather", json!({"count": 6}));
    for key in (0..6).map(|n| n.to_string()) {
        eventually(|| view(&web, &task)["inputRequests"].get(&key).is_some());
        let answer = json!({"action": "accept", "content": {"note": "a".repeat(30_000)}});
        let update =
            request(1, "tasks/update", json!({"taskId": task, "inputResponses": {key: answer}}));
        assert_eq!(web.post_stateless(update).status, 200);
    }
    assert_eq!(ending(&web, &task)["status"], "completed");
    assert_eq!(view(&web, &bystander)["status"], "completed");
}

#[test]
fn nobody_brings_back_the_ended_session_of_another() {
    let web = serve_to_named_callers(server!(items).limits(|limits| limits.max_records = 3));
    let ended = |name| {
        let session = web.bearer(name).session("2025-11-25");
        assert_eq!(session.send("DELETE", ()).status, 200);
        session
    };
    let victim = ended("victim");
    for _ in 0..10 {
        ended("greedy");
    }
    victim.post(&request(1, "ping", json!({}))).refused(404);
}

/// Sends batches of subscriptions at the same time, and counts those that were taken.
fn subscribe_in_batches(session: &Web) -> usize {
    let subscribe =
        |n: usize| request(n, "resources/subscribe", json!({"uri": format!("x://{n}")}));
    let send = |batch: usize| {
        let replies =
            session.post(&(batch * 700..batch * 700 + 700).map(subscribe).collect()).text();
        assert!(!replies.contains("-32603"), "{replies}");
        replies.matches(r#""result""#).count()
    };
    std::thread::scope(|scope| {
        let batches = [0, 1, 2].map(|batch| scope.spawn(move || send(batch)));
        batches.into_iter().map(|batch| batch.join().unwrap()).sum()
    })
}

#[test]
fn the_limit_on_subscriptions_holds_in_memory() {
    assert_eq!(subscribe_in_batches(&serve(server!(items)).session("2025-03-26")), 1000);
}

#[cfg(all(unix, feature = "redis"))]
mod in_redis {
    use super::*;
    use crate::support::redis::Redis;

    fn replica(redis: &Redis) -> Web {
        serve(server!(super::items).key("ab".repeat(32)).redis(redis.url()))
    }

    /// One of the numbers in a section of Redis's `INFO`.
    fn statistic(redis: &Redis, name: &str) -> usize {
        let info = redis.command(&["info", "stats"]);
        info.split(name).nth(1).unwrap()[1..].lines().next().unwrap().parse().unwrap()
    }

    #[test]
    #[ignore = "needs redis-server on PATH"]
    fn a_subscription_costs_the_same_however_many_there_are() {
        let redis = Redis::start();
        assert_eq!(subscribe_in_batches(&replica(&redis).session("2025-03-26")), 1000);
        assert!(statistic(&redis, "total_net_output_bytes") < 2100 * 300);
    }

    #[test]
    #[ignore = "needs redis-server on PATH"]
    fn a_result_that_redis_has_no_room_for_fails_its_task() {
        let redis = Redis::start();
        redis.command(&["config", "set", "maxmemory", "4mb"]);
        let web = replica(&redis);
        let task = start(&web, "make", json!({"bytes": 8_000_000}));
        eventually(|| view(&web, &task)["status"] == "failed");
        assert_has(&view(&web, &task)["statusMessage"], "`maxmemory`");
        assert!(statistic(&redis, "total_net_input_bytes") < 20_000_000);
    }
}
