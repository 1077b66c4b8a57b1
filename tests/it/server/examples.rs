//! The example servers, end to end.

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpfn::{Value, json};

use crate::support::process::{Process, example};
use crate::support::*;

fn read(uri: &str) -> Value {
    request(1, "resources/read", json!({"uri": uri}))
}

fn prompt(name: &str, arguments: Value) -> Value {
    request(1, "prompts/get", json!({"name": name, "arguments": arguments}))
}

fn bare(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method})
}

#[test]
fn the_readme_starts_with_the_demo() {
    let first = include_str!("../../../README.md").split("```rust").nth(1).unwrap();
    assert_eq!(
        first.split_once('\n').unwrap().1.split("```").next().unwrap(),
        include_str!("../../../examples/demo.rs")
    );
}

#[test]
fn demo() {
    let (_process, web) = Process::http(&mut example("demo"));
    let hello = web.post(&initialize("2024-11-05"));
    let session = web.with("mcp-session-id", hello.header("mcp-session-id"));
    assert_eq!(hello.json()["result"]["protocolVersion"], "2024-11-05");
    assert_eq!(
        session.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).status,
        202
    );
    let tool = &session.post(&bare("tools/list")).json()["result"]["tools"][0];
    assert_eq!(tool["description"], "Add two numbers.");
    assert_eq!(
        tool["outputSchema"],
        json!({"type": "object", "properties": {"result": {"type": "integer"}}, "required": ["result"], "x-fastmcp-wrap-result": true})
    );
    let sum = session.post(&tool_call(2, "add", json!({"a": 5, "b": 3}))).json();
    assert_eq!((text(&sum), &sum["result"]["structuredContent"]), ("8", &json!({"result": 8})));
}

#[test]
fn docs() {
    let mut server = Process::start(&mut example("docs"));
    assert_eq!(
        server.ask(initialize("2025-11-25"))["result"]["serverInfo"]["name"],
        "Documentation fixture"
    );
    for (query, expected) in [
        ("GUIDE", "DOC-17 | docs://guides/release | Release guide"),
        ("other", "No matching documents."),
        (" ", "Query must not be empty."),
    ] {
        assert_eq!(
            text(&server.ask(tool_call(1, "search_docs", json!({"query": query})))),
            expected
        );
    }
    assert_has(
        server.ask(read("docs://guides/release")),
        "DOC-17 r4 | Release guide | Run deploy.sh. Check the dashboard.",
    );
    assert_has(
        &server.ask(prompt("review_guide", json!({"focus": "speed"})))["error"],
        r#"\"clarity\", \"completeness\""#,
    );
}

