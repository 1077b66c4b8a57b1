//! The budget for bytes that are held, and clients that read slowly or not at all.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use mcpfn::Builder;
use mcpfn::http::Options;
use mcpfn::prelude::*;

use crate::support::web::{Web, serve};
use crate::support::*;

const MIB: usize = 1 << 20;
const SETTING: &str = "`Limits::max_buffered_size`";

mod items {
    use super::*;

    #[tool]
    async fn fill(bytes: usize, _padding: Option<String>) -> String {
        "a".repeat(bytes)
    }

    /// Sends log messages for as long as anybody is there.
    #[tool]
    async fn chatter(ctx: Ctx) {
        loop {
            ctx.log(LogLevel::Error, "a".repeat(MIB));
            mcpfn::sleep(Duration::from_millis(5)).await;
        }
    }

    #[tool(task = "required")]
    async fn linger(_padding: String) {
        std::future::pending().await
    }

    #[resource("x://{id}")]
    async fn item(id: String) -> String {
        id
    }
}

fn with_budget(bytes: usize) -> Builder {
    server!(items).limits(|limits| limits.max_buffered_size = bytes)
}

fn padded(bytes: usize) -> Value {
    tool_call(1, "fill", json!({"bytes": 1, "padding": "a".repeat(bytes)}))
}

/// Sends the head of a request whose body has `declared` bytes, and `sent` of them.
fn begin(web: &Web, declared: usize, sent: usize) -> TcpStream {
    let mut socket = web.socket();
    write!(socket, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: {declared}\r\n\r\n")
        .unwrap();
    socket.write_all(" ".repeat(sent).as_bytes()).unwrap();
    socket
}

/// The status line of the response to a body that is declared and never sent, unless it is awaited.
fn refusal_of(web: &Web, declared: usize) -> Option<String> {
    let mut socket = begin(web, declared, 0);
    socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut response = [0; 1024];
    let count = socket.read(&mut response).ok()?;
    Some(String::from_utf8_lossy(&response[..count]).into_owned())
}

fn await_refusals(web: &Web, declared: usize) {
    eventually(|| {
        refusal_of(web, declared)
            .is_some_and(|text| text.contains(" 503 ") && text.contains(SETTING))
    });
}

#[test]
fn unfinished_bodies_fill_the_budget_and_small_requests_go_on() {
    let web = serve(with_budget(8 * MIB));
    // What is only promised holds nothing.
    let _silent: Vec<_> = (0..20).map(|_| begin(&web, 3 * MIB, 0)).collect();
    let unfinished = [(); 2].map(|()| begin(&web, 7 * MIB / 2, 3 * MIB));
    await_refusals(&web, 2 * MIB);
    // A client that writes all of its body before it reads is told why, too.
    assert_has(web.post(&padded(4 * MIB)).refused(503), SETTING);
    for small in [0, 20_000] {
        assert_eq!(text(&web.post(&padded(small)).json()), "a");
    }
    drop(unfinished);
    eventually(|| refusal_of(&web, 6 * MIB).is_none());
    assert_eq!(text(&web.post(&padded(2 * MIB)).json()), "a");
}

#[test]
fn what_streams_and_tasks_hold_is_counted() {
    let web = serve(with_budget(2 * MIB));
    let uris: Vec<_> = (0..50).map(|n| format!("x://{n:01000}")).collect();
    let listen = request(
        1,
        "subscriptions/listen",
        json!({"notifications": {"resourceSubscriptions": uris}}),
    );
    let linger = tool_call(1, "linger", json!({"padding": "a".repeat(50_000)}));
    for (holder, most) in [(listen, 8), (linger, 45)] {
        let mut held = Vec::new();
        eventually(|| web.post(&padded(60_000)).status == 200);
        let refusal = loop {
            match web.post_stateless(holder.clone()) {
                refusal if refusal.status == 503 => break refusal,
                response => held.push(response),
            }
            assert!(held.len() <= most);
        };
        assert_has(refusal.text(), SETTING);
        assert_eq!(text(&web.post(&padded(0)).json()), "a");
    }
}

#[test]
fn replies_that_nobody_reads_are_counted() {
    let web = serve(with_budget(16 * MIB));
    let large = tool_call(1, "fill", json!({"bytes": 40 * MIB}));
    // One reply may be larger than the whole budget.
    let mut unread = web.post_on_socket(&large);
    unread.read_exact(&mut [0; 100]).unwrap();
    assert_has(web.post(&large).refused(503), SETTING);
    assert_eq!(text(&web.post(&padded(0)).json()), "a");
    drop(unread);
    eventually(|| web.post(&large).status == 200);
}

#[test]
fn a_reply_over_http_sse_is_counted_once() {
    let (mut stream, web) = serve(with_budget(2 * MIB)).sse("/sse");
    web.post(&tool_call(1, "fill", json!({"bytes": MIB})));
    assert_eq!(text(&stream.event()).len(), MIB);
}

#[test]
fn a_steady_reader_is_never_cut_off() {
    let options = Options::new().idle_timeout(Duration::from_secs(2));
    let web = serve(server!(items).http(options));
    let mut socket = web.post_on_socket(&tool_call(1, "fill", json!({"bytes": 40 * MIB})));
    // In all, this takes at least three times the timeout.
    let mut piece = vec![0; MIB / 2];
    for _ in 0..80 {
        socket.read_exact(&mut piece).unwrap();
        std::thread::sleep(Duration::from_millis(75));
    }
}

#[test]
fn a_stalled_reader_is_dropped() {
    let options = Options::new().idle_timeout(Duration::from_secs(2)).max_connections(1);
    let mut chatter = stateless(tool_call(1, "chatter", json!({})));
    chatter["params"]["_meta"]["io.modelcontextprotocol/logLevel"] = "error".into();
    let web = serve(with_budget(16 * MIB).http(options));
    let mut stalled = web.mirroring(&chatter).post(&chatter);
    assert_eq!(stalled.event()["method"], "notifications/message");
    // There is room for a second connection only once the first has gone.
    let other = Web::at(&format!("http://{}/health", web.socket().peer_addr().unwrap()));
    eventually(|| other.get().status == 200);
}

#[test]
fn the_limit_on_a_result_counts_what_is_sent() {
    #[tool]
    fn quotes(count: usize) -> Vec<String> {
        vec!["\"".repeat(count)]
    }

    // Each quote takes two bytes as data, and four more in the copy as text.
    let server = server!(quotes).max_result_size(6000).build().unwrap();
    let reply = |count| call_raw(&server, "quotes", &json!({"count": count}).to_string());
    assert_has(&reply(900)["content"][0]["text"], r#"\\\"\\\""#);
    let shortened = reply(1100);
    assert_has(&shortened["content"][0]["text"], "too large to repeat as text");
    assert_eq!(shortened["structuredContent"]["result"][0], "\"".repeat(1100));
    assert_has(reply(3000), "over the limit of 6000 (`max_result_size`)");
}
