//! Counts allocations, to catch a slower hot path without a clock.

use mcpfn::prelude::*;
use mcpfn::{Builder, Item};

use crate::support::*;

#[tool]
async fn add(a: i64, b: i64) -> String {
    (a + b).to_string()
}

/// The allocations of one more request. Such a request is served on the thread that reads it.
fn per_request(builder: Builder, request: Value, expected: &str) -> u64 {
    let server = builder.build().unwrap();
    let line = format!("{}\n", stateless(request));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let [_, few, many] = [1, 1000, 2000].map(|count| {
        let input = line.repeat(count);
        let mut output = Vec::with_capacity(1 << 20);
        let serving = mcpfn::stdio::serve_on(server.clone(), input.as_bytes(), &mut output);
        let cost = allocation_counter::measure(|| runtime.block_on(serving).unwrap());
        assert_eq!(String::from_utf8(output).unwrap().matches(expected).count(), count);
        cost
    });
    assert!(many.bytes_current - few.bytes_current < 1000, "memory grows with the number of calls");
    (many.count_total - few.count_total) / 1000
}

#[test]
fn a_call_allocates_little_however_many_tools_there_are() {
    let others =
        |count| (0..count).map(|n| Item::tool(format!("tool_{n}"), |_, ()| async { Ok("") }));
    let costs = [0, 2000].map(|count| {
        per_request(
            server!(add).items(others(count)),
            tool_call(1, "add", json!({"a": 40, "b": 2})),
            "\"42\"",
        )
    });
    assert_eq!(costs, [9, 9]);
}

#[test]
fn a_read_tries_as_few_templates_among_many() {
    let template = |n| {
        Item::resource(format!("x://{{id}}/kind{n}/{{part}}"), |_, _: Value| async { Ok("found") })
    };
    let read = || request(1, "resources/read", json!({"uri": "x://1/kind7/a"}));
    let [few, many] = [10, 1000].map(|count| {
        per_request(Builder::new("x", "1").items((0..count).map(template)), read(), "found")
    });
    assert_eq!(few, many);
}
