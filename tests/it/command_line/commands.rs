//! The commands that every server has.

use std::process::{ExitStatus, Stdio};

use mcpfn::{Value, json};

use crate::support::process::example;
use crate::support::*;

struct Run {
    code: i32,
    out: String,
    err: String,
}

fn run_with_input(name: &str, words: &[&str], input: &str) -> Run {
    let mut child = example(name)
        .args(words)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    Run {
        code: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn run(name: &str, words: &[&str]) -> Run {
    run_with_input(name, words, "")
}

impl Run {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}", self.err);
        self.out
    }

    #[track_caller]
    fn fails_with(self, part: &str) -> String {
        assert_ne!(self.code, 0);
        assert_has(&self.err, part);
        self.out
    }
}

#[test]
fn list() {
    let expected = "
Tools
  search_docs(query: string)  [read-only]
      Find documents by their title.

Resources
  docs://guides/release  [text/plain]
      How to release.

Prompts
  review_guide(focus: \"clarity\" | \"completeness\")
      Ask for a review of the release guide.
";
    assert_eq!(run("docs", &["list"]).ok().split_once('\n').unwrap().1, expected);
    assert_has(
        run("fixture", &["list"]).ok(),
        "search(query: string, limit?: integer, tag?: string) -> [{id: integer, title: string}]",
    );
    assert_eq!(
        run("fixture", &["list", "--json"]).ok().parse::<Value>().unwrap()["resourceTemplates"][0]
            ["uriTemplate"],
        "notes://{id}"
    );
}

#[test]
fn call_types_values_by_the_schema() {
    let readme = run("docs", &["call", "search_docs", "query=release"]).ok();
    assert_has(
        include_str!("../../../README.md"),
        &format!("cargo run --example docs -- call search_docs query=release\n{readme}"),
    );
    assert_eq!(
        run(
            "fixture",
            &["call", "mirror", "text=007=x", "number=-1.5", "list=1", "list=[2,3]", "any=true"]
        )
        .ok(),
        "[\"007=x\",-1.5,[1,2,3],true]\n"
    );
    assert_eq!(run("demo", &["call", "add", r#"{"a": 1, "b": 2}"#]).ok(), "3\n");
    assert_eq!(
        run("fixture", &["call", "double", "n=18446744073709551617"]).ok(),
        "36893488147419103234\n"
    );
    assert_eq!(run("fixture", &["call", "noisy"]).ok(), format!("{}\n", ExitStatus::default()));
    assert_eq!(
        run_with_input("demo", &["call", "add", "-"], "\u{feff}{\"a\": 1, \"b\": 2}\r\n").ok(),
        "3\n"
    );
    assert_eq!(
        run("demo", &["call", "add", "a=1", "b=2", "--json"]).ok().parse::<Value>().unwrap()["structuredContent"],
        json!({"result": 3})
    );
}

#[test]
fn a_failure_exits_non_zero_and_says_why() {
    for (words, why) in [
        (&["call", "ad"][..], "Did you mean `add`?"),
        (&["call", "add", "a=x", "b=2"], "`a`: expected an integer"),
        (&["call", "add", "c=1"], "it takes `a`, `b`"),
        (&["call", "add", "1", "2"], "is not KEY=VALUE"),
        (&["call", "add", "a=1", "a=2"], "given twice"),
        (&["call", "add", "{"], "not valid JSON"),
        (&["read", "x://y"], "Resource not found"),
        #[cfg(feature = "http")]
        (&["--http", "nowhere"], "write a port, or HOST:PORT"),
        #[cfg(feature = "http")]
        (&["--http", "0", "--public-url", "example.com"], "must be a URL such as"),
        (&["call", "add", "a=1", "b=2", "--http", "8000"], "reaches no running server"),
        (&["config", "emacs"], "claude-desktop"),
    ] {
        assert_eq!(run("demo", words).fails_with(why), "");
    }
    assert_has(run("demo", &["call", "add", "--json"]).fails_with("missing"), "\"isError\": true");
}

#[test]
fn questions_are_asked_on_the_terminal() {
    let agreed = run_with_input("fixture", &["call", "delete", "id=1"], "y\n");
    assert_has(&agreed.err, "Delete \"Note 1\"?");
    assert_eq!(agreed.ok(), "Deleted.\n");
    assert_eq!(run("fixture", &["call", "delete", "id=1"]).ok(), "Kept.\n");
    assert_eq!(
        run_with_input("fixture", &["call", "order"], "\ntea\n\nSmall, Large\n").ok(),
        "{\"item\":\"tea\",\"count\":1,\"tags\":[\"Small\",\"Large\"]}\n"
    );
    assert_eq!(run("fixture", &["call", "announce", "uri=x"]).err, "info: quiet\nerror: loud\n");
}

#[test]
fn a_failed_task_exits_non_zero() {
    run("conformance", &["call", "failing_job"]).fails_with("The job failed");
}

#[test]
fn read_and_prompt() {
    assert_eq!(run("fixture", &["read", "notes://2"]).ok(), "Note 2\n");
    assert_eq!(
        run("fixture", &["prompt", "review", "id=2"]).ok(),
        "[user] Review notes://2 for clarity.\n"
    );
    assert_has(run("camera", &["read", "images://output"]).ok(), "bytes; save it with `-o FILE`");
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(
        run("camera", &["read", "images://output", "-o", file.path().to_str().unwrap()]).ok(),
        ""
    );
    assert!(std::fs::read(&file).unwrap().starts_with(&[0xff, 0xd8]));
}

#[test]
fn manifest_check_reads_a_file_however_it_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let saved = run("employees", &["manifest"]).ok();
    let check = |name, bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        run(name, &["manifest", "--check", file.path().to_str().unwrap()])
    };
    for text in [
        saved.clone(),
        saved.replace('\n', "\r\n"),
        saved.replace("  ", "\t"),
        format!("\u{feff}{}", saved.parse::<Value>().unwrap()),
    ] {
        assert_eq!(check("employees", text.as_bytes()).ok(), "No changes.\n");
    }
    let report = check("demo", saved.as_bytes()).fails_with("breaks clients");
    assert!(
        report.find("tool `getEmployee`: removed").unwrap()
            < report.find("Compatible changes:").unwrap()
    );
    let utf16: Vec<u8> =
        format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, why) in [
        (&utf16[..], "save it as UTF-8"),
        (b"", "not JSON"),
        (b"<<<<<<< HEAD", "line 1"),
        (b"[]", "not what the `manifest` command prints"),
        (br#"{"format": 2}"#, "a newer mcpfn"),
    ] {
        check("demo", bytes).fails_with(why);
    }
    run("demo", &["manifest", "--check", "no-such-file"]).fails_with("no-such-file");
}

#[test]
fn lint() {
    let clean = run("employees", &["lint"]).ok();
    assert!(
        clean.contains("  getEmployee\n") && clean.ends_with("(all tools)\n\nNo warnings.\n"),
        "{clean}"
    );
    assert_has(
        run("fixture", &["lint"]).fails_with("need a look"),
        "warning: resource `notes://{id}`",
    );
}

#[test]
fn config() {
    let program = example("files").get_program().to_str().unwrap().to_owned();
    let entry = json!({"type": "stdio", "command": program, "args": ["--root", "/"]});
    let snippet = |host, place| {
        let run = run("files", &["--root", "/", "config", host]);
        assert_has(&run.err, place);
        run.ok()
    };
    assert_eq!(
        snippet("vscode", ".vscode/mcp.json").parse::<Value>().unwrap(),
        json!({"servers": {"files": entry}})
    );
    assert_eq!(
        snippet("cursor", ".cursor/mcp.json").parse::<Value>().unwrap(),
        json!({"mcpServers": {"files": entry}})
    );
    assert_eq!(
        snippet("claude-desktop", "claude_desktop_config.json").parse::<Value>().unwrap()["mcpServers"]
            ["files"]["command"],
        program
    );
    let quoted = shlex::try_quote(&program).unwrap();
    assert_eq!(
        snippet("claude-code", "Run this"),
        format!("claude mcp add --transport stdio files -- {quoted} --root /\n")
    );
    assert_eq!(
        snippet("codex", "config.toml"),
        format!("codex mcp add files -- {quoted} --root /\n")
    );
    assert_eq!(
        snippet("gemini", ".gemini/settings.json").parse::<Value>().unwrap(),
        json!({"mcpServers": {"files": {"command": program, "args": ["--root", "/"]}}})
    );
    assert_eq!(
        snippet("opencode", "opencode.json").parse::<Value>().unwrap(),
        json!({"mcp": {"files": {"type": "local", "command": [program, "--root", "/"]}}})
    );
}

#[test]
#[cfg(feature = "http")]
fn config_gives_a_url_in_each_hosts_form() {
    let url = "http://127.0.0.1:8000/mcp";
    let snippet = |host| run("awkward", &["--http", "8000", "config", host]).ok();
    assert_eq!(snippet("codex"), format!("codex mcp add awkward --url {url}\n"));
    assert_eq!(snippet("claude-code"), format!("claude mcp add --transport http awkward {url}\n"));
    for (host, expected) in [
        ("cursor", json!({"mcpServers": {"awkward": {"url": url}}})),
        ("vscode", json!({"servers": {"awkward": {"type": "http", "url": url}}})),
        ("gemini", json!({"mcpServers": {"awkward": {"type": "http", "url": url}}})),
        ("opencode", json!({"mcp": {"awkward": {"type": "remote", "url": url}}})),
    ] {
        assert_eq!(snippet(host).parse::<Value>().unwrap(), expected);
    }
}

#[test]
fn config_names_an_address_that_a_client_can_use() {
    for (flag, value, url) in [
        ("--http", "0.0.0.0:80", "http://127.0.0.1:80/mcp"),
        ("--http", "[::]:80", "http://[::1]:80/mcp"),
        ("--http", "10.0.0.0:80", "http://10.0.0.0:80/mcp"),
        ("--public-url", "https://example.com/", "https://example.com/mcp"),
        ("--public-url", "https://example.com/api/tools", "https://example.com/api/tools"),
    ] {
        let snippet = run("docs", &[flag, value, "config", "cursor"]).ok();
        let snippet = snippet.parse::<Value>().unwrap();
        assert_eq!(snippet["mcpServers"]["documentation-fixture"]["url"], url);
    }
}

#[test]
#[cfg(feature = "http")]
fn config_honours_a_public_url_set_in_code() {
    let config = |flags: &[&str]| {
        let mut command = example("awkward");
        command.env("AWKWARD_URL", "https://example.com").args(["config", "codex"]).args(flags);
        let output = command.output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    let (snippet, _) = config(&["--http", "8000"]);
    assert_eq!(snippet, "codex mcp add awkward --url https://example.com/mcp\n");
    let (snippet, _) = config(&["--public-url", "https://example.org"]);
    assert_eq!(snippet, "codex mcp add awkward --url https://example.org/mcp\n");
    let (snippet, notes) = config(&[]);
    assert_has(&snippet, "codex mcp add awkward -- ");
    assert_has(&notes, "https://example.com/mcp");
}

#[test]
fn config_says_where_variables_and_a_token_go() {
    let env = r#""env": {"NAME": "value"}"#;
    for (host, variables, token) in [
        ("claude-desktop", env, "OAuth"),
        ("claude-code", "--env NAME=value", r#"--header "Authorization: Bearer $MCP_TOKEN""#),
        ("cursor", env, "Bearer ${env:MCP_TOKEN}"),
        ("vscode", env, "Bearer ${input:token}"),
        ("codex", "--env NAME=value", "--bearer-token-env-var MCP_TOKEN"),
        ("gemini", env, "Bearer ${MCP_TOKEN}"),
        ("opencode", r#""environment": {"NAME": "value"}"#, "Bearer {env:MCP_TOKEN}"),
    ] {
        assert_has(&run("docs", &["config", host]).err, variables);
        let remote = run("docs", &["config", host, "--public-url", "https://example.com"]);
        assert_has(&remote.err, token);
    }
}

#[test]
fn config_gives_claude_desktop_only_a_url_that_a_connector_can_reach() {
    let config = |flag, value| run("docs", &["config", "claude-desktop", flag, value]);
    for (flag, value) in [
        ("--http", "8000"),
        ("--http", "0.0.0.0:8000"),
        ("--public-url", "http://example.com"),
        ("--public-url", "https://localhost:8443"),
        ("--public-url", "https://[::1]:8443/mcp"),
        ("--public-url", "https://192.168.1.5"),
        ("--public-url", "https://printer.local"),
    ] {
        assert_eq!(config(flag, value).fails_with("Leave out `--http`"), "");
    }
    assert_eq!(config("--public-url", "https://example.com").ok(), "https://example.com/mcp\n");
}

#[test]
#[cfg(unix)]
fn at_a_terminal_it_explains_itself_and_draws_progress() {
    use rustix::pty;
    let shown = |words: &[&str], wanted: &str| {
        let master = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let terminal = || {
            rustix::fs::open(
                &*name,
                rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC,
                rustix::fs::Mode::empty(),
            )
            .unwrap()
        };
        let mut child = example("fixture")
            .args(words)
            .env_remove("NO_COLOR")
            .stdin(terminal())
            .stdout(terminal())
            .stderr(terminal())
            .spawn()
            .unwrap();
        let mut screen = String::new();
        let mut chunk = [0; 4096];
        while !screen.contains(wanted) {
            let count = rustix::io::read(&master, &mut chunk)
                .unwrap_or_else(|_| panic!("{wanted:?} is not in {screen:?}"));
            screen += &String::from_utf8_lossy(&chunk[..count]);
        }
        child.kill().and_then(|()| child.wait()).unwrap();
    };
    shown(&[], "waiting for a client on stdin. Try `list`");
    shown(&["call", "wait", "millis=40"], "[###############---------------]  50%");
    shown(&["list"], "\x1b[1mTools");
    shown(&["call", "echo", "text=\x1b[2J"], "\u{fffd}[2J");
}

#[test]
fn an_operator_chooses_the_schema_style() {
    let list = |style| {
        example("fixture")
            .args(["list", "--json"])
            .env("MCPFN_SCHEMA_STYLE", style)
            .output()
            .unwrap()
    };
    let is_closed = |style| {
        String::from_utf8_lossy(&list(style).stdout).contains(r#""additionalProperties": false"#)
    };
    assert_eq!(
        ["", "portable", "openai-strict", "OpenAiStrict"].map(is_closed),
        [false, false, true, true]
    );
    let refusal = list("loose");
    assert!(!refusal.status.success());
    assert_has(String::from_utf8_lossy(&refusal.stderr), "portable, full or openai-strict");
}

#[test]
fn a_call_acts_as_a_named_user_and_sends_null_text_and_files() {
    let folder = tempfile::tempdir().unwrap();
    let tracker = |line: &str| {
        let mut command = example("tracker");
        let output =
            command.current_dir(&folder).args(shlex::split(line).unwrap()).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().unwrap(), out, err }
    };
    let ada = |line: &str| tracker(&format!("{line} --as ada --scope other,issues"));
    let field = |run: Run, name: &str| run.ok().parse::<Value>().unwrap()[name].take();
    std::fs::write(folder.path().join("title.txt"), "\u{feff}Café = 1").unwrap();
    std::fs::write(folder.path().join("id.txt"), "1\r\n").unwrap();
    std::fs::write(folder.path().join("bytes"), [255, 0, 1]).unwrap();

    assert_eq!(field(ada("call open title@=title.txt assignee=@bob"), "title"), "Café = 1");
    assert_eq!(field(ada("call get id@=id.txt"), "assignee"), "@bob");
    tracker("call get id=1").fails_with("There is no issue 1.");
    tracker("call get id=1 --as ada").fails_with("Unknown tool");
    tracker("call get id=1 --scope issues").fails_with("--as <USER>");

    ada("call edit id=1 assignee=null").fails_with("Write `assignee:=null` for null");
    assert_eq!(field(ada(r#"call edit id=1 assignee:='"null"'"#), "assignee"), "null");
    assert_eq!(field(ada("call edit id=1 assignee:=null"), "assignee"), Value::Null);
    ada("call edit id=1 assignee:=bob").fails_with("not valid JSON");

    ada("call open title@=bytes").fails_with("not UTF-8 text");
    ada("call open title@=absent").fails_with("cannot read absent");
    assert_eq!(field(ada("call open title@base64=bytes"), "title"), "/wAB");
    for name in ["bytes", "title.txt"] {
        let uri = ada(&format!("call attach id=1 name={name} file@={name}")).ok();
        ada(&format!("read {} -o copy", uri.trim())).ok();
        let read = |name| std::fs::read(folder.path().join(name)).unwrap();
        assert_eq!(read("copy"), read(name));
    }
}
