//! Middleware, mounting and filtering.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on, each_revision};
use mcpfn::{Builder, Call, Item, ItemInfo, Kind};

use crate::support::*;

#[test]
fn middleware_sees_each_kind_and_can_refuse_or_change_it() {
    let server = fixture()
        .middleware(|call: Call| async move {
            let seen = format!(
                "{} {} {:?} {}",
                call.item().kind(),
                call.item().name(),
                call.uri(),
                call.caller().unwrap().subject()
            );
            Ok(call.run().await?.and(seen))
        })
        .middleware(|call: Call| async move {
            if call.arguments()?["id"] == 13 {
                bail!("Unlucky.");
            }
            Ok(call.run().await?.to_text().to_uppercase().into())
        });
    each_revision(&server.build().unwrap(), async |client| {
        assert_eq!(
            client.call("echo", json!({"text": "a"})).await.unwrap().text(),
            "A\ntool echo None local"
        );
        assert_eq!(
            client.read("notes://1").await.unwrap().text(),
            "NOTE 1\nresource note Some(\"notes://1\") local"
        );
        assert_has(
            client.prompt("review", json!({"id": "1"})).await.unwrap().text(),
            "CLARITY.\nprompt review",
        );
        // It sees what the function would get, so a repair cannot get a value past it.
        assert_eq!(client.call("delete", json!({"id": "13"})).await.unwrap().text(), "Unlucky.");
        assert_eq!(client.read("notes://13").await.unwrap_err().message, "Unlucky.");
    });
}

#[test]
fn a_large_result_is_refused() {
    let server = fixture().max_result_size(100).build().unwrap();
    assert!(!call(&server, "echo", json!({"text": "x", "times": 100})).is_error());
    assert_has(
        call(&server, "echo", json!({"text": "x", "times": 101})).text(),
        "101 bytes, over the limit of 100 (`max_result_size`)",
    );
}

#[test]
fn a_rate_limit_allows_a_burst_and_says_how_long_to_wait() {
    let server = fixture().rate_limit(2, Duration::from_secs(3600)).build().unwrap();
    let start = Instant::now();
    let [first, second, third] = [(); 3].map(|()| call(&server, "echo", json!({"text": "x"})));
    let elapsed = start.elapsed().as_secs();
    assert_eq!([first.text(), second.text()], ["x", "x"]);
    assert!(third.is_error());

    // One call comes back every half hour, counted from the first.
    let is_expected = (1800 - elapsed..=1800).any(|wait| {
        third.text()
            == format!("Over the limit of 2 calls in 1h (`rate_limit`). Try again in {wait}s.")
    });
    assert!(is_expected, "after {elapsed}s: {}", third.text());
}

#[test]
fn a_rate_limit_refills() {
    let period = Duration::from_millis(300);
    let server = fixture().rate_limit(1, period).build().unwrap();
    let echo = || call(&server, "echo", json!({"text": "x"})).text();
    let start = Instant::now();
    for _ in 0..2 {
        eventually(|| echo().starts_with("Over the limit"));
        eventually(|| echo() == "x");
    }
    // A slow machine only makes this longer.
    assert!(start.elapsed() >= 2 * period, "it refilled twice in {:?}", start.elapsed());
}

#[test]
fn a_mounted_server_keeps_its_state_middleware_and_notifications() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let recorder = || {
        let seen = seen.clone();
        move |call: Call| {
            seen.lock().unwrap().push(call.item().name().to_owned());
            call.run()
        }
    };
    let inner = fixture().middleware(recorder()).build().unwrap();
    let middle = Builder::new("middle", "1").mount("notes", inner.clone()).build().unwrap();
    let outer =
        Builder::new("outer", "1").mount("my", middle).middleware(recorder()).build().unwrap();
    block_on(async {
        let client = Client::connect(&outer).await;
        client.subscribe("notes://1").await.unwrap();
        client.answer(|_| mcpfn::testing::accept(json!({})));
        assert_eq!(
            client.call("my_notes_delete", json!({"id": 1})).await.unwrap().text(),
            "Deleted."
        );
        assert_eq!(seen.lock().unwrap()[..2], ["my_notes_delete", "delete"]);
        assert_eq!(
            client.notification("notifications/resources/updated").await.unwrap()["uri"],
            "notes://1"
        );
        assert_eq!(client.complete("notes://{id}", "id", "20").await.unwrap(), ["20"]);

        inner.add(Item::tool("late", |_, ()| async { Ok("here") })).unwrap();
        client.notification("notifications/tools/list_changed").await.unwrap();
        assert_eq!(client.call("my_notes_late", json!({})).await.unwrap().text(), "here");
        inner.remove(Kind::Tool, "late");
        let failure = client.call("my_notes_late", json!({})).await.unwrap_err();
        assert_eq!(failure.code, -32602);
        assert_has(failure, "Unknown tool: `my_notes_late`");
    });
    assert_has(
        fixture().mount("again", inner).build().unwrap_err(),
        "it clashes with resource `notes://{id}`",
    );
}

#[test]
fn a_filter_holds_for_every_source_of_items() {
    let server = Builder::new("safe", "1")
        .mount("", fixture().build().unwrap())
        .filter(ItemInfo::is_read_only)
        .build()
        .unwrap();
    server.add(Item::tool("wipe", |_, ()| async { Ok(()) })).unwrap();
    assert_eq!(
        server.items().iter().map(|item| item.name()).collect::<Vec<_>>(),
        ["search", "note", "review"]
    );
    assert_has(
        &exchange(&server, &[tool_call(1, "delete", json!({"id": 1})).to_string()])[0],
        "Unknown tool",
    );
}
