//! One contract, for memory and for Redis.

use std::time::Duration;

use mcpfn::sleep;
use mcpfn::testing::block_on;
use mcpfn_core::backend::{Backend, Memory, Table, Write};

fn set(field: &str, value: &str, millis: u64) -> Write {
    Write::Set { field: field.into(), value: value.into(), ttl: Duration::from_millis(millis) }
}

async fn fields(backend: &dyn Backend, table: Table, key: &str) -> String {
    let record = std::collections::BTreeMap::from_iter(backend.read(table, key).await.unwrap());
    record.iter().map(|(field, value)| format!("{field}={value}")).collect::<Vec<_>>().join(" ")
}

async fn holds_to_the_contract(backend: &dyn Backend) {
    backend.connect("contract", Box::new(drop)).unwrap();
    assert_eq!(fields(backend, Table::Tasks, "a").await, "");
    // Writes apply in order, awaited or not.
    for n in 0..500 {
        let _never_awaited = backend.write(Table::Tasks, "a", set("n", &n.to_string(), 60_000));
    }
    let ttl = Duration::from_secs(60);
    backend
        .write(Table::Tasks, "a", Write::SetOnce { field: "n".into(), value: "late".into(), ttl })
        .await
        .unwrap();
    backend.write(Table::Tasks, "a", set("odd:\r\n", "é", 60_000)).await.unwrap();
    assert_eq!(fields(backend, Table::Tasks, "a").await, "n=499 odd:\r\n=é");
    assert_eq!(fields(backend, Table::Sessions, "a").await, "");
    backend.write(Table::Tasks, "a", Write::Unset { field: "n".into() }).await.unwrap();
    assert_eq!(fields(backend, Table::Tasks, "a").await, "odd:\r\n=é");
    backend.write(Table::Tasks, "a", Write::Delete).await.unwrap();
    assert_eq!(fields(backend, Table::Tasks, "a").await, "");

    // The last write decides when the whole record expires.
    backend.write(Table::Leases, "b", set("first", "", 60_000)).await.unwrap();
    backend.write(Table::Leases, "b", set("second", "", 20)).await.unwrap();
    sleep(Duration::from_millis(60)).await;
    assert_eq!(fields(backend, Table::Leases, "b").await, "");
    backend.publish("event".into()).await.unwrap();
}

#[test]
fn memory() {
    block_on(holds_to_the_contract(&Memory::new(10, 1000)));
}

#[test]
#[cfg(all(unix, feature = "redis"))]
#[ignore = "needs redis-server on PATH"]
fn redis() {
    let redis = crate::support::redis::Redis::start();
    block_on(holds_to_the_contract(&mcpfn_redis::Redis::new(&redis.url()).unwrap()));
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
        sleep(Duration::from_millis(600)).await;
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