#[test]
fn employees() {
    let (_process, web) = Process::http(&mut example("employees"));
    let result = |message: Value| web.post(&message).json()["result"].take();
    let data = |name, arguments| {
        let mut result = result(tool_call(1, name, arguments));
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    };
    let info = &result(initialize("2025-06-18"))["serverInfo"];
    assert_eq!(info, &json!({"name": "employee-mcp", "version": "1.0.0"}));
    let [tools, resources, prompts] = ["tools", "resources", "prompts"]
        .map(|kind| result(bare(&format!("{kind}/list")))[kind].as_array().unwrap().clone());
    assert_eq!([tools.len(), resources.len(), prompts.len()], [15, 15, 7]);
    let all = json!({"employeeId": 1, "managerId": 1, "city": "pune", "country": "india", "department": "hr", "query": "manager"});
    let only = |names: Vec<&str>| -> Value {
        names.into_iter().filter_map(|name| Some((name, all.get(name)?.clone()))).collect()
    };
    for tool in &tools {
        let names = tool["inputSchema"]["properties"].as_object().unwrap().keys();
        data(tool["name"].as_str().unwrap(), only(names.map(String::as_str).collect()));
    }
    for resource in &resources {
        let contents = &result(read(resource["uri"].as_str().unwrap()))["contents"][0];
        assert_eq!(contents["mimeType"], "application/json");
        assert_ne!(contents["text"].as_str().unwrap().parse::<Value>().unwrap(), json!([]));
    }
    for one in &prompts {
        let names = one["arguments"].as_array().unwrap().iter();
        let arguments = only(names.map(|argument| argument["name"].as_str().unwrap()).collect());
        assert_eq!(
            result(prompt(one["name"].as_str().unwrap(), arguments))["messages"][0]["role"],
            "user"
        );
    }

    let chief = data("getEmployee", json!({"employeeId": 1}));
    assert_eq!(
        json!([chief["code"], chief["city"], chief["country"]]),
        json!(["EMP-0001", "Bengaluru", "India"])
    );
    assert_eq!(data("getEmployees", json!({"pageNumber": 1}))["employees"][0]["id"], 11);
    assert_eq!(data("getEmployees", json!({"pageNumber": u64::MAX}))["employees"], json!([]));
    assert_eq!(
        data("getEmployeesByCity", json!({"city": "SÃO PAULO"}))["employees"][0]["city"],
        "São Paulo"
    );
    assert_eq!(
        data("countEmployees", json!({})),
        json!({"total": 100, "active": 89, "inactive": 11})
    );
    assert_eq!(data("countEmployeesByDepartment", json!({}))["result"][0]["group"], "Engineering");
    assert!(data("getOrganizationHierarchy", json!({}))["reports"][0]["reports"][0]["reports"][0]["name"].is_string());
    assert_has(result(tool_call(1, "getEmployees", json!({"pageSize": 101}))), "at most 100");
    let summary = result(prompt("employee-summary", json!({"employeeId": "1"})));
    assert_has(&summary["description"], chief["name"].as_str().unwrap());
    assert_has(&summary["messages"][1], "EMP-0001");
    for (name, argument, typed, expected) in [
        ("department-summary", "department", "s", json!(["Sales", "Support"])),
        ("country-summary", "country", "In", json!(["India"])),
        ("employee-summary", "employeeId", "10", json!(["10", "100"])),
    ] {
        let params = json!({"ref": {"type": "ref/prompt", "name": name}, "argument": {"name": argument, "value": typed}});
        assert_eq!(
            result(request(1, "completion/complete", params))["completion"]["values"],
            expected
        );
    }
}

