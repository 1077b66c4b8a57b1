//! stdio, on a real child process.

use std::io::Write;
use std::process::ExitStatus;
use std::time::Duration;

use mcpfn::{Value, json};

use crate::support::process::{Process, example};
use crate::support::*;

fn start() -> Process {
    Process::start(&mut example("fixture"))
}

fn ping(id: u32) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "ping"})
}

#[track_caller]
fn assert_alive(server: &mut Process) {
    assert_eq!(server.ask(ping(99)), json!({"jsonrpc": "2.0", "id": 99, "result": {}}));
}

#[track_caller]
fn await_tally(server: &mut Process, tally: &str) {
    eventually(|| text(&server.ask(tool_call("tally", "tally", json!({})))) == tally);
}

#[test]
fn stray_output_goes_to_stderr_and_children_see_no_input() {
    let mut server = start();
    let reply = server.ask(tool_call(1, "noisy", json!({})));
    assert_eq!(text(&reply), ExitStatus::default().to_string());
    assert_has(server.logged("stray child"), "stray print");
    assert_alive(&mut server);
    assert_eq!(server.finish(), "");
}

#[test]
fn a_child_that_outlives_the_server_holds_neither_of_its_pipes_open() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut server = Process::start(
        example("fixture").env("FIXTURE_PART", "parent").env("FIXTURE_LINGER_WHILE", file.path()),
    );
    server.logged("lingering");
    assert_alive(&mut server);
    let mut input = server.child.stdin.take().unwrap();
    server.child.kill().unwrap();
    server.exit();
    let mut output = server.stdout.take().unwrap();
    let reader = std::thread::spawn(move || std::io::read_to_string(&mut output).unwrap());
    eventually(|| reader.is_finished());
    assert_eq!(reader.join().unwrap(), "");
    eventually(|| input.write_all(b"\n").is_err());
}

#[test]
fn a_large_message_arrives_whole_in_both_directions() {
    let mut server = start();
    let sent: String = (0..400_000).map(|line| format!("{line}\u{e9}\r\n")).collect();
    let reply = server.ask(tool_call(1, "echo", json!({"text": sent})));
    assert!(text(&reply) == sent, "the text came back changed");
}

#[test]
fn untidy_input_is_read_and_garbage_is_answered() {
    let mut server = start();
    server.write(format!("\u{feff}{}\r\n\r\n\n  \n", ping(1)));
    assert_eq!(server.receive()["id"], 1);
    for garbage in [&b"hello\n"[..], b"\xff\xfe\n", b"{\"jsonrpc\":\n"] {
        server.write(garbage);
        assert_eq!(server.receive()["error"]["code"], -32700);
    }
    let line = format!("{}\n", ping(2));
    server.write(&line[..15]);
    std::thread::sleep(Duration::from_millis(50));
    server.write(&line[15..]);
    assert_eq!(server.receive()["id"], 2);
    server.write(ping(3).to_string());
    assert_has(server.finish(), r#""id":3"#);
}

#[test]
fn a_line_over_the_limit_is_refused_without_being_held() {
    let mut server = start();
    server.write(r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":""#);
    for _ in 0..200 {
        server.write(vec![b'x'; 1 << 20]);
    }
    server.write("\"}}\n");
    let refusal = server.receive();
    assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&json!(7), &json!(-32600)));
    assert_has(&refusal["error"]["message"], "Limits::max_message_size");
    server.write(format!(
        "{{\"params\":{{\"id\":1,\"name\":\"{}\"}},\"jsonrpc\":\"2.0\",\"id\":8}}\r\n",
        "x".repeat(17 << 20)
    ));
    assert_eq!(server.receive()["id"], 8);
    assert_alive(&mut server);
    #[cfg(target_os = "linux")]
    assert!(server.peak_memory() < 80 << 10);
}

