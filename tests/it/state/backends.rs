//! One contract, for memory and for Redis.

use std::time::Duration;

use mcpfn::json;
use mcpfn::store::{Backend, Memory, Table, Write, check_contract};
use mcpfn::testing::block_on;

use crate::support::{Raw, assert_has, fixture};

fn set(field: &str, value: &str, millis: u64) -> Write {
    Write::Set { field: field.into(), value: value.into(), ttl: Duration::from_millis(millis) }
}

async fn fields(backend: &dyn Backend, table: Table, key: &str) -> String {
    let record = std::collections::BTreeMap::from_iter(backend.read(table, key).await.unwrap());
    record.iter().map(|(field, value)| format!("{field}={value}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn memory() {
    block_on(check_contract(&Memory::new(1000, 10_000)));
}

#[test]
#[cfg(all(unix, feature = "redis"))]
#[ignore = "needs redis-server on PATH"]
fn redis() {
    let redis = crate::support::redis::Redis::start();
    block_on(check_contract(&mcpfn_redis::Redis::new(&redis.url()).unwrap()));
}

#[test]
#[cfg(all(unix, feature = "redis"))]
#[ignore = "needs redis-server on PATH"]
fn a_connection_that_redis_closed_while_it_was_quiet_fails_nothing() {
    let redis = crate::support::redis::Redis::start();
    let backend = mcpfn_redis::Redis::new(&redis.url()).unwrap();
    backend.connect("quiet", Box::new(drop)).unwrap();
    block_on(async {
        backend.write(Table::Tasks, "a", set("n", "1", 60_000)).await.unwrap();
        assert_ne!(redis.command(&["client", "kill", "type", "normal"]).trim(), "0");
        mcpfn::sleep(Duration::from_millis(600)).await;
        assert_eq!(fields(&backend, Table::Tasks, "a").await, "n=1");
    });
}

#[test]
fn full_memory_drops_what_is_nearest_to_expiry() {
    block_on(async {
        for memory in [Memory::new(2, 1000), Memory::new(10, 8)] {
            for (key, millis) in [("late", 90_000), ("soon", 60_000), ("new", 70_000)] {
                memory.write(Table::Tasks, key, set("kept", "", millis)).await.unwrap();
            }
            for (key, expected) in [("late", "kept="), ("soon", ""), ("new", "kept=")] {
                assert_eq!(fields(&memory, Table::Tasks, key).await, expected);
            }
        }
    });
}

#[test]
fn a_server_keeps_its_tasks_in_the_store_that_it_is_given() {
    let store = Memory::new(1000, 1 << 20);
    let replica = || fixture().key("ab".repeat(32)).store(store.clone()).build().unwrap();
    block_on(async {
        let (first, second) = (Raw::connect(&replica()).await, Raw::connect(&replica()).await);
        let job = json!({"name": "job", "arguments": {"millis": 600_000}});
        let task = json!({"taskId": first.send("tools/call", job).await.unwrap()["taskId"]});
        assert_eq!(second.send("tasks/get", task).await.unwrap()["status"], "working");
    });
    assert_has(fixture().store(store).build().unwrap_err(), "MCPFN_KEY");
}
