//! What an agent's loop needs of the client.

use axum::Router;
use axum::routing::post;
use mcpfn::SchemaStyle;
use mcpfn::client::ModelSchema;
use mcpfn::prelude::*;

use crate::support::process::example;
use crate::support::{assert_has, call};

#[test]
fn any_reply_is_text_that_a_model_can_use() {
    #[tool]
    fn give(what: &str) -> Result<Output> {
        Ok(match what {
            "link" => Content::link("report://41", "Sales").into(),
            "csv" => Blob::new("a,b\n1,2\n", "text/csv").into(),
            "image" => Image::new([1, 2, 3], "image/png").into(),
            "nothing" => Output::default(),
            _ => bail!("No such thing."),
        })
    }
    let server = server!(give).build().unwrap();
    for (what, expected) in [
        ("link", r#"[A link to the resource "Sales" at report://41]"#),
        ("csv", "a,b\n1,2\n"),
        ("image", "[An image (image/png, 3 bytes), which cannot be shown as text]"),
        ("nothing", "[The result has no content.]"),
        ("other", "Error: No such thing."),
    ] {
        assert_eq!(call(&server, "give", json!({"what": what})).text_for_model(), expected);
    }
}

#[test]
fn a_strict_schema_can_still_leave_out_or_clear_an_argument() {
    let listed = json!({
        "type": "object",
        "$defs": {"id": {"type": "integer", "minimum": 1}},
        "properties": {
            "id": {"$ref": "#/$defs/id"},
            "limit": {"type": "integer"},
            "assignee": {"type": ["string", "null"]},
        },
        "required": ["id"],
    });
    let portable = ModelSchema::new(&listed, SchemaStyle::Portable).unwrap();
    assert_eq!(portable.schema()["properties"]["id"]["type"], "integer");
    assert_eq!(portable.arguments(json!({"id": "7"})), json!({"id": 7}));

    let strict = ModelSchema::new(&listed, SchemaStyle::OpenAiStrict).unwrap();
    assert_eq!(strict.schema()["required"], json!(["id", "limit", "assignee"]));
    assert_eq!(
        strict.arguments(json!({"id": 1, "limit": null, "assignee": null})),
        json!({"id": 1})
    );
    let cleared = json!({"id": 1, "limit": 2, "assignee": {"set_to_null": true}});
    assert_eq!(strict.arguments(cleared), json!({"id": 1, "limit": 2, "assignee": null}));
    assert!(ModelSchema::new(&json!([]), SchemaStyle::Portable).is_err());
}

/// Stands in for a model: it calls a tool of each server, and then repeats what it was told.
async fn scripted_model(body: String) -> String {
    let request: Value = body.parse().unwrap();
    let told = request["messages"].as_array().unwrap().iter().filter(|one| one["role"] == "tool");
    let told: Vec<_> = told.map(|message| message["content"].as_str().unwrap()).collect();
    let use_of = |index: usize, arguments: Value| {
        let name = &request["tools"][index]["function"]["name"];
        json!({"id": index, "function": {"name": name, "arguments": arguments.to_string()}})
    };
    let calls = [
        use_of(0, json!({"query": "release"})),
        use_of(1, json!({"a": 2, "b": 3})),
        use_of(2, json!({})),
    ];
    let message = match told.is_empty() {
        true => json!({"role": "assistant", "tool_calls": calls}),
        false => json!({"role": "assistant", "content": told.join(" / ")}),
    };
    json!({"choices": [{"message": message}]}).to_string()
}

#[tokio::test]
async fn the_example_loops_over_two_servers() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().route("/", post(scripted_model))).into_future(),
    );
    let server = |prefix: &str, name: &str| {
        let program = example(name).get_program().to_str().unwrap().to_owned();
        format!("{prefix}={}", shlex::try_quote(&program).unwrap())
    };
    let mut agent = example("agent");
    agent.args(["Go on.".to_owned(), server("docs", "docs"), server("sums", "demo")]);
    agent.env("MODEL_URL", url).env("MODEL", "scripted").env("NO_PROXY", "*");
    let output = tokio::task::spawn_blocking(move || agent.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_has(
        String::from_utf8(output.stdout).unwrap(),
        "Release guide / 5 / Error: there is no tool",
    );
}
