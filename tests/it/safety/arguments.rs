//! No argument that a model meant is dropped in silence.

use mcpfn::prelude::*;
use mcpfn::{Builder, Call, Item, Server};

use crate::support::*;

#[data]
#[serde(tag = "kind")]
enum Rows {
    All,
    Older { days: u32 },
}

#[data]
struct Options {
    dry_run: Option<bool>,
}

#[tool]
fn delete_rows(
    table: String,
    older_than_days: Option<u32>,
    rows: Option<Rows>,
    options: Option<Options>,
) -> String {
    let _ = (rows, options);
    format!("{table} {older_than_days:?}")
}

#[tool]
fn reset() -> &'static str {
    "Reset."
}

fn with(server: &Server, mut more: Value) -> String {
    more["table"] = "t".into();
    call(server, "delete_rows", more).text()
}

#[test]
fn an_unknown_key_is_refused_at_any_depth_with_the_real_ones() {
    let server = server!(delete_rows, reset).build().unwrap();
    for (more, said) in [
        (
            json!({"before": "2020-01-01"}),
            "`before`: unknown key; the keys here are `table`, `older_than_days`, `rows`, `options`",
        ),
        (
            json!({"options": {"preview": true}}),
            "`options.preview`: unknown key; the keys here are `dry_run`",
        ),
        (json!({"options": {"toolCallId": "c1"}}), "`options.toolCallId`: unknown key"),
        (
            json!({"rows": {"kind": "All", "days": 30}}),
            "`rows.days`: unknown key; the keys here are `kind`",
        ),
        (json!({"action": "archive"}), "`action`: unknown key"),
        (json!({"reason": "old"}), "`reason`: unknown key"),
    ] {
        assert_has(with(&server, more), said);
    }
    assert_has(
        call(&server, "reset", json!({"only": "a"})).text(),
        "`only`: unknown key; there are no arguments",
    );
    assert_eq!(with(&server, json!({"rows": {"kind": "All", "days": null}})), "t None");
}

#[test]
fn what_hosts_add_is_ignored() {
    let server = server!(delete_rows, reset).build().unwrap();
    for more in [
        json!({"toolCallId": "c1", "sessionId": "s", "chatInput": "Hi", "action": "sendMessage"}),
        json!({"sessionId": "s"}),
        json!({"wait_for_previous": true}),
        json!({"task_progress": "- [x] Look"}),
    ] {
        assert_eq!(with(&server, more), "t None");
    }
    for key in ["random_string", "_placeholder", "reason", "input"] {
        assert_eq!(call(&server, "reset", json!({key: "x"})).text(), "Reset.");
    }
}

#[test]
fn more_keys_can_be_ignored_even_for_a_mounted_server() {
    let inner = server!(delete_rows, reset).build().unwrap();
    let outer = Builder::new("outer", "1").mount("", inner).ignore_arguments(["trace"]);
    let server = outer.ignore_arguments(["span"]).build().unwrap();
    assert_eq!(with(&server, json!({"trace": 1, "span": 2})), "t None");
    assert_has(with(&server, json!({"before": 1})), "unknown key");

    let server = server!(delete_rows, reset).ignore_arguments(["*"]).build().unwrap();
    assert_eq!(with(&server, json!({"before": 1, "options": {"preview": true}})), "t None");
    assert_has(with(&server, json!({"olderThanDays": 1})), "did you mean `older_than_days`?");
}

#[test]
fn a_schema_of_ones_own_refuses_other_keys_unless_it_allows_them_or_names_none() {
    let echo = |schema: Value| {
        let tool =
            Item::tool("echo", async |_, sent: Value| Ok(sent.to_string())).input_schema(schema);
        call(&Builder::new("s", "1").item(tool).build().unwrap(), "echo", json!({"a": 1, "b": 2}))
            .text()
    };
    assert_has(echo(json!({"type": "object", "properties": {"a": {}}})), "`b`: unknown key");
    for schema in [
        json!({"type": "object"}),
        json!({"type": "object", "properties": {"a": {}}, "additionalProperties": true}),
        json!({"type": "object", "properties": {"a": {}}, "if": {}, "then": {"properties": {"b": {}}}}),
    ] {
        assert_eq!(echo(schema), r#"{"a":1,"b":2}"#);
    }
}

#[test]
fn middleware_sees_the_defaults_that_the_function_will_get() {
    #[data]
    struct Target {
        #[arg(default = "prod")]
        host: String,
    }
    #[tool]
    fn lock(#[arg(default = "root")] _user: &str, _targets: Vec<Target>, _note: Option<String>) {}
    let show = async |call: Call| Ok(Output::from(call.arguments()?.to_string()));
    let server = server!(lock).middleware(show).build().unwrap();
    let seen: Value = call(&server, "lock", json!({"targets": [{}]})).text().parse().unwrap();
    assert_eq!(seen, json!({"user": "root", "targets": [{"host": "prod"}]}));
}

#[test]
fn a_function_with_two_attributes_keeps_its_bounds_under_both() {
    #[tool]
    #[prompt]
    fn greet(#[arg(max_len = 3)] name: &str) -> String {
        name.to_owned()
    }
    let server = server!(greet).build().unwrap();
    assert!(call(&server, "greet", json!({"name": "long"})).is_error());
    let get = request(1, "prompts/get", json!({"name": "greet", "arguments": {"name": "long"}}));
    assert_eq!(exchange(&server, &[get.to_string()])[0]["error"]["code"], -32602);
}
