//! The three generations of HTTP, over real sockets.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use mcpfn::http::Options;
use mcpfn::testing::block_on;
use mcpfn::{Value, json};

use crate::support::process::{Process, example};
use crate::support::web::{Web, serve};
use crate::support::*;

fn echo() -> Value {
    tool_call(1, "echo", json!({"text": "hi"}))
}

#[track_caller]
fn await_tally(web: &Web, tally: &str) {
    eventually(|| text(&web.post(&tool_call(0, "tally", json!({}))).json()) == tally);
}

fn with_progress(mut request: Value) -> Value {
    request["params"]["_meta"]["progressToken"] = "p".into();
    request
}

#[test]
fn accept_and_content_type_are_read_generously() {
    let web = serve(fixture());
    for accept in ["*/*", "", "application/json", "text/html, application/*;q=0.1"] {
        assert_eq!(text(&web.with("accept", accept).post(&echo()).json()), "hi");
    }
    assert_eq!(text(&web.with("accept", "text/event-stream").post(&echo()).event()), "hi");
    assert_eq!(
        text(
            &web.with("content-type", "Application/JSON; charset=utf-8")
                .path("/mcp/")
                .post(&echo())
                .json()
        ),
        "hi"
    );
    let slow = with_progress(tool_call(1, "wait", json!({"millis": 1})));
    assert_eq!(text(&web.with("accept", "application/json").post(&slow).json()), "Waited.");
    web.with("accept", "text/html").post(&echo()).refused(406);
    assert_has(
        web.with("content-type", "application/x-www-form-urlencoded").post(&echo()).refused(415),
        "application/json",
    );
    assert_has(web.send("POST", "{").refused(400), "Parse error");
    assert_eq!(web.send("POST", "{").json().get("id"), None);
    assert_has(web.path("/").post(&echo()).refused(404), "/mcp");
    web.get().refused(405);
    assert_eq!(web.post(&cancellation(1)).status, 202);
    assert_eq!(
        web.path("/health").with("host", "probe.internal").get().json(),
        json!({"status": "ok"})
    );
}

