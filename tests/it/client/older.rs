//! Connecting to servers that are old, restarted or behind a balancer.

use mcpfn::client::{Client, ErrorKind};
use mcpfn::testing::block_on;
use mcpfn::{LogLevel, Revision, json};

use crate::support::assert_has;
use crate::support::mock::*;

fn error(id: &mcpfn::Value, code: i32, message: &str) -> mcpfn::Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

#[test]
fn however_the_probe_fails_initialize_is_tried() {
    let failures: [fn() -> Answer; 5] = [
        hanging,
        || plain(401, ""),
        || plain(403, ""),
        || plain(500, "oops"),
        || plain(200, "<html>"),
    ];
    for failure in failures {
        block_on(async {
            let mock = Mock::start(move |seen, _| match seen.method() {
                "server/discover" => failure(),
                _ => seen.as_old_server("s"),
            })
            .await;
            let client = Client::builder().bearer("good").connect(mock.url()).await.unwrap();
            assert_eq!(client.call("a", ()).await.unwrap().text(), "done");
        });
    }
}

#[test]
fn an_earlier_revision_is_taken_from_an_error_or_a_result() {
    for (own, agreed) in
        [("2025-06-18", Revision::V2025_06_18), ("2024-10-07", Revision::V2024_11_05)]
    {
        block_on(async {
            let mock = Mock::start(move |seen, _| match seen.method() {
                "initialize"
                    if own > "2025" && seen.message["params"]["protocolVersion"] != own =>
                {
                    let mut refusal =
                        error(&seen.message["id"], -32602, "Unsupported protocol version");
                    refusal["error"]["data"] =
                        json!({"supported": [own], "requested": "2025-11-25"});
                    plain(200, refusal)
                }
                "initialize" => seen.result(json!({"protocolVersion": own, "capabilities": {}})),
                _ => seen.as_old_server(""),
            })
            .await;
            assert_eq!(Client::connect(mock.url()).await.unwrap().revision(), agreed);
        });
    }
}

#[test]
fn a_server_that_never_answers_about_logging_can_be_used() {
    block_on(async {
        let mock = Mock::start(|seen, _| match seen.method() {
            "initialize" => seen
                .result(json!({"protocolVersion": "2025-11-25", "capabilities": {"logging": {}}})),
            "logging/setLevel" => hanging(),
            _ => seen.as_old_server(""),
        })
        .await;
        let client =
            Client::builder().on_log(LogLevel::Info, |_| {}).connect(mock.url()).await.unwrap();
        assert_eq!(client.call("a", ()).await.unwrap().text(), "done");
        assert_eq!(mock.count("logging/setLevel"), 1);
    });
}

#[test]
fn each_connection_sends_back_its_own_cookies() {
    block_on(async {
        let mock = Mock::start(|seen, mock| match seen.method() {
            "initialize" => {
                let cookie = format!("replica={}; Path=/; HttpOnly", mock.count("initialize"));
                with(seen.as_old_server("s"), "set-cookie", &cookie)
            }
            "tools/call" => seen.result(saying(seen.header("cookie"))),
            _ => seen.as_old_server("s"),
        })
        .await;
        let builder = Client::builder().header("Cookie", "own=1");
        let first = builder.clone().connect(mock.url()).await.unwrap();
        let second = builder.connect(mock.url()).await.unwrap();
        assert_eq!(first.call("a", ()).await.unwrap().text(), "own=1; replica=1");
        assert_eq!(second.call("a", ()).await.unwrap().text(), "own=1; replica=2");
    });
}

#[test]
fn a_compressed_reply_is_decoded_within_the_limit() {
    for coding in ["gzip", "deflate"] {
        block_on(async {
            let mock = Mock::start(move |seen, _| {
                let answer = match seen.message["params"]["name"].as_str() {
                    Some("large") => seen.result(saying(&"x".repeat(1 << 20))),
                    Some("stream") => {
                        events(format!("data: {}\n\n", seen.response(saying("done"))))
                    }
                    _ => seen.as_new_server(),
                };
                with(answer, "content-encoding", coding)
            })
            .await;
            let builder = Client::builder().limits(|limits| limits.max_message_size = 100_000);
            let client = builder.connect(mock.url()).await.unwrap();
            assert_eq!(client.call("stream", ()).await.unwrap().text(), "done");
            assert_eq!(client.call("large", ()).await.unwrap_err().kind(), ErrorKind::Limit);
        });
    }
}

#[test]
fn a_redirect_is_followed_or_its_url_is_given() {
    block_on(async {
        let mock = Mock::start(|seen, _| match seen.path.as_str() {
            "/301" | "/302" => with(
                plain(seen.path[1..].parse().unwrap(), ""),
                "location",
                &format!("{}/", seen.path),
            ),
            "/old" => with(plain(302, ""), "location", "/new?key=secret"),
            _ => seen.as_new_server(),
        })
        .await;
        for path in ["/301", "/302"] {
            let client = Client::builder()
                .bearer("token")
                .connect(mock.origin.clone() + path)
                .await
                .unwrap();
            assert_eq!(client.call("a", ()).await.unwrap().text(), "done");
        }
        let refusal = Client::connect(mock.origin.clone() + "/old").await.unwrap_err();
        assert_has(refusal, &format!("redirects to {}/new (302", mock.origin));
    });
}

#[test]
fn a_lost_session_is_told_from_a_tools_error_by_the_id_and_not_by_words() {
    for (status, repeats_id) in [(400, false), (404, false), (400, true), (404, true)] {
        block_on(async {
            let mock = Mock::start(move |seen, mock| {
                let id = &seen.message["id"];
                match (seen.header("mcp-session-id"), seen.message["params"]["name"].as_str()) {
                    ("1", _) if !id.is_null() => plain(
                        status,
                        error(
                            if repeats_id { id } else { &mcpfn::Value::Null },
                            -32000,
                            "Who are you?",
                        ),
                    ),
                    (_, Some("train")) => {
                        plain(status, error(id, -32000, "training session 7 is not found"))
                    }
                    _ => seen.as_old_server(&mock.count("initialize").to_string()),
                }
            })
            .await;
            let client = Client::connect(mock.url()).await.unwrap();
            assert_eq!(client.call("a", ()).await.unwrap().text(), "done");
            assert_has(client.call("train", ()).await.unwrap_err(), "training session 7");
            assert_eq!([mock.count("initialize"), mock.count("tools/call")], [2, 3]);
        });
    }
}
