//! What a message becomes in memory. It is measured by counting allocations on the serving thread.

use std::collections::{BTreeMap, HashSet};

use mcpfn::prelude::*;
use mcpfn::testing::block_on;
use mcpfn::{Builder, Call, Server};

use crate::support::web::Web;
use crate::support::*;

const MIB: usize = 1 << 20;

mod items {
    use super::*;

    #[data]
    #[serde(untagged)]
    pub enum Either {
        Many { many: Vec<u8> },
        One(u8),
    }

    #[tool]
    async fn open(
        ctx: Ctx,
        _any: Option<Value>,
        _map: Option<BTreeMap<String, u8>>,
        _set: Option<HashSet<Vec<u8>>>,
    ) -> bool {
        ctx.progress(1.0, None);
        ctx.client().can_ask() || ctx.meta("other").is_some()
    }

    #[tool]
    async fn typed(_either: Option<Either>) {}

    #[tool]
    async fn sum(#[arg(header)] _region: Option<String>, numbers: Vec<u8>) -> usize {
        numbers.len()
    }

    #[tool]
    async fn join(words: Vec<String>) -> usize {
        words.len()
    }

    #[tool]
    async fn ask(ctx: Ctx) -> Result<bool> {
        Ok(ctx.confirm("sure", "Sure?").await?)
    }

    #[prompt]
    async fn greet(_name: Option<String>) {}

    #[resource("x://{id}")]
    async fn item(id: u8) -> u8 {
        id
    }
}

