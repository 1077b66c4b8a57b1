//! Upstreams that break the rules, or do only part of what they declare.

use mcpfn::client::Client;
use mcpfn::prelude::*;
use mcpfn::testing::block_on;
use mcpfn::{Builder, Item, Kind, Revision};

use super::{gateway, listing, scripted, scripted_answers, tool, tool_names, url_of};
use crate::support::web::serve_to_named_callers;
use crate::support::*;

#[test]
fn a_list_that_fails_or_hangs_costs_only_itself() {
    let failing = scripted_answers(|seen| match seen.method() {
        "tools/list" => Some(seen.result(json!({"tools": [tool("one")]}))),
        "resources/list" => Some(mock::plain(500, "Oops.")),
        "prompts/list" => Some(mock::plain(401, "")),
        _ => None,
    });
    assert_eq!(tool_names(gateway("up", failing.url())), "up_one");

    let hanging = Builder::new("up", "1").dynamic().item(named_tool("one")).on_list(
        async |_, kind, listed| {
            if kind != Kind::Tool {
                std::future::pending::<()>().await;
            }
            Ok(listed)
        },
    );
    assert_eq!(tool_names(gateway("up", url_of(hanging))), "up_one");
}

#[test]
fn a_bad_definition_is_mended_or_left_out() {
    let object = json!({"type": "object"});
    let of = |schema: Value| json!({"type": "object", "properties": {"n": schema}});
    let input = |schema: Value| json!({"inputSchema": schema});
    let output = |schema: Value| json!({"inputSchema": object, "outputSchema": schema});
    let valid = output(of(json!({"type": "string", "pattern": r"^(?!\.)\d+\p{L}$"})));
    let cases = [
        (input(json!({})), Some(input(object.clone()))),
        (json!({"description": null}), Some(input(object.clone()))),
        (
            input(json!({"anyOf": [object]})),
            Some(input(json!({"anyOf": [object], "type": "object"}))),
        ),
        (input(of(json!({"type": "int"}))), Some(input(of(json!({"type": "integer"}))))),
        (input(of(json!("str"))), Some(input(of(json!({"type": "string"}))))),
        (input(of(json!(true))), Some(input(of(json!({}))))),
        (
            input(json!({"type": "object", "properties": [], "required": null})),
            Some(input(object.clone())),
        ),
        (
            input(of(json!({"required": true}))),
            Some(input(json!({"type": "object", "properties": {"n": {}}, "required": ["n"]}))),
        ),
        (input(json!({"type": "array"})), None),
        (output(json!({"type": "array"})), Some(input(object.clone()))),
        (output(of(json!({"$ref": "#/$defs/gone"}))), Some(input(object.clone()))),
        (output(of(json!({"pattern": "(?P<a>x)"}))), Some(input(object.clone()))),
        (
            json!({"inputSchema": object, "title": 7, "icons": [{}], "annotations": {"readOnlyHint": "yes"}}),
            Some(json!({"inputSchema": object, "icons": [], "annotations": {}})),
        ),
        (valid.clone(), Some(valid)),
    ];
    let named = |number: usize, mut tool: Value| {
        tool["name"] = format!("t{number:02}").into();
        tool
    };
    let sent = cases.iter().enumerate().map(|(number, (sent, _))| named(number, sent.clone()));
    let url =
        url_of(gateway("", listing(Value::from_iter(sent.chain([json!({"title": "No name"})])))));
    let expected = cases
        .into_iter()
        .enumerate()
        .filter_map(|(number, (_, served))| Some(named(number, served?)));
    let served = block_on(async { Client::connect(url).await?.tools().await }).unwrap();
    assert_eq!(served, Vec::from_iter(expected));
}

#[test]
fn a_link_that_is_not_listed_can_be_read_by_the_caller_who_got_it() {
    let linking = |word: &'static str| {
        let upstream = scripted(move |seen| {
            let uri = &seen.message["params"]["uri"];
            let result = match seen.method() {
                "tools/list" => json!({"tools": [tool("report")]}),
                "tools/call" => {
                    json!({"content": [{"type": "resource_link", "name": "r", "uri": "report://41"}]})
                }
                "resources/read" => {
                    json!({"contents": [{"uri": uri, "text": format!("{word} {uri}")}]})
                }
                _ => return None,
            };
            Some(result.to_string())
        });
        upstream.url()
    };
    let web = serve_to_named_callers(gateway("a", linking("a")).proxy("b", linking("b")));
    block_on(async {
        let connect = |name| Client::builder().bearer(name).connect(format!("{}/mcp", web.origin));
        let (al, bo) = tokio::try_join!(connect("al"), connect("bo")).unwrap();
        for (word, link) in [("a", "report://41"), ("b", "b+report://41"), ("a", "report://41")] {
            assert_eq!(
                al.call(&format!("{word}_report"), ()).await.unwrap().content()[0]["uri"],
                link
            );
            assert_eq!(al.read(link).await.unwrap().text(), format!(r#"{word} "report://41""#));
            assert_has(bo.read(link).await.unwrap_err(), "not found");
        }
    });
}

#[test]
fn a_link_does_not_get_past_a_filter() {
    let secret = Item::resource("secret://{id}", |_, _: Value| async { Ok("secret") });
    let link = Item::tool("link", async |_, ()| Ok(Content::link("secret://1", "one")));
    let upstream = url_of(Builder::new("up", "1").items([secret, link]));
    let url = url_of(gateway("up", upstream).filter(|item| item.uri() != Some("secret://{id}")));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        client.call("up_link", ()).await.unwrap();
        assert!(client.read("secret://1").await.is_err());
    });
}

#[test]
fn a_client_that_has_no_structured_output_gets_the_data_as_text() {
    for result in [
        json!({"structuredContent": {"n": 1}}),
        json!({"content": [], "structuredContent": {"n": 1}}),
    ] {
        let upstream = scripted(move |seen| match seen.method() {
            "tools/list" => Some(json!({"tools": [tool("get")]}).to_string()),
            "tools/call" => Some(result.to_string()),
            _ => None,
        });
        let url = url_of(gateway("up", upstream.url()));
        block_on(async {
            let client =
                Client::builder().revision(Revision::V2025_03_26).connect(url).await.unwrap();
            assert_eq!(client.call("up_get", ()).await.unwrap().text(), r#"{"n":1}"#);
        });
    }
}
