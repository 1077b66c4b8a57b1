//! What the greedy caller does.

use mcpfn::{Value, json};

use crate::client::{call, request};

pub struct Load {
    pub name: String,
    /// It is sent on this many connections, each of which is then left open and unread.
    pub count: usize,
    pub text: String,
}

/// At a `scale` of 10, each is past a default limit.
pub fn all(scale: usize) -> Vec<Load> {
    let load =
        |count: usize, what: &str, text| Load { name: format!("{count} {what}"), count, text };
    let tool = |name| call("greedy", name, json!({}));
    let mut unfinished = call("greedy", "take", json!({"any": "a".repeat(16_000_000)}));
    unfinished.pop();
    let uris: Vec<_> = (0..1000).map(|n| format!("x://{n:01000}")).collect();
    let listen = json!({"notifications": {"resourceSubscriptions": uris}});
    let nested: Value = vec![json!([[[[0]]]]); 160_000 * scale].into();
    vec![
        load(120 * scale, "calls that wait", tool("wait")),
        load(120 * scale, "plain functions that sleep", tool("block")),
        load(120 * scale, "tasks", tool("linger")),
        load(15 * scale, "unfinished bodies of 16 MB", unfinished),
        load(
            30 * scale,
            "streams with 1 MB of URIs",
            request("greedy", "subscriptions/listen", listen),
        ),
        load(
            5 * scale,
            "unread replies of 20 MB",
            call("greedy", "fill", json!({"bytes": 20_000_000})),
        ),
        load(
            5,
            &format!("nested lists of {} MB", 1.6 * scale as f64),
            call("greedy", "take", json!({"any": nested})),
        ),
    ]
}
