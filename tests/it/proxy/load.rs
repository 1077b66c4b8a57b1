//! One upstream cannot spoil the rest.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use mcpfn::client::Client;
use mcpfn::prelude::*;
use mcpfn::proxy::Upstream;
use mcpfn::testing::block_on;
use mcpfn::{Builder, Item, Kind, Revision};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::{gateway, listing, tool, until, url_of};
use crate::support::*;

#[test]
fn calls_that_hang_fill_only_their_upstreams_share() {
    let hung = || {
        url_of(
            Builder::new("hung", "1")
                .item(Item::tool("wait", |_, ()| std::future::pending::<Result<()>>())),
        )
    };
    let builder =
        gateway("a", hung()).proxy("b", hung()).proxy("good", listing(json!([tool("echo")])));
    let url = url_of(builder.limits(|limits| limits.max_in_flight = 16));
    block_on(async {
        let client = Client::builder().revision(Revision::V2025_11_25).connect(url).await.unwrap();
        let mut calls = JoinSet::new();
        for (name, refused) in [("a_wait", 12), ("b_wait", 16)] {
            (0..20).for_each(|_| drop(calls.spawn(client.call(name, ()).into_future())));
            for _ in 0..refused {
                let ended = tokio::time::timeout(TIMEOUT, calls.join_next()).await.unwrap();
                assert_has(
                    ended.unwrap().unwrap().unwrap_err(),
                    "its share of `Limits::max_in_flight`",
                );
            }
            assert_eq!(client.call("good_echo", ()).await.unwrap().text(), "echo");
        }
    });
}

/// Answers a call, or any GET, with a megabyte, and holds its end back until `gate` opens.
async fn pausing_server(gate: Arc<Semaphore>, content_type: &'static str) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |mut socket: tokio::net::TcpStream, gate: Arc<Semaphore>| async move {
        let mut request = Vec::new();
        while !(request.ends_with(b"}}")
            || request.starts_with(b"GET") && request.ends_with(b"\r\n\r\n"))
        {
            request.push(socket.read_u8().await?);
        }
        let request = String::from_utf8(request).unwrap();
        let id =
            request.split(r#""id":"#).nth(1).and_then(|rest| rest.split(',').next()).unwrap_or("0");
        let is_large = request.contains("tools/call") || request.starts_with("GET");
        let result = match is_large {
            true => mock::saying(&"x".repeat(1 << 20)),
            false => json!({"supportedVersions": ["2026-07-28"], "tools": [tool("big")]}),
        };
        let mut body = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
        if content_type == "text/event-stream" {
            body = format!("data: {body}\n\n");
        }
        let head =
            format!("HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\nconnection: close\r\n\r\n");
        let (most, end) = body.split_at(body.len() - 4);
        socket.write_all((head + most).as_bytes()).await?;
        if is_large {
            drop(gate.acquire().await);
        }
        socket.write_all(end.as_bytes()).await?;
        socket.shutdown().await?;
        socket.read_to_end(&mut Vec::new()).await
    };
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(answer(socket, gate.clone()));
        }
    });
    origin
}

#[test]
fn the_bytes_of_replies_count_as_they_are_read() {
    block_on(async {
        for way in ["application/json", "text/event-stream", "an imported API"] {
            let gate = Arc::new(Semaphore::new(0));
            let builder = match way {
                #[cfg(feature = "openapi")]
                "an imported API" => {
                    let url = pausing_server(gate.clone(), "text/plain").await;
                    let paths = json!({"/": {"get": {"operationId": "up_big"}}});
                    let document =
                        json!({"openapi": "3.1.0", "servers": [{"url": url}], "paths": paths});
                    Builder::new("api", "1")
                        .openapi(mcpfn::OpenApi::parse(document.to_string()).unwrap())
                }
                #[cfg(not(feature = "openapi"))]
                "an imported API" => continue,
                _ => gateway("up", pausing_server(gate.clone(), way).await),
            };
            let url = url_of(builder.limits(|limits| limits.max_buffered_size = 8 << 20));
            let client = Client::connect(url).await.unwrap();
            let mut calls =
                JoinSet::from_iter((0..20).map(|_| client.call("up_big", ()).into_future()));
            // No reply has ended, and there is room for at most seven.
            for _ in 0..13 {
                let ended = tokio::time::timeout(TIMEOUT, calls.join_next()).await.unwrap();
                assert_has(ended.unwrap().unwrap().unwrap().text(), "`Limits::max_buffered_size`");
            }
            gate.add_permits(1);
            calls.join_all().await;
            assert!(client.call("up_big", ()).await.unwrap().text().len() >= 1 << 20, "{way}");
        }
    });
}

