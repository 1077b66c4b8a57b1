//! Polls and streams.

use mcpfn::prelude::*;
use mcpfn::store::Memory;
use mcpfn::testing::{Client, Watched, block_on};
use mcpfn::{Builder, Kind};

use super::{Board, board, next, on_site, site};
use crate::support::process::{Process, example};
use crate::support::web::serve;
use crate::support::*;

async fn poll(client: &Client, name: &str, more: Value) -> Value {
    let mut params =
        json!({"name": name, "arguments": if name == "archived" { json!({}) } else { site() }});
    params.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    client.request("events/poll", params).await.unwrap()
}

fn summary(result: &Value) -> String {
    let texts = result["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| event["data"]["text"].as_str().unwrap());
    let flags = ["truncated", "hasMore"].into_iter().filter(|flag| result[flag] == true);
    Vec::from_iter(texts.chain(flags)).join(" ")
}

/// Served without a store, every `board` would open the same file in the user's data folder.
fn board_in_memory() -> Builder {
    board().store(Memory::new(100, 1 << 20)).key("ab".repeat(32))
}

#[test]
fn an_event_is_listed_with_both_of_its_schemas() {
    let server = board().build().unwrap();
    let listed = block_on(async { Client::connect(&server).await.events().await }).unwrap();
    assert_eq!(names_in(&listed), "any_comment archived comment_added");
    assert_eq!(listed[2]["inputSchema"]["required"], json!(["project"]));
    assert_eq!(listed[2]["delivery"], json!(["push", "poll", "webhook"]));
    assert!(
        listed.iter().all(|event| event["payloadSchema"]["required"] == json!(["project", "text"]))
    );

    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, mcpfn::testing::manifest(&server)).unwrap();
    mcpfn::testing::assert_compatible(&server, saved.path());
    let without = board().filter(|item| item.kind() != Kind::Event).build().unwrap();
    assert!(
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            mcpfn::testing::assert_compatible(&without, saved.path())
        }))
        .is_err()
    );
    block_on(async {
        without.emit(&on_site("a")).await.unwrap();
        assert_eq!(
            Client::connect(&without)
                .await
                .request("events/list", json!({}))
                .await
                .unwrap_err()
                .code,
            -32601
        );
        assert_has(
            server.emit(&json!({})).await.unwrap_err(),
            "No `#[event]` of this server has the payload",
        );
        assert_has(
            server.emit(&on_site(&"a".repeat(250_000))).await.unwrap_err(),
            "may have 250000 bytes",
        );
    });
}

#[test]
fn a_poll_goes_on_from_its_cursor_on_any_replica() {
    let store = Memory::new(100, 1 << 20);
    let replica = || board().store(store.clone()).key("ab".repeat(32)).build().unwrap();
    let (one, other) = (replica(), replica());
    block_on(async {
        one.emit(&on_site("before")).await.unwrap();
        let (first, second) = (Client::connect(&one).await, Client::connect(&other).await);
        let start = poll(&first, "comment_added", json!({})).await;
        assert_eq!(summary(&start), "");
        one.emit_with_id("evt_1", &on_site("a")).await.unwrap();
        second.call("comment", json!({"project": "other", "text": "x"})).await.unwrap();
        other.emit(&on_site("b")).await.unwrap();
        let some =
            poll(&second, "comment_added", json!({"cursor": start["cursor"], "maxEvents": 1}))
                .await;
        assert_eq!(
            (summary(&some), &some["events"][0]["eventId"]),
            ("a hasMore".to_owned(), &json!("evt_1"))
        );
        let rest = poll(&first, "comment_added", json!({"cursor": some["cursor"]})).await;
        assert_eq!(summary(&rest), "b");
        assert_eq!(
            summary(&poll(&second, "comment_added", json!({"cursor": rest["cursor"]})).await),
            ""
        );
    });
}

