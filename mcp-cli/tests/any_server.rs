//! `mcpfn call`, on servers that do not list all that they have.

use std::process::{Command, Stdio};

use mcpfn::http::Service;
use mcpfn::prelude::*;
use mcpfn::{Builder, Kind};

/// Repeat a code.
#[tool]
fn repeat(code: &str, times: usize) -> String {
    code.repeat(times)
}

/// Serves for the rest of the test run, and gives the URL.
fn serve(builder: Builder) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let service = Service::new(builder.build().unwrap()).unwrap();
    let serving = async { service.serve(listener.try_into()?, std::future::pending()).await };
    std::thread::spawn(|| mcpfn::testing::block_on(serving).unwrap());
    url
}

/// Whether it succeeded, its stdout and its stderr.
fn mcpfn(arguments: &[&str]) -> (bool, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpfn"));
    let output = command.args(arguments).stdin(Stdio::null()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_listed_tools_schema_says_what_is_text() {
    let url = serve(server!().strict_arguments());
    let outcome = mcpfn(&["call", &url, "repeat", "code=12", "times=2"]);
    assert_eq!(outcome, (true, "1212\n".to_owned(), String::new()));
}

#[test]
fn it_calls_a_tool_that_is_not_listed() {
    let url = serve(server!().on_list(async |_, _, _| Ok(Vec::new())));
    assert!(!mcpfn(&["list", &url]).1.contains("repeat"));
    let (has_passed, stdout, stderr) = mcpfn(&["call", &url, "repeat", "code=ab", "times=2"]);
    assert_eq!((has_passed, &*stdout), (true, "abab\n"), "{stderr}");
    assert!(stderr.contains("does not list `repeat`"), "{stderr}");
    let (has_passed, _, stderr) = mcpfn(&["call", &url, "absent"]);
    assert!(!has_passed && stderr.contains("Unknown tool"), "{stderr}");
}

#[test]
fn it_calls_a_tool_of_a_server_whose_lists_fail() {
    let failing = async |_, kind: Kind, _| -> Result<Vec<Value>> { bail!("No {kind}s today.") };
    let url = serve(server!().on_list(failing));
    let (has_passed, _, stderr) = mcpfn(&["list", &url]);
    assert!(!has_passed && stderr.contains("No tools today."), "{stderr}");
    let (has_passed, stdout, stderr) = mcpfn(&["call", &url, "repeat", "code=ab", "times=2"]);
    assert_eq!((has_passed, &*stdout), (true, "abab\n"), "{stderr}");
}

#[test]
fn a_call_is_a_task_only_if_it_must_be_and_a_long_error_is_whole() {
    #[tool(task)]
    fn chatty(ctx: Ctx) {
        ctx.log(LogLevel::Info, "working");
    }
    #[tool(task = "required")]
    fn slow() -> &'static str {
        "done"
    }
    #[prompt]
    fn wordy() -> Result<String> {
        bail!("{}the end", "word ".repeat(1000))
    }
    let url = serve(server!());
    assert_eq!(mcpfn(&["call", &url, "chatty"]).2, "info: working\n");
    assert_eq!(mcpfn(&["call", &url, "slow"]).1, "done\n");
    assert!(mcpfn(&["prompt", &url, "wordy"]).2.ends_with("the end\n"));
}

#[test]
fn it_answers_sampling_and_roots() {
    #[tool]
    async fn survey(ctx: Ctx) -> Result<String> {
        let roots = ctx.roots("roots").await?;
        let reply = ctx.sample("colour", "Name a colour.").await?.text();
        Ok(format!("{reply} {}", Vec::from_iter(roots.iter().map(|root| &*root.uri)).join(" ")))
    }
    let url = serve(server!());
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("my root #1");
    std::fs::create_dir_all(&folder).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpfn"));
    command.args(["call", &url, "survey", "--roots"]).arg(&folder);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), b"Teal\r\n").unwrap();
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(err.contains("[user] Name a colour."), "{err}");
    assert!(out.starts_with("Teal file:///") && out.ends_with("/my%20root%20%231\n"), "{out}");

    assert!(mcpfn(&["call", &url, "survey"]).2.contains("no reply was typed"));
    assert!(mcpfn(&["call", &url, "survey", "--roots", "absent"]).2.contains("takes a folder"));
}

fn file_of(name: &str, servers: Value) -> String {
    let path = format!("{}/{name}.json", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, json!({"mcpServers": servers}).to_string()).unwrap();
    path
}

#[test]
fn a_check_fails_on_any_fault() {
    let entry = json!({"url": serve(server!(repeat))});
    let good = mcpfn(&["proxy", &file_of("good", json!({"up": entry})), "--check"]);
    assert_eq!(good, (true, "up\n  tool     up_repeat\n".to_owned(), String::new()));
    let file = file_of("bad", json!({"up": entry, "typo": {"command": "/no/such/program"}}));
    let (has_passed, stdout, _) = mcpfn(&["proxy", &file, "--check"]);
    assert!(
        !has_passed && stdout.contains("up_repeat") && stdout.contains("fault: `typo`"),
        "{stdout}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_gateway_takes_its_children_and_theirs_with_it() {
    use std::time::{Duration, Instant};

    let ids = format!("{}/children", env!("CARGO_TARGET_TMPDIR"));
    let _ = std::fs::remove_file(&ids);
    // It writes its id and its child's once it has been spoken to, and heeds neither EOF nor a signal.
    let script = r#"trap '' TERM HUP IO; sleep 60 & read -r line; echo $$ $! >"$0"; wait"#;
    let file = file_of("stubborn", json!({"up": {"command": "sh", "args": ["-c", script, ids]}}));
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpfn"));
    let mut gateway = command.args(["proxy", &file]).stdin(Stdio::piped()).spawn().unwrap();
    let until = |holds: &dyn Fn() -> bool| {
        let start = Instant::now();
        while !holds() && start.elapsed() < Duration::from_secs(30) {
            std::thread::sleep(Duration::from_millis(20));
        }
        holds()
    };
    let running = || {
        let ids = std::fs::read_to_string(&ids).unwrap_or_default();
        let statuses = ids
            .split_whitespace()
            .flat_map(|id| std::fs::read_to_string(format!("/proc/{id}/status")));
        statuses.filter(|status| !status.contains("zombie")).count()
    };
    let has_started = until(&|| running() == 2);
    gateway.kill().unwrap();
    gateway.wait().unwrap();
    assert!(has_started && until(&|| running() == 0));
}

#[test]
fn a_flag_that_names_no_operation_is_refused() {
    let document = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&document, "openapi: 3.0.0\npaths: {/it: {get: {operationId: op}}}").unwrap();
    let serve = ["openapi", document.path().to_str().unwrap(), "--base-url", "http://127.0.0.1:1"];
    for flag in [["--rename", "opp=other"], ["--describe", "opp=Text."], ["--tag", "opp"]] {
        let (has_passed, _, stderr) = mcpfn(&[&serve[..], &flag].concat());
        assert!(!has_passed && stderr.contains("opp"), "{stderr}");
    }
    assert!(
        mcpfn(&[&serve[..], &["--rename", "op=other", "--describe", "other=Text."]].concat()).0
    );
}