/// JSON of about `size` bytes, in each of the shapes that cost most.
fn shapes(size: usize) -> [String; 5] {
    let list = |item: &str| format!("[{}0]", format!("{item},").repeat(size / (item.len() + 1)));
    let members: String = (0..size / 10).map(|n| format!(r#""{n:05x}":0,"#)).collect();
    [
        list("[[[[0]]]]"),
        list("0"),
        format!(r#"{{{members}"z":0}}"#),
        format!(r#""{}""#, "a".repeat(size)),
        format!(r#""{}""#, list("[[[[0]]]]")),
    ]
}

/// `message`, with `large` at the JSON pointer `place`.
fn with_large(message: &Value, place: &str, large: &str) -> String {
    let mut message = message.clone();
    *message.pointer_mut(place).unwrap() = "LARGE".into();
    message.to_string().replace(r#""LARGE""#, large)
}

/// The most memory that serving `line` took, and what came back.
fn over_stdio(server: &Server, line: &str) -> (usize, String) {
    let input = format!("{}\n{line}\n", initialize("2025-11-25"));
    let mut output = Vec::new();
    let cost = allocation_counter::measure(|| {
        block_on(mcpfn::stdio::serve_on(server.clone(), input.as_bytes(), &mut output)).unwrap();
    });
    (cost.bytes_max as usize, String::from_utf8(output).unwrap())
}

fn over_http(server: &Server, message: &Value, line: &str) -> usize {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let web = Web::at(&format!("http://{}/mcp", listener.local_addr().unwrap()));
    let service = mcpfn::http::Service::new(server.clone()).unwrap();
    let (answered, is_answered) = tokio::sync::oneshot::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let is_stateless = message.to_string().contains("2026-07-28");
            let web = if is_stateless { web.mirroring(message) } else { web.session("2025-11-25") };
            web.send("POST", line);
            drop(answered);
        });
        let serve = async {
            service
                .serve(listener.try_into().unwrap(), async { drop(is_answered.await) })
                .await
                .unwrap();
        };
        allocation_counter::measure(|| block_on(serve)).bytes_max as usize
    })
}

fn places(value: &Value, pointer: String, found: &mut Vec<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        places(inner, format!("{pointer}/{}", key.replace('/', "~1")), found);
    }
    found.push(pointer);
}

fn every_kind_of_message() -> Vec<Value> {
    let mut call =
        stateless(tool_call(1, "open", json!({"any": 0, "map": {}, "set": [], "other": 0})));
    call["params"]["inputResponses"] = json!({"sure": {"action": "accept", "content": {}}});
    call["params"]["_meta"]["progressToken"] = 1.into();
    call["params"]["_meta"]["other"] = 1.into();
    call["params"]["_meta"]["io.modelcontextprotocol/clientInfo"] = 1.into();
    let mut retry = stateless(tool_call(1, "sum", json!({"region": null, "numbers": []})));
    retry["params"]["requestState"] = "x".into();
    let completion = json!({"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "name", "value": ""}});
    let mut all = vec![
        call,
        retry,
        tool_call(1, "typed", json!({"either": {"many": []}})),
        initialize("2025-11-25"),
        request(1, "prompts/get", json!({"name": "greet", "arguments": {"name": ""}})),
        request(1, "completion/complete", completion),
        request(1, "logging/setLevel", json!({"level": "info"})),
        stateless(request(1, "server/discover", json!({}))),
        stateless(request(
            1,
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": []}}),
        )),
        cancellation(1),
        json!({"jsonrpc": "2.0", "id": 1, "result": {"content": {}}}),
        json!({"jsonrpc": "2.0", "id": 1, "error": {"message": ""}}),
    ];
    let each = |methods: &[&str], params: Value| -> Vec<_> {
        methods.iter().map(|method| request(1, method, params.clone())).collect()
    };
    let lists =
        ["ping", "tools/list", "prompts/list", "resources/list", "resources/templates/list"];
    all.extend(each(&lists, json!({"cursor": ""})));
    all.extend(each(
        &["resources/read", "resources/subscribe", "resources/unsubscribe"],
        json!({"uri": ""}),
    ));
    let tasks = each(
        &["tasks/get", "tasks/update", "tasks/cancel"],
        json!({"taskId": "a", "inputResponses": {}}),
    );
    all.extend(tasks.into_iter().map(stateless));
    all
}

#[test]
fn a_large_value_in_any_field_costs_a_small_multiple_of_itself() {
    let size = MIB + MIB / 8;
    let server = server!(items).limits(|limits| limits.max_parsed_size = size).build().unwrap();
    let shapes = shapes(size);
    let mut random = fastrand::Rng::with_seed(17);
    let mut has_tried = HashSet::new();
    for message in every_kind_of_message() {
        let mut all = Vec::new();
        places(&message, String::new(), &mut all);
        // The envelope and `_meta` are read in one way, whatever the method.
        all.retain(|place| {
            let is_shared = !place.starts_with("/params") || place.contains("_meta");
            !is_shared || has_tried.insert(place.clone())
        });
        for place in all {
            let [first, second] = [(); 2].map(|()| random.usize(..shapes.len()));
            let on_stdio = over_stdio(&server, &with_large(&message, &place, &shapes[first])).0;
            let on_http =
                over_http(&server, &message, &with_large(&message, &place, &shapes[second]));
            for (cost, shape) in [(on_stdio, first), (on_http, second)] {
                assert!(cost < 8 * size, "{cost} bytes for shape {shape} at {place} of {message}");
            }
        }
    }
}

#[test]
fn the_largest_message_of_the_worst_shape_takes_under_100_mb() {
    let server = server!(items).build().unwrap();
    let [nested, ..] = shapes(16 * MIB - 1000);
    let messages = every_kind_of_message();
    let unasked = json!({"jsonrpc": "2.0", "id": 1, "result": {"content": {}}});
    let named = "`Limits::max_parsed_size`";
    for (line, expected) in [
        (with_large(&messages[0], "/params/inputResponses/sure/content", &nested), named),
        (with_large(&messages[1], "/params/arguments/numbers", &nested), named),
        (
            with_large(
                &tool_call(1, "join", json!({"words": 0})),
                "/params/arguments/words",
                &shapes(4 * MIB)[1],
            ),
            "expected a string",
        ),
        (
            with_large(&messages[3], "/params/capabilities", &shapes(MIB - 9000)[0]),
            "4 MiB when parsed",
        ),
        (with_large(&unasked, "/result/content", &nested), "serverInfo"),
        (with_large(&unasked, "/result/content", &nested) + "}", "Parse error"),
    ] {
        let (cost, output) = over_stdio(&server, &line);
        assert!(cost < 100_000_000, "{cost}");
        assert_has(output, expected);
    }
}

#[test]
fn a_long_list_of_numbers_is_taken_unless_middleware_would_make_a_tree_of_it() {
    async fn look(call: Call) -> Result<Output> {
        call.arguments()?;
        call.run().await
    }

    let arguments = format!(r#"{{"numbers": {}}}"#, shapes(MIB)[1]);
    let reply = |builder: Builder| call_raw(&builder.build().unwrap(), "sum", &arguments);
    assert_eq!(reply(server!(items))["structuredContent"]["result"], MIB / 2 + 1);
    assert_has(reply(server!(items).middleware(look)), "`Limits::max_parsed_size`");
}

#[test]
fn answers_that_a_request_state_carries_are_counted() {
    #[tool]
    async fn twice(ctx: Ctx) -> Result<bool> {
        Ok(ctx.confirm("one", "One?").await? | ctx.confirm("two", "Two?").await?)
    }

    let with_budget = |bytes| {
        server!(twice)
            .key("ab".repeat(32))
            .limits(|limits| limits.max_buffered_size = bytes)
            .build()
            .unwrap()
    };
    let mut call = stateless(tool_call(1, "twice", json!({})));
    let heavy: Value = shapes(20_000)[0].parse().unwrap();
    call["params"]["inputResponses"] = json!({"one": {"action": "accept", "other": heavy}});
    let paused = &exchange(&with_budget(64 * MIB), &[call.to_string()])[0]["result"];
    call["params"]["inputResponses"] = json!({});
    call["params"]["requestState"] = paused["requestState"].clone();
    assert_has(&exchange(&with_budget(MIB), &[call.to_string()])[0], "`Limits::max_buffered_size`");
}

#[test]
fn an_answer_that_is_too_large_fails_its_question_at_once() {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    let server = server!(items).limits(|limits| limits.max_message_size = MIB).build().unwrap();
    let [nested, _, _, long, _] = shapes(MIB);
    let heavy = format!("[{}0]", &nested[1..][..500_000]);
    for (answer, setting) in [
        (format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{{"a":{long}}}}}"#), "max_message_size"),
        (format!(r#"{{"result":{{"a":{long}}},"jsonrpc":"2.0","id":ID}}"#), "max_message_size"),
        (format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{{"a":{heavy}}}}}"#), "max_parsed_size"),
    ] {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        let (input, output) = tokio::io::split(theirs);
        let client = async {
            let (from_server, mut to_server) = tokio::io::split(ours);
            let mut lines = BufReader::new(from_server).lines();
            let mut send = async |line: String| {
                to_server.write_all((line + "\n").as_bytes()).await.unwrap();
                let next = tokio::time::timeout(TIMEOUT, lines.next_line()).await.unwrap();
                next.unwrap().unwrap().parse::<Value>().unwrap()
            };
            send(initialize("2025-11-25").to_string()).await;
            let question = send(tool_call(7, "ask", json!({})).to_string()).await;
            assert_has(
                text(&send(answer.replace("ID", &question["id"].to_string())).await),
                setting,
            );
        };
        block_on(async {
            tokio::join!(mcpfn::stdio::serve_on(server.clone(), input, output), client)
        })
        .0
        .unwrap();
    }
}
