//! The envelope, the handshake and the lists, at each revision.

use std::time::Duration;

use mcpfn::testing::{block_on, each_revision};
use mcpfn::{Builder, Item, Revision, Value, json};

use crate::support::*;

fn tool(name: impl Into<String>) -> Item {
    Item::tool(name, |_, ()| async { Ok("done") })
}

#[test]
fn initialize_grants_what_it_can() {
    let server = fixture()
        .instructions("Be kind.")
        .title("Fixture")
        .icon("https://example.com/i.png")
        .build()
        .unwrap();
    for (asked, granted) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("2026-07-28", "2025-11-25"),
        ("1.0", "2025-11-25"),
    ] {
        let result = &exchange(&server, &[initialize(asked).to_string()])[0]["result"];
        assert_eq!(result["protocolVersion"], granted);
        assert_eq!(result["instructions"], "Be kind.");
        assert_eq!(
            result["serverInfo"],
            json!({"name": "mcpfn", "version": server.version(), "title": "Fixture", "icons": [{"src": "https://example.com/i.png"}]})
        );
    }
}

#[test]
fn capabilities_follow_from_what_is_registered() {
    #[mcpfn::tool]
    fn lone() {}
    let declared = |builder: Builder| {
        let discovery = exchange(
            &builder.build().unwrap(),
            &[request(1, "server/discover", json!({})).to_string()],
        );
        discovery[0]["result"]["capabilities"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(declared(mcpfn::server!(lone)), ["tools"]);
    let everything = ["tools", "resources", "prompts", "completions", "logging", "extensions"];
    assert_eq!(declared(fixture()), everything);
    assert_eq!(declared(Builder::new("empty", "1").dynamic()), everything);
}

#[test]
fn only_the_stateless_revision_types_its_results_and_hints_at_caching() {
    let cached =
        Item::resource("x://cached", |_, ()| async { Ok("text") }).ttl(Duration::from_secs(60));
    let server = fixture().item(cached).list_ttl(Duration::from_secs(5)).build().unwrap();
    each_raw_revision(&server, async |client| {
        let lists = ["tools/list", "resources/list", "resources/templates/list", "prompts/list"]
            .map(|method| (method, json!({}), json!(5000)));
        let others = [
            ("resources/read", json!({"uri": "x://cached"}), json!(60_000)),
            ("tools/call", json!({"name": "tally"}), Value::Null),
            ("prompts/get", json!({"name": "review", "arguments": {"id": "1"}}), Value::Null),
        ];
        for (method, params, ttl) in lists.into_iter().chain(others) {
            let result = client.send(method, params).await.unwrap();
            let found = json!([
                result["resultType"],
                result["ttlMs"],
                result["cacheScope"],
                result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"]
            ]);
            match client.revision {
                Revision::V2026_07_28 => assert_eq!(
                    found,
                    json!(["complete", ttl, ttl.as_u64().map(|_| "private"), "mcpfn"]),
                    "{method}"
                ),
                _ => assert_eq!(found, json!([null, null, null, null]), "{method}"),
            }
        }
    });
}

#[test]
fn each_revision_has_its_own_methods_and_codes() {
    each_raw_revision(&fixture().build().unwrap(), async |client| {
        let is_latest = client.revision == Revision::LATEST;
        assert_eq!(
            client.send("ping", json!({})).await.err().map(|error| error["code"].clone()),
            is_latest.then_some(json!(-32601))
        );
        assert_eq!(client.send("nothing/here", json!({})).await.unwrap_err()["code"], -32601);
        for uri in ["notes://999", "other://1"] {
            let missing = client.send("resources/read", json!({"uri": uri})).await.unwrap_err();
            assert_eq!(
                json!([missing["code"], missing["data"]]),
                json!([if is_latest { -32602 } else { -32002 }, {"uri": uri}])
            );
        }
    });
}

#[test]
fn pages_are_in_a_stable_order_and_survive_changes() {
    let server = Builder::new("paged", "1")
        .items(["d", "b", "e", "a", "c"].map(tool))
        .limits(|limits| limits.page_size = 2)
        .build()
        .unwrap();
    let names = |tools: &[Value]| {
        tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect::<String>()
    };
    each_revision(&server, async |client| {
        assert_eq!(names(&client.tools().await.unwrap()), "abcde")
    });
    block_on(async {
        let client = Raw::connect(&server).await;
        let first = client.send("tools/list", json!({"cursor": null})).await.unwrap();
        server.remove(mcpfn::Kind::Tool, "b");
        let second =
            client.send("tools/list", json!({"cursor": first["nextCursor"]})).await.unwrap();
        assert_eq!(names(second["tools"].as_array().unwrap()), "cd");
        assert_eq!(
            client.send("tools/list", json!({"cursor": "made up"})).await.unwrap_err()["code"],
            -32602
        );
    });
}

#[test]
fn batches_are_served_where_the_revision_has_them() {
    let server = fixture().build().unwrap();
    let batch = json!([
        tool_call(1, "wait", json!({"millis": 1})),
        cancellation(9),
        5,
        request(2, "ping", json!({})),
        initialize("2025-03-26")
    ])
    .to_string();
    let replies = exchange(
        &server,
        &[
            initialize("2025-03-26").to_string(),
            json!([cancellation(9)]).to_string(),
            batch.clone(),
        ],
    );
    let outcomes: Vec<_> = replies[1]
        .as_array()
        .unwrap()
        .iter()
        .map(|reply| json!([reply["id"], reply["error"]["code"]]))
        .collect();
    assert_eq!(json!(outcomes), json!([[null, -32600], [2, null], [0, -32600], [1, null]]));
    assert_has(
        &exchange(&server, &[initialize("2025-06-18").to_string(), batch])[1]["error"]["message"],
        "no batches",
    );
}

#[test]
fn bad_messages_get_their_error_and_the_server_goes_on() {
    let deep = tool_call(1, "mirror", json!({"any": "DEEP"}))
        .to_string()
        .replace("\"DEEP\"", &("[".repeat(100_000) + &"]".repeat(100_000)));
    let versioned = |meta| request(1, "tools/list", json!({"_meta": meta})).to_string();
    let cases = [
        ("[]".to_owned(), -32600, "batch"),
        ("7".to_owned(), -32600, "objects"),
        (r#"{"id":1,"method":"ping"}"#.to_owned(), -32600, "jsonrpc"),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#.to_owned(), -32600, "`id`"),
        (r#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#.to_owned(), -32600, "`id`"),
        (r#"{"jsonrpc":"2.0","id":1,"method":7}"#.to_owned(), -32600, "`method`"),
        (deep, -32600, "Limits::max_depth"),
        (
            request(1, "tools/call", json!({"name": 7})).to_string(),
            -32602,
            "`params.name` must be a string",
        ),
        (
            request(1, "initialize", json!({"junk": "x".repeat(2 << 20)})).to_string(),
            -32602,
            "at most 1 MiB",
        ),
        (tool_call(1, "echo", json!("hi")).to_string(), -32602, "must be an object"),
        (
            request(1, "resources/read", json!({"uri": "x".repeat(9000)})).to_string(),
            -32602,
            "Limits::max_uri_size",
        ),
        (
            versioned(json!({"io.modelcontextprotocol/protocolVersion": "2099-01-01"})),
            -32022,
            "Unsupported",
        ),
        (
            versioned(json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"})),
            -32602,
            "clientCapabilities",
        ),
        (versioned(json!({"io.modelcontextprotocol/logLevel": "loud"})), -32602, "log level"),
    ];
    let lines: Vec<_> = cases
        .iter()
        .map(|case| case.0.clone())
        .chain([request(2, "ping", json!({})).to_string()])
        .collect();
    let replies = exchange(&fixture().build().unwrap(), &lines);
    for ((_, code, why), reply) in cases.iter().zip(&replies) {
        assert_eq!(reply["error"]["code"], *code, "{reply}");
        assert_has(&reply["error"]["message"], why);
    }
    assert_eq!(replies[cases.len()]["id"], 2);
}

#[test]
fn a_slow_call_times_out_and_names_the_setting() {
    #[mcpfn::tool(timeout = "20ms")]
    async fn hang() {
        std::future::pending().await
    }
    let reply = call(&mcpfn::server!(hang).build().unwrap(), "hang", json!({}));
    assert_eq!(
        (reply.is_error(), reply.text().as_str()),
        (true, "Timed out after 20ms (the tool's `timeout`).")
    );
    let server =
        fixture().limits(|limits| limits.call_timeout = Duration::from_millis(20)).build().unwrap();
    assert_has(call(&server, "block", json!({})).text(), "Limits::call_timeout");
    let unlimited = fixture().limits(|limits| limits.call_timeout = Duration::MAX).build().unwrap();
    assert_eq!(call(&unlimited, "wait", json!({"millis": 1})).text(), "Waited.");
}

#[test]
fn an_unknown_name_suggests_the_nearest() {
    each_revision(&fixture().build().unwrap(), async |client| {
        assert_eq!(
            client.call("serach", json!({})).await.unwrap_err().message,
            "Unknown tool: `serach`. Did you mean `search`?"
        );
        assert_eq!(
            client.prompt("Review", json!({})).await.unwrap_err().message,
            "Unknown prompt: `Review`. Did you mean `review`?"
        );
        assert_eq!(
            client.call("zzz", json!({})).await.unwrap_err().message,
            "Unknown tool: `zzz`."
        );
    });
}

#[test]
fn the_replies_to_a_batch_are_bounded() {
    let server = fixture().limits(|limits| limits.max_message_size = 1000).build().unwrap();
    let batch = json!([1, 2].map(|id| tool_call(id, "echo", json!({"text": "x", "times": 1000}))));
    let replies = exchange(&server, &[batch.to_string()]).remove(0);
    assert_eq!((text(&replies[0]).len(), &replies[1]["id"]), (1000, &json!(2)));
    assert_has(&replies[1]["error"], "Limits::max_message_size");
}