#[test]
fn no_schema_panics_or_multiplies_as_it_is_made_portable() {
    let reference = |number: usize| json!({"$ref": format!("#/$defs/{number}")});
    let linked = json!({"type": "object", "properties": Value::from_iter((0..30).map(|to| (to.to_string(), reference(to))))});
    let mut tangle = linked.clone();
    tangle["$defs"] = Value::from_iter((0..30).map(|number| (number.to_string(), linked.clone())));
    let twice = |inner| json!({"type": ["object", "object"], "properties": {"a": inner}});
    let with = |property: Value| json!({"type": "object", "properties": {"a": property}});
    let schemas = [
        json!({"type": "object", "properties": [], "allOf": [{"properties": {"a": {}}}]}),
        tangle,
        with(json!({"enum": Value::from_iter((0..50_000).map(|value| value.to_string()))})),
        with(
            json!({"oneOf": Value::from_iter((0..10_000).map(|value| json!({"const": value.to_string(), "description": "A"})))}),
        ),
        (0..22).fold(json!({}), |inner, _| twice(inner)),
    ];
    let tools = schemas
        .iter()
        .enumerate()
        .map(|(number, one)| json!({"name": number.to_string(), "inputSchema": one}));
    let url =
        url_of(gateway("up", Upstream::from(listing(Value::from_iter(tools))).portable_schemas()));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        until(async || client.tools().await.unwrap().len() == schemas.len()).await;
        for (tool, schema) in client.tools().await.unwrap().iter().zip(&schemas) {
            let published = tool["inputSchema"].to_string();
            assert!(published.len() < 10 * schema.to_string().len() + 50_000, "{published:.300}");
            assert!(
                !published.contains("$ref") && !published.contains("allOf"),
                "{}",
                tool["name"]
            );
        }
    });
}

#[test]
fn a_tool_that_nests_too_deeply_costs_only_itself() {
    for depth in [55, 200, 100_000] {
        let schema =
            r#"{"type":"object","properties":{"a":"#.repeat(depth) + "{}" + &"}}".repeat(depth);
        let url =
            listing(format!(r#"[{{"name":"deep","inputSchema":{schema}}},{}]"#, tool("fine")));
        assert_eq!(super::tool_names(gateway("up", url)), "up_fine");
    }
}

#[test]
fn an_upstream_that_announces_a_change_after_every_list_is_paced() {
    let lists = Arc::new(AtomicUsize::new(0));
    let counted = lists.clone();
    let chatty =
        Builder::new("chatty", "1").item(named_tool("one")).on_list(move |ctx, _, listed| {
            counted.fetch_add(1, SeqCst);
            ctx.notifier().list_changed(Kind::Tool);
            async { Ok(listed) }
        });
    let url = url_of(gateway("up", url_of(chatty)));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        until(async || lists.load(SeqCst) >= 3).await;
        // The gaps double from 20 ms, so a slow machine only makes this count smaller.
        tokio::time::sleep(Duration::from_millis(500)).await;
        assert!(lists.load(SeqCst) < 20, "{lists:?}");
        assert_eq!(client.call("up_one", ()).await.unwrap().text(), "one");
    });
}