#[test]
fn each_kind_of_gap_is_reported() {
    let server = board().limits(|limits| limits.max_events = 3).build().unwrap();
    block_on(async {
        let client = Client::connect(&server).await;
        let start = poll(&client, "comment_added", json!({})).await["cursor"].take();
        for text in ["a", "b", "c", "d", "e", "f"] {
            server.emit(&on_site(text)).await.unwrap();
        }
        let trimmed = poll(&client, "comment_added", json!({"cursor": start})).await;
        assert_eq!(summary(&trimmed), "d e f truncated");

        // It has lost the log, and has entries at the same positions.
        let restarted = board().build().unwrap();
        for text in ["g", "h"] {
            restarted.emit(&on_site(text)).await.unwrap();
        }
        for cursor in [start, json!("made up"), json!("99999999999999999999.x")] {
            assert_eq!(
                summary(
                    &poll(
                        &Client::connect(&restarted).await,
                        "comment_added",
                        json!({"cursor": cursor})
                    )
                    .await
                ),
                "g h truncated"
            );
        }
        for text in ["poison", "i"] {
            server.emit(&on_site(text)).await.unwrap();
        }
        assert_eq!(
            summary(&poll(&client, "comment_added", json!({"cursor": trimmed["cursor"]})).await),
            "i truncated"
        );
        mcpfn::sleep(std::time::Duration::from_millis(20)).await;
        assert_eq!(
            summary(
                &poll(
                    &client,
                    "comment_added",
                    json!({"cursor": trimmed["cursor"], "maxAgeMs": 5})
                )
                .await
            ),
            "truncated"
        );
    });
}

#[test]
fn a_subscription_is_checked_at_its_start_and_at_each_event() {
    let server = board().allow(|item| item.name() == "archived", ["group:eng"]).build().unwrap();
    let state = server.state::<Board>().unwrap();
    block_on(async {
        let client =
            Client::builder(&server).caller(Caller::new("ada")).hide_errors().connect().await;
        for (name, arguments, code) in [
            ("comment_add", site(), -32023),
            ("archived", json!({}), -32023),
            ("any_comment", json!({}), -32024),
            ("comment_added", json!({}), -32602),
        ] {
            assert_eq!(client.watch(name, arguments).await.err().unwrap().code, code, "{name}");
        }
        let mut watch = client.watch("comment_added", site()).await.unwrap();
        // A failure that may pass loses nothing.
        *state.is_down.lock().unwrap() = true;
        server.emit(&on_site("a")).await.unwrap();
        let failure = client.notification("notifications/events/error").await.unwrap();
        assert!(!failure.to_string().contains("hunter2"));
        *state.is_down.lock().unwrap() = false;
        assert_eq!(next(&mut watch).await, "a");

        state.banned.lock().unwrap().push("ada".to_owned());
        server.emit(&on_site("b")).await.unwrap();
        assert_has(next(&mut watch).await, "Some(-32024)");
        let removed = Client::connect(&server).await;
        let mut watch = removed.watch("any_comment", json!({})).await.unwrap();
        server.remove(Kind::Event, "any_comment");
        removed.notification("notifications/events/list_changed").await.unwrap();
        assert_has(next(&mut watch).await, "Some(-32023)");
    });
}

#[test]
fn a_source_with_its_own_history_is_asked_for_what_came_after_a_cursor() {
    let server = board().build().unwrap();
    let add = |text| server.state::<Board>().unwrap().history.lock().unwrap().push(on_site(text));
    add("before");
    block_on(async {
        let client = Client::connect(&server).await;
        let mut watch = client.watch("archived", json!({})).await.unwrap();
        ["a", "b"].into_iter().for_each(add);
        assert_eq!([next(&mut watch).await, watch.cursor().unwrap()], ["a", "2"]);
        assert_eq!(next(&mut watch).await, "b");
        let some = poll(&client, "archived", json!({"cursor": "0", "maxEvents": 2})).await;
        assert_eq!((summary(&some), &some["cursor"]), ("before a hasMore".to_owned(), &json!("2")));
        assert_eq!(summary(&poll(&client, "archived", json!({"cursor": "9"})).await), "truncated");
    });
}

#[test]
fn a_mounted_servers_events_stay_apart_from_its_neighbours() {
    let outer = Builder::new("outer", "1")
        .mount("a", board().build().unwrap())
        .mount("b", board().build().unwrap());
    let outer = outer.build().unwrap();
    block_on(async {
        let client = Client::connect(&outer).await;
        let mut watch = client.watch("b_comment_added", site()).await.unwrap();
        for tool in ["a_comment", "b_comment"] {
            client.call(tool, json!({"project": "site", "text": tool})).await.unwrap();
        }
        assert_eq!(next(&mut watch).await, "b_comment");
    });
}