#[test]
fn closing_the_input_lets_calls_finish_within_a_deadline() {
    let mut server = start();
    server.send(tool_call(1, "block", json!({"stubborn": true})));
    server.send(tool_call(2, "wait", json!({"millis": 100})));
    assert_eq!(text(&server.finish().parse().unwrap()), "Waited.");
    assert!(server.exit().success());
}

#[test]
fn closing_the_input_fails_a_waiting_question() {
    let mut server = start();
    server.ask(initialize("2025-11-25"));
    assert_eq!(
        server.ask(tool_call(1, "delete", json!({"id": 1})))["method"],
        "elicitation/create"
    );
    assert_has(text(&server.finish().parse().unwrap()), "cannot be answered");
}

#[test]
fn a_broken_pipe_or_a_signal_ends_the_process_whatever_is_running() {
    let endings: &[_] = if cfg!(unix) { &["pipe", "TERM", "INT"] } else { &["pipe"] };
    for &ending in endings {
        let mut server = start();
        server.send(tool_call(1, "block", json!({"stubborn": true})));
        await_tally(&mut server, "[1, 0, 0]");
        if ending == "pipe" {
            server.stdout = None;
            server.send(ping(2));
        } else {
            server.signal(ending);
        }
        assert!(server.exit().success(), "{ending}");
    }
}

#[test]
fn requests_are_answered_before_initialize() {
    let mut server = start();
    for discover in [
        request(1, "server/discover", json!({})),
        stateless(request(1, "server/discover", json!({}))),
    ] {
        assert_eq!(server.ask(discover)["result"]["supportedVersions"][0], "2026-07-28");
    }
    assert_eq!(text(&server.ask(tool_call(2, "echo", json!({"text": "early"})))), "early");
    assert_eq!(server.ask(initialize("2025-06-18"))["result"]["protocolVersion"], "2025-06-18");
}

#[test]
fn a_client_that_stops_reading_costs_bounded_memory_and_loses_nothing() {
    let mut server = start();
    server.send(tool_call("wait", "wait", json!({"millis": 600_000})));
    await_tally(&mut server, "[1, 0, 0]");
    // 200 MiB of replies are asked for before any is read.
    for id in 0..2000 {
        server.send(tool_call(id, "echo", json!({"text": "x".repeat(100), "times": 1000})));
    }
    server.send(tool_call("withdrawn", "wait", json!({"millis": 1})));
    server.send(cancellation("withdrawn"));
    server.send(cancellation("wait"));
    server.send(tool_call("tally", "tally", json!({})));
    std::thread::sleep(Duration::from_millis(500));
    for id in 0..2000 {
        assert_eq!(server.receive()["id"], id);
    }
    assert_eq!(text(&server.receive()), "[1, 1, 0]");
    #[cfg(target_os = "linux")]
    assert!(server.peak_memory() < 60 << 10);
}

#[test]
fn cancellations_and_answers_get_through_when_every_slot_is_taken() {
    let mut server = Process::start(example("fixture").env("FIXTURE_SLOTS", "2"));
    server.ask(initialize("2025-11-25"));
    server.send(tool_call(1, "wait", json!({"millis": 600_000})));
    let question = server.ask(tool_call(2, "delete", json!({"id": 1})));
    assert_has(
        &server.ask(tool_call(3, "echo", json!({"text": "x"})))["error"]["message"],
        "Limits::max_in_flight",
    );
    assert_eq!(text(&server.ask(agreement(&question))), "Deleted.");
    server.send(tool_call(4, "wait", json!({"millis": 600_000})));
    server.send(cancellation(1));
    await_tally(&mut server, "[2, 1, 0]");
}

#[test]
fn a_burst_waits_for_slots_that_keep_coming_free() {
    let mut server = Process::start(example("fixture").env("FIXTURE_SLOTS", "2"));
    for id in 0..300 {
        server.send(tool_call(id, "mirror", json!({})));
    }
    for _ in 0..300 {
        assert_eq!(server.receive()["result"]["isError"], false);
    }
}