#[test]
fn camera() {
    let (_process, web) = Process::http(&mut example("camera"));
    let (mut stream, messages) = web.sse("/sse");
    let mut ask = |body: String| {
        let response = messages.send("POST", body);
        let status = response.status;
        let echoed = response.text();
        let reply = stream.event();
        assert!(if status == 202 {
            echoed.is_empty()
        } else {
            echoed.parse::<Value>().unwrap() == reply
        });
        (status, reply)
    };
    let hello = request(
        1,
        "initialize",
        json!({"protocolVersion": "2024-11-05", "clientInfo": {"name": "curl", "version": "1"}}),
    );
    assert_eq!(ask(hello.to_string()).1["result"]["protocolVersion"], "2024-11-05");
    eventually(|| ask(bare("ping").to_string()).0 == 200);
    assert_has(&ask(r#"{"jsonrpc":"2.0","id":1,"method":"ping",}"#.into()).1, "trailing comma");
    let mut ask = |message: Value| ask(message.to_string()).1;
    assert_eq!(ask(bare("tools/list"))["result"]["tools"][0]["name"], "exampleTool");
    assert_eq!(ask(bare("resources/list"))["result"]["resources"][0]["name"], "output");
    assert_has(ask(prompt("analyze-code", json!({"language": "Rust"}))), "Rust code");
    let before = ask(read("images://output"))["result"]["contents"][0].take();
    assert_eq!(before["mimeType"], "image/jpeg");
    let jpeg = BASE64_STANDARD.decode(before["blob"].as_str().unwrap()).unwrap();
    assert!(jpeg.starts_with(&[0xff, 0xd8]) && jpeg.ends_with(&[0xff, 0xd9]));
    ask(tool_call(1, "exampleTool", json!({"param1": "Hello", "param2": "wörld"})));
    assert_ne!(ask(read("images://output"))["result"]["contents"][0], before);
    for (method, key) in [("tools/call", "tool"), ("prompts/get", "prompt")] {
        let refusal = ask(request(1, method, json!({key: "x"})));
        assert_has(
            refusal["error"]["message"].as_str().unwrap(),
            &format!("Write \"name\" where you wrote \"{key}\""),
        );
    }
    drop(stream);
    eventually(|| messages.post(&bare("ping")).status == 404);
}

#[test]
fn axum() {
    let process = Process::start(example("axum").arg("127.0.0.1:0"));
    let web = process.web().with("user-agent", "tester");
    let call = tool_call(1, "whereabouts", json!({}));
    assert_eq!(text(&web.post_stateless(call.clone()).json()), "From tester, served in eu-west.");
    let (mut stream, relative) = web.sse("/api/sse");
    relative.under("/api/").post(&call);
    assert_eq!(text(&stream.event()), "From tester, served in eu-west.");
}

#[test]
fn files() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root");
    std::fs::create_dir_all(root.join("src")).unwrap();
    for (path, bytes) in
        [("src/main.rs", &b"fn main() {}"[..]), ("a b.bin", &[0, 255]), ("../secret", b"secret")]
    {
        std::fs::write(root.join(path), bytes).unwrap();
    }
    std::os::unix::fs::symlink("../secret", root.join("link")).unwrap();
    let (_process, web) = Process::http(example("files").arg("--root").arg(&root));
    let listed = || {
        web.post(&bare("resources/list")).json()["result"]["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["uri"].clone())
            .collect::<Value>()
    };
    assert_eq!(listed(), json!(["file:///a%20b.bin", "file:///src/main.rs"]));
    for (uri, key, value) in [
        ("file:///src/main.rs", "text", "fn main() {}"),
        ("file:///src%2Fmain.rs", "text", "fn main() {}"),
        ("file:///a%20b.bin", "blob", "AP8="),
    ] {
        assert_eq!(web.post(&read(uri)).json()["result"]["contents"][0][key], value);
    }
    for uri in ["file:///../secret", "file:///link", "file:///src", "file:///missing"] {
        web.post(&read(uri)).refused(200);
    }
    let params = json!({"ref": {"type": "ref/resource", "uri": "file:///{path}"}, "argument": {"name": "path", "value": "src/"}});
    assert_eq!(
        web.post(&request(1, "completion/complete", params)).json()["result"]["completion"]["values"],
        json!(["src/main.rs"])
    );

    let session = web.session("2025-11-25");
    session
        .post(&request(1, "resources/subscribe", json!({"uri": "file:///src%2Fmain.rs"})))
        .json();
    let filter =
        json!({"resourcesListChanged": true, "resourceSubscriptions": ["file:///src/main.rs"]});
    let mut old = session.get();
    let mut new =
        web.post_stateless(request(1, "subscriptions/listen", json!({"notifications": filter})));
    assert_eq!(new.event()["params"]["notifications"], filter);
    std::fs::write(root.join("src/main.rs"), "edited").unwrap();
    assert_eq!(
        json!([old.event()["params"]["uri"], new.event()["params"]["uri"]]),
        json!(["file:///src%2Fmain.rs", "file:///src/main.rs"])
    );
    std::fs::write(root.join("new.txt"), "").unwrap();
    for stream in [&mut old, &mut new] {
        assert!((0..5).any(|_| stream.event()["method"] == "notifications/resources/list_changed"));
    }
    assert_eq!(listed()[1], "file:///new.txt");
}

#[test]
fn conformance() {
    let mut server = Process::start(&mut example("conformance"));
    assert_eq!(text(&server.ask(tool_call(1, "greet", json!({"name": "you"})))), "Hello, you!");
    assert_has(
        text(&server.ask(tool_call(
            1,
            "json_schema_2020_12_tool",
            json!({"contactMethod": "phone", "email": "a"}),
        ))),
        "`phone`: missing",
    );
}