#[test]
fn our_client_gets_them_over_http_and_through_a_gateway() {
    let direct = format!("{}/mcp", serve(board_in_memory()).origin);
    let gateway =
        format!("{}/mcp", serve(Builder::new("gateway", "1").proxy("up", &*direct)).origin);
    block_on(async {
        for (url, prefix) in [(direct, ""), (gateway, "up_")] {
            let client = mcpfn::client::Client::connect(url).await.unwrap();
            let request = || client.watch(&format!("{prefix}comment_added"), site());
            let mut watches = [request().await.unwrap(), request().polling().await.unwrap()];
            let start = watches[0].cursor().unwrap();
            for text in ["a", "b"] {
                client.call(&format!("{prefix}comment"), on_site(text)).await.unwrap();
            }
            for watch in watches.iter_mut().chain([&mut request().after(start).await.unwrap()]) {
                assert_eq!([next(watch).await, next(watch).await], ["a", "b"]);
            }
            let Watched::Gap = request().after("0.x").await.unwrap().next().await.unwrap() else {
                panic!()
            };
        }
    });
}

#[test]
fn a_quiet_stream_has_heartbeats_and_its_headers_are_checked() {
    let web = serve(board_in_memory());
    let request = stateless(request(
        7,
        "events/stream",
        json!({"name": "comment_added", "arguments": site(), "heartbeatMs": 1}),
    ));
    let headed = web.mirroring(&request).with("mcp-name", "comment_added");
    assert_has(headed.post(&request).refused(400), "Header mismatch");
    let mut stream = headed.with("mcp-param-project", "site").post(&request);
    let (active, heartbeat) = (stream.event(), stream.event());
    assert_eq!(
        (&active["params"]["heartbeatMs"], &heartbeat["method"]),
        (&json!(1000), &json!("notifications/events/heartbeat"))
    );
    assert_eq!(
        heartbeat["params"],
        json!({"cursor": active["params"]["cursor"], "_meta": {"io.modelcontextprotocol/subscriptionId": 7}})
    );
}

#[test]
fn the_command_line_lists_and_watches_events() {
    let folder = tempfile::tempdir().unwrap();
    let program = |words: &str| {
        let mut command = example("events");
        command.args(words.split(' ')).env("MCPFN_SQLITE_PATH", folder.path().join("store"));
        command
    };
    assert_has(
        String::from_utf8_lossy(&program("events").output().unwrap().stdout),
        "comment_added(project: string) -> {project: string, text: string}",
    );
    let mut watching = Process::start(&mut program("watch comment_added project=site --count 1"));
    watching.logged("Watching");
    for text in ["a", "b"] {
        assert!(
            program(&format!("call comment project=site text={text}"))
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    let line = watching.receive();
    assert!(line["data"]["text"] == "a" && watching.exit().success());
    let rest = format!(
        "watch comment_added project=site --count 1 --cursor {}",
        line["cursor"].as_str().unwrap()
    );
    assert_eq!(Process::start(&mut program(&rest)).receive()["data"]["text"], "b");
}

#[test]
fn the_card_needs_a_token_unless_it_is_published() {
    use mcpfn::http::{Auth, Options};

    let guarded = || {
        board_in_memory()
            .description("A board.")
            .http(Options::new().public_url("https://mcp.example.com/mcp").auth(Auth::token("t")))
    };
    let private = serve(guarded()).path("/mcp/server-card");
    assert_eq!(private.get().status, 401);
    let card: Value = private.bearer("t").get().text().parse().unwrap();
    assert_eq!(
        (&card["name"], &card["description"]),
        (&json!("com.example.mcp/board"), &json!("A board."))
    );
    assert_eq!(card["remotes"][0]["url"], "https://mcp.example.com/mcp");

    let public = serve(guarded().server_card("com.example/board"))
        .path("/mcp/server-card")
        .with("origin", "https://other.example");
    let response = public.get();
    assert_eq!(
        [response.header("content-type"), response.header("access-control-allow-origin")],
        ["application/mcp-server-card+json", "*"]
    );
    assert_eq!(public.with("if-none-match", response.header("etag")).get().status, 304);
    assert_has(response.text(), "com.example/board");
}