#[test]
fn stateless_requests_have_their_headers_checked_and_their_own_statuses() {
    #[mcpfn::tool]
    fn route(#[arg(header = "Region")] region: &str, #[arg(header)] _shard: Option<i64>) -> &str {
        region
    }
    let web = serve(fixture().mount("", mcpfn::server!(route).build().unwrap()));
    let call = stateless(tool_call(1, "route", json!({"region": "Zürich", "shard": 42})));
    let matching = web
        .mirroring(&call)
        .with("mcp-param-region", "=?base64?WsO8cmljaA==?=")
        .with("mcp-param-shard", "42.0");
    assert_eq!(
        text(
            &matching
                .with("mcp-session-id", "ignored")
                .with("mcp-name", "=?base64?cm91dGU=?=")
                .post(&call)
                .json()
        ),
        "Zürich"
    );
    for (name, value) in [
        ("mcp-method", ""),
        ("mcp-method", "Tools/Call"),
        ("mcp-name", "echo"),
        ("mcp-protocol-version", ""),
        ("mcp-param-region", ""),
        ("mcp-param-region", "=?base64?!?="),
        ("mcp-param-shard", "43"),
    ] {
        let response = matching.with(name, value).post(&call);
        assert_eq!(
            (response.status, &response.json()["error"]["code"]),
            (400, &json!(-32020)),
            "{name}: {value}"
        );
    }
    let twice = call.to_string().replace("\"shard\":", "\"shard\":null,\"shard\":");
    assert_has(matching.with("mcp-param-shard", "").send("POST", twice).refused(400), "once");
    web.post_stateless(request(1, "ping", json!({}))).refused(404);
    assert_eq!(web.post(&request(1, "nothing", json!({}))).status, 200);
    assert_has(
        web.with("mcp-protocol-version", "1999-01-01").post(&echo()).refused(400),
        "Unsupported",
    );
    let mut delete = stateless(tool_call(1, "delete", json!({"id": 1})));
    delete["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    assert_has(web.mirroring(&delete).post(&delete).refused(400), "does not support elicitation");
    let listed = &web.post_stateless(request(1, "tools/list", json!({}))).json()["result"];
    assert_eq!(
        json!([listed["resultType"], listed["ttlMs"], listed["cacheScope"]]),
        json!(["complete", 0, "public"])
    );
}

#[test]
fn a_reply_is_a_stream_only_when_it_must_be() {
    let web = serve(fixture());
    assert_eq!(text(&web.post(&tool_call(1, "wait", json!({"millis": 50}))).json()), "Waited.");
    let mut stream = web.post(&with_progress(tool_call(1, "wait", json!({"millis": 30}))));
    let events = [(); 4].map(|()| stream.event());
    assert_eq!(
        json!([
            events[0]["params"]["progress"],
            events[1]["params"]["progress"],
            text(&events[2]),
            events[3]
        ]),
        json!([0.0, 20.0, "Waited.", null])
    );

    let chatty = serve(fixture().http(Options::new().keep_alive(Duration::from_millis(20))));
    let mut silent = chatty.post_stateless(tool_call(1, "block", json!({})));
    assert_eq!(silent.header("x-accel-buffering"), "no");
    assert_eq!([silent.block(), silent.block()], [": keep-alive\n\n"; 2]);
}

#[test]
fn a_session_has_questions_a_stream_and_an_end() {
    let web = serve(fixture());
    let session = web.session("2025-11-25");
    session.post(&request(1, "resources/subscribe", json!({"uri": "notes://1"}))).json();
    let mut replaced = session.get();
    let mut stream = session.get();
    assert_eq!(replaced.event(), Value::Null);
    let mut call = session.post(&tool_call(2, "delete", json!({"id": 1})));
    let answer = agreement(&call.event());
    // Another session cannot answer for this one.
    let refusal = json!({"jsonrpc": "2.0", "id": answer["id"], "result": {"action": "decline"}});
    assert_eq!(
        [web.session("2025-11-25").post(&refusal).status, session.post(&answer).status],
        [202; 2]
    );
    assert_eq!(text(&call.event()), "Deleted.");
    assert_eq!(stream.event()["params"]["uri"], "notes://1");
    assert_eq!(session.send("DELETE", ()).status, 200);
    assert_eq!(stream.event(), Value::Null);
    session.post(&echo()).refused(404);
    web.with("mcp-session-id", "made-up").post(&echo()).refused(404);
}

#[test]
fn a_session_ends_after_its_ttl_however_much_it_is_used() {
    let ttl = Duration::from_secs(2);
    let web = serve(fixture().limits(|limits| limits.session_ttl = ttl));
    let start = Instant::now();
    let session = web.session("2025-11-25");
    eventually(|| session.post(&echo()).status != 200);
    // Its token holds the expiry in whole seconds, rounded down.
    assert!(start.elapsed() >= ttl - Duration::from_secs(1), "it lasted {:?}", start.elapsed());
    assert_has(session.post(&echo()).refused(404), "Start a new one");
    eventually(|| web.session("2025-11-25").post(&echo()).status == 200);
}

#[test]
fn overlapping_posts_with_one_id_each_get_their_own_reply() {
    let session = serve(fixture()).session("2025-06-18");
    let mut first = session.post(&tool_call(1, "delete", json!({"id": 1})));
    assert_eq!(text(&session.post(&echo()).json()), "hi");
    session.post(&agreement(&first.event()));
    assert_eq!(text(&first.event()), "Deleted.");
}

#[test]
fn hanging_up_cancels_only_a_stateless_call() {
    let web = serve(fixture());
    let endless = tool_call(1, "wait", json!({"millis": 600_000}));
    for (round, wait) in [with_progress(endless.clone()), endless].into_iter().enumerate() {
        let socket = web.mirroring(&wait).post_on_socket(&stateless(wait));
        await_tally(&web, &format!("[{}, {round}, 0]", round + 1));
        drop(socket);
        await_tally(&web, &format!("[{0}, {0}, 0]", round + 1));
    }
    let session = web.session("2025-11-25");
    let mut socket =
        session.post_on_socket(&with_progress(tool_call(1, "wait", json!({"millis": 300}))));
    socket.read_exact(&mut [0]).unwrap();
    drop(socket);
    await_tally(&web, "[3, 3, 1]");
    let stream = session.post(&with_progress(tool_call(2, "wait", json!({"millis": 600_000}))));
    session.post(&cancellation(2));
    assert!(!stream.text().contains("result"));
    await_tally(&web, "[4, 4, 1]");
    // This one has sent nothing when its client goes.
    let socket = session.post_on_socket(&tool_call(3, "wait", json!({"millis": 1000})));
    eventually(|| text(&web.post(&tool_call(0, "tally", json!({}))).json()).starts_with("[5,"));
    drop(socket);
    await_tally(&web, "[5, 5, 2]");
}

#[test]
fn no_response_repeats_a_header_of_an_earlier_request() {
    let web = serve(fixture()).with("x-secret", "hunter2");
    for _ in 0..3 {
        let mut names =
            Vec::from_iter(web.post(&echo()).headers.keys().map(|name| name.to_string()));
        names.sort();
        assert_eq!(names, ["content-length", "content-type", "date"]);
    }
}

#[test]
fn foreign_origins_and_hosts_are_refused_by_name() {
    let web = serve(
        fixture().http(
            Options::new()
                .auth(mcpfn::http::Auth::none())
                .public_url("https://Example.com:443/api/mcp/")
                .allow_origin("https://app.test/")
                .allow_host("internal"),
        ),
    );
    for (name, value) in [
        ("host", "example.com"),
        ("host", "internal:80"),
        ("host", "192.0.2.7:8000"),
        ("host", "[::1]"),
        ("host", "localhost:1"),
        ("origin", "https://example.com"),
        ("origin", "https://app.test"),
        ("origin", "http://localhost:6274"),
    ] {
        assert_eq!(web.with(name, value).post(&echo()).status, 200, "{value}");
    }
    for (name, value) in [
        ("host", "evil.test"),
        ("host", "localhost.evil.test"),
        ("origin", "http://example.com"),
        ("origin", "null"),
        ("origin", "http://192.0.2.7"),
        ("origin", "http://localhost.evil.test"),
    ] {
        assert_has(
            web.with(name, value).post(&echo()).refused(403),
            &format!("or `http::Options::allow_{name}`"),
        );
    }
    assert_eq!(web.path("/api/mcp").post(&echo()).status, 200);
    assert_has(web.path("/sse").get().block(), "data: /api/messages?sessionId=");
    let bare = fixture().http(Options::new().allow_origin("app.test")).build().unwrap();
    assert_has(mcpfn::http::Service::new(bare).err().unwrap(), "needs its scheme");
}

#[test]
fn oversized_slow_and_surplus_clients_are_turned_away() {
    let web = serve(
        fixture()
            .limits(|limits| limits.max_message_size = 1000)
            .http(Options::new().idle_timeout(Duration::from_millis(200))),
    );
    let answer = |sent: &str| {
        let mut socket = web.socket();
        let mut received = String::new();
        socket.write_all(sent.as_bytes()).unwrap();
        socket.read_to_string(&mut received).unwrap();
        received
    };
    let head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\n";
    assert_has(
        answer(&format!("{head}transfer-encoding: chunked\r\n\r\n3e9\r\n{}\r\n", "x".repeat(1001))),
        "413",
    );
    assert_has(answer(&format!("{head}content-length: 1001\r\n\r\n")), "Limits::max_message_size");
    assert_has(answer(&format!("{head}content-length: 10\r\n\r\n{{")), "408");
    assert_eq!([answer(""), answer("PRI"), answer(head)], ["", "", ""]);
    // A call that takes longer than that is not idle.
    assert_eq!(text(&web.post(&tool_call(1, "wait", json!({"millis": 700}))).json()), "Waited.");

    let narrow = serve(
        fixture().limits(|limits| limits.max_streams = 1).http(Options::new().max_connections(2)),
    );
    let _stream = narrow.sse("/sse");
    assert_has(narrow.path("/sse").get().refused(503), "Limits::max_streams");
    let _idle = narrow.socket();
    assert_has(
        Web::at(&format!("{}/mcp", narrow.origin)).post(&echo()).refused(503),
        "Options::max_connections",
    );
}

#[test]
fn http_sse_asks_questions_and_can_be_turned_off() {
    let (mut stream, messages) = serve(fixture()).sse("/sse");
    messages.post(&initialize("2024-11-05"));
    assert_eq!(stream.event()["result"]["protocolVersion"], "2024-11-05");
    let slow = messages.post(&tool_call(1, "delete", json!({"id": 1})));
    assert_eq!((slow.status, slow.text().as_str()), (202, ""));
    messages.post(&agreement(&stream.event()));
    assert_eq!(text(&stream.event()), "Deleted.");
    let disguised = messages.mirroring(&tool_call(1, "tally", json!({})));
    assert_has(disguised.post(&stateless(echo())).refused(400), "`mcp-name` is `tally`");
    assert_has(disguised.post(&json!([echo()])).refused(400), "no batches");
    assert_has(messages.path("/messages").post(&echo()).refused(400), "sessionId");
    serve(fixture().http(Options::new().sse(false))).path("/sse").get().refused(404);
}

#[test]
fn http2_is_served_on_the_same_port() {
    let web = serve(fixture());
    let reply = block_on(async {
        let socket = tokio::net::TcpStream::connect(&web.origin[7..]).await.unwrap();
        let (mut sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(socket))
                .await
                .unwrap();
        tokio::spawn(connection);
        let request =
            hyper::Request::post(format!("{}/mcp", web.origin))
                .body(Full::<hyper::body::Bytes>::from(echo().to_string()));
        sender.send_request(request.unwrap()).await.unwrap().collect().await.unwrap().to_bytes()
    });
    assert_eq!(text(&serde_json::from_slice(&reply).unwrap()), "hi");
}

#[test]
fn a_session_outlives_a_restart_and_a_rotation_of_keys() {
    let old = "11".repeat(32);
    let new = "22".repeat(32);
    let start = |keys: &str| Process::http(example("fixture").env("MCPFN_KEY", keys));

    let (first, web) = start(&old);
    let session = web.session("2025-11-25");
    drop(first);
    for (keys, status) in
        [(old.clone(), 200), (format!("{new}, {old}\n"), 200), (new, 404), (String::new(), 404)]
    {
        let (_process, web) = start(&keys);
        assert_eq!(session.via(&web).post(&echo()).status, status, "{keys}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn sessions_cost_no_memory() {
    let (process, web) = Process::http(&mut example("fixture"));
    let open = |count| {
        for _ in 0..count {
            web.post(&initialize("2025-11-25")).json();
        }
    };
    let oldest = web.session("2025-11-25");
    open(500);
    let before = process.peak_memory();
    open(10_000);
    // The kernel's count is approximate, so the second reading can be the lower one.
    assert!(process.peak_memory() < before + 1024);
    assert_eq!(oldest.post(&echo()).status, 200);
}

#[test]
#[cfg(unix)]
fn sigterm_ends_streams_lets_calls_finish_and_exits_with_zero() {
    let (mut process, web) = Process::http(&mut example("fixture"));
    let mut listening =
        web.post_stateless(request(1, "subscriptions/listen", json!({"notifications": {}})));
    let mut standing = web.session("2025-11-25").get();
    let (mut sse, messages) = web.sse("/sse");
    let _stubborn = web.post_on_socket(&tool_call(1, "block", json!({"stubborn": true})));
    await_tally(&web, "[1, 0, 0]");
    messages.post(&tool_call(1, "wait", json!({"millis": 400})));
    let call = web.post(&with_progress(tool_call(1, "wait", json!({"millis": 300}))));
    process.signal("TERM");
    assert_eq!(listening.event()["method"], "notifications/subscriptions/acknowledged");
    assert_eq!(listening.event()["method"], "notifications/cancelled");
    assert_eq!(listening.event()["result"]["resultType"], "complete");
    assert_eq!(standing.event(), Value::Null);
    assert_has(call.text(), "Waited.");
    assert_eq!(text(&sse.event()), "Waited.");
    assert!(process.exit().success());
}

#[test]
fn an_abandoned_question_gives_up_its_slot() {
    let web = serve(fixture().limits(|limits| limits.max_in_flight = 1));
    let mut socket =
        web.session("2025-11-25").post_on_socket(&tool_call(1, "delete", json!({"id": 1})));
    socket.read_exact(&mut [0]).unwrap();
    assert_has(web.post(&echo()).refused(503), "Limits::max_in_flight");
    drop(socket);
    eventually(|| web.post(&echo()).status == 200);
}

#[test]
fn a_question_that_is_given_up_is_withdrawn() {
    let delete = tool_call(1, "delete", json!({"id": 1}));
    let web = serve(fixture());
    let session = web.session("2025-11-25");
    let (mut sse, messages) = web.sse("/sse");
    let mut call = session.post(&delete);
    messages.post(&initialize("2024-11-05"));
    sse.event();
    messages.post(&delete);
    for (stream, client) in [(&mut call, &session), (&mut sse, &messages)] {
        let question = stream.event();
        client.post(&cancellation(1));
        assert_eq!(stream.event(), cancellation(question["id"].clone()));
    }
    let hasty = serve(fixture().limits(|limits| limits.answer_timeout = Duration::from_millis(50)));
    let mut call = hasty.session("2025-11-25").post(&delete);
    let question = call.event();
    assert_eq!(call.event(), cancellation(question["id"].clone()));
    assert_has(text(&call.event()), "Limits::answer_timeout");
}

#[test]
fn an_older_client_with_no_session_is_not_asked() {
    let mut delete = stateless(tool_call(1, "delete", json!({"id": 1})));
    delete["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2025-11-25".into();
    let reply = serve(fixture()).with("mcp-protocol-version", "2025-11-25").post(&delete).json();
    assert_has(text(&reply), "does not support elicitation");
}