#[test]
fn a_panic_or_a_slow_plain_fn_touches_no_other_call() {
    let mut server = start();
    server.send(tool_call(1, "block", json!({})));
    for tool in ["panic_plain", "panic_async"] {
        let reply = server.ask(tool_call(2, tool, json!({})));
        assert_eq!(reply["result"]["isError"], true);
        assert_eq!(text(&reply), "Internal error. The server's log has the details.");
    }
    server.logged("hunter2");
    await_tally(&mut server, "[1, 0, 0]");
}

#[test]
fn a_cancelled_call_stops_and_says_nothing_more() {
    let mut server = start();
    let mut block = tool_call("a\u{e9}", "block", json!({}));
    block["params"]["_meta"] = json!({"progressToken": 1});
    server.send(block);
    server.send(stateless(tool_call(2, "wait", json!({"millis": 600_000}))));
    await_tally(&mut server, "[2, 0, 0]");
    server.write(cancellation("ID").to_string().replace("ID", r"a\u00e9") + "\n");
    server.send(cancellation(2));
    await_tally(&mut server, "[2, 2, 0]");
    assert_eq!(server.finish(), "");
}

#[test]
fn an_envelope_that_could_be_read_two_ways_is_refused() {
    let mut server = start();
    for (members, why) in [
        (r#""method":"ping","method":"tools/list""#, "`method` appears twice"),
        (
            r#""method":"ping","params":{"name":"a"},"params":{"name":"b"}"#,
            "`params` appears twice",
        ),
        (r#""method":"ping","m\u0065thod":"tools/list""#, "`method` appears twice"),
        (r#""method":"ping","Method":"tools/list""#, "`Method` must be spelled `method`"),
        (r#""method":"ping","paramſ":{}"#, "must be spelled `params`"),
        (
            r#""method":"tools/call","params":{"name":"echo","NAME":"delete"}"#,
            "must be spelled `name`",
        ),
    ] {
        server.write(format!("{{\"jsonrpc\":\"2.0\",\"id\":5,{members}}}\n"));
        let refusal = server.receive();
        assert_eq!((&refusal["id"], &refusal["error"]["code"]), (&json!(5), &json!(-32600)));
        assert_has(&refusal["error"]["message"], why);
    }
}

/// Node.js gives its children these on Unix, and pipes on Windows.
#[test]
#[cfg(unix)]
fn sockets_work_as_pipes_do() {
    use std::io::{BufRead, BufReader};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let input = OwnedFd::from(theirs.try_clone().unwrap());
    let output = OwnedFd::from(theirs);
    let mut child = example("demo").stdin(input).stdout(output).spawn().unwrap();
    writeln!(ours, "{}", ping(1)).unwrap();
    assert_has(BufReader::new(ours).lines().next().unwrap().unwrap(), r#""result":{}"#);
    assert!(child.wait().unwrap().success());
}

#[test]
fn files_work_as_pipes_do() {
    let input = tempfile::NamedTempFile::new().unwrap();
    let output = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, tool_call(1, "add", json!({"a": 1, "b": 2})).to_string()).unwrap();
    assert!(
        example("demo")
            .stdin(input.reopen().unwrap())
            .stdout(output.reopen().unwrap())
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(text(&std::fs::read_to_string(&output).unwrap().parse().unwrap()), "3");
}

#[test]
fn an_empty_answer_fails_its_question_and_a_stateless_one_needs_no_input() {
    let mut server = start();
    server.ask(initialize("2025-11-25"));
    let question = server.ask(tool_call(1, "delete", json!({"id": 1})));
    assert_has(
        text(&server.ask(json!({"jsonrpc": "2.0", "id": question["id"], "result": null}))),
        "it gave no result",
    );
    let mut job = stateless(tool_call(2, "job", json!({"millis": 100, "ask": true})));
    job["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
        json!({"elicitation": {}});
    server.send(job);
    assert_has(server.finish(), "input_required");
}
