//! What the runtime relies on in any store.

use std::time::Duration;

use tokio::time::sleep;

use crate::backend::{Backend, Condition, Table, Write};

const MINUTE: Duration = Duration::from_secs(60);

fn set(field: &str, value: &str, millis: u64) -> Write {
    Write::Set { field: field.into(), value: value.into(), ttl: Duration::from_millis(millis) }
}

async fn fields(backend: &impl Backend, table: Table, key: &str) -> String {
    let record = std::collections::BTreeMap::from_iter(backend.read(table, key).await.unwrap());
    record.iter().map(|(field, value)| format!("{field}={value}")).collect::<Vec<_>>().join(" ")
}

/// Tests a store, which must be empty and not yet connected. Await it on a tokio runtime.
///
/// # Panics
///
/// At the first rule of [`Backend`] that the store breaks.
pub async fn check_contract(backend: &impl Backend) {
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

    writes_only_if_a_condition_holds(backend).await;
    appends_and_reads_ranges(backend).await;

    let spend = |key| backend.spend(key, MINUTE * 30, MINUTE * 60);
    assert_eq!(
        (spend("al").await, spend("al").await, spend("bo").await),
        (Ok(None), Ok(None), Ok(None))
    );
    assert!(
        spend("al").await.unwrap().is_some_and(|wait| wait > MINUTE * 20 && wait <= MINUTE * 30)
    );
}

async fn writes_only_if_a_condition_holds(backend: &impl Backend) {
    let equals = |value: Option<&str>| Condition::Equals {
        field: "n".into(),
        value: value.map(str::to_owned),
    };
    let room = |field: &str, max_fields| Condition::HasRoomFor { field: field.into(), max_fields };
    let once = Write::SetOnce { field: "n".into(), value: "late".into(), ttl: MINUTE };
    for (condition, write, is_made, after) in [
        (equals(Some("")), set("n", "1", 60_000), false, ""),
        (room("n", 0), set("n", "1", 60_000), false, ""),
        (equals(None), set("n", "", 60_000), true, "n="),
        (equals(None), set("n", "1", 60_000), false, "n="),
        (equals(Some("")), set("n", "1", 60_000), true, "n=1"),
        (equals(Some("1.0")), Write::Delete, false, "n=1"),
        (equals(Some("1")), once, true, "n=1"),
        (room("m", 1), set("m", "é", 60_000), false, "n=1"),
        (room("n", 1), set("n", "2", 60_000), true, "n=2"),
        (room("m", 2), set("m", "é", 60_000), true, "m=é n=2"),
        (equals(Some("2")), Write::Unset { field: "n".into() }, true, "m=é"),
        (equals(None), Write::Delete, true, ""),
    ] {
        let made = backend.write_if(Table::Handles, "c", condition, write).await.unwrap();
        assert_eq!((made, &*fields(backend, Table::Handles, "c").await), (is_made, after));
    }

    // It takes its turn among other writes, awaited or not.
    let _never_awaited = backend.write_if(Table::Handles, "d", equals(None), set("n", "1", 60_000));
    assert_eq!(fields(backend, Table::Handles, "d").await, "n=1");
    backend.write_if(Table::Handles, "d", equals(Some("1")), set("n", "2", 20)).await.unwrap();
    // A write that is refused does not renew the record.
    backend.write_if(Table::Handles, "d", equals(Some("1")), set("n", "3", 60_000)).await.unwrap();
    sleep(Duration::from_millis(60)).await;
    assert_eq!(fields(backend, Table::Handles, "d").await, "");
}

async fn appends_and_reads_ranges(backend: &impl Backend) {
    let range = async |after, limit| {
        let entries = backend.range(Table::Tasks, "log", after, limit).await.unwrap();
        let entries = entries.iter().map(|entry| format!("{}={}", entry.position, entry.text));
        entries.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(range(0, 10).await, "");
    for (text, position) in ["a", "b", "c", "", "é"].into_iter().zip(1..) {
        let appended = backend.append(Table::Tasks, "log", text.into(), 3, MINUTE).await;
        assert_eq!(appended.unwrap(), position);
    }
    for (after, limit, expected) in [
        (0, usize::MAX, "3=c 4= 5=é"),
        (0, 2, "3=c 4="),
        (3, 1, "4="),
        (3, 0, ""),
        (5, 10, ""),
        (u64::MAX, usize::MAX, ""),
    ] {
        assert_eq!(range(after, limit).await, expected, "{limit} after {after}");
    }
    // Keeping fewer than before drops every entry that is too far behind.
    backend.append(Table::Tasks, "log", "f".into(), 1, MINUTE).await.unwrap();
    assert_eq!(range(0, 10).await, "6=f");
    assert_eq!(fields(backend, Table::Tasks, "log").await, "6=f last=6");
    backend.append(Table::Tasks, "log", "g".into(), 3, Duration::from_millis(20)).await.unwrap();
    sleep(Duration::from_millis(60)).await;
    assert_eq!(range(0, 10).await, "");
}
