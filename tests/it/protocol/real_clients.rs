//! Messages as real clients write and read them.

use std::collections::BTreeMap;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, accept, block_on, each_revision};
use mcpfn::{Image, Kind, RelativePath};

use crate::support::*;

#[test]
fn only_a_plain_yes_confirms() {
    #[tool]
    async fn sure(ctx: Ctx) -> Result<String> {
        Ok(ctx.confirm("sure", "Sure?").await?.to_string())
    }

    let yes =
        [json!(null), json!({}), json!([]), json!({"confirm": true}), json!({"confirm": "true"})];
    let no = [
        json!({"value": false}),
        json!({"value": true}),
        json!({"confirm": null}),
        json!({"confirm": ""}),
        json!({"confirm": "false"}),
        json!({"confirm": 0}),
        json!(false),
    ];
    each_revision(&server!(sure).build().unwrap(), async |client| {
        for content in yes.iter().chain(&no) {
            let expected = yes.contains(content).to_string();
            let answer = accept(content.clone());
            client.answer(move |_| answer.clone());
            assert_eq!(client.call("sure", json!({})).await.unwrap().text(), expected, "{content}");
        }
    });
}

#[test]
fn an_empty_list_or_json_text_stands_for_an_object() {
    #[tool]
    fn count(ctx: Ctx, #[arg(default)] tags: BTreeMap<String, u128>) -> String {
        format!("{tags:?} {}", ctx.client().can_ask())
    }

    let server = server!(count).build().unwrap();
    let said = |arguments| call_raw(&server, "count", arguments)["content"][0]["text"].take();
    for empty in ["[]", "[ ]", r#""""#, r#""[]""#, r#"" {} ""#, r#"{"tags": []}"#] {
        assert_eq!(said(empty), "{} false", "{empty}");
    }
    let huge = u128::MAX;
    assert_eq!(
        said(&format!(r#""{{\"tags\":\n{{\"a\":{huge}}}}}""#)),
        format!("{{\"a\": {huge}}} false")
    );
    for wrong in [json!([1]), json!("{"), json!("7"), json!("{\"a\":".repeat(999))] {
        let reply = &exchange(&server, &[tool_call(1, "count", wrong).to_string()])[0];
        assert_eq!(reply["error"]["code"], -32602);
    }

    let mut call = stateless(tool_call(1, "count", json!([])));
    call["params"]["inputResponses"] = json!([]);
    for (capabilities, expected) in
        [(json!([]), "{} false"), (json!({"elicitation": []}), "{} true")]
    {
        call["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
        assert_eq!(text(&exchange(&server, &[call.to_string()])[0]), expected);
    }
    for params in [json!([]), json!({"_meta": []})] {
        let reply = &exchange(&server, &[request(1, "tools/list", params).to_string()])[0];
        assert_eq!(reply["result"]["tools"][0]["name"], "count");
    }
}

mod listed {
    use super::*;

    #[resource("TeamWiki://summary")]
    fn summary() -> &'static str {
        "summary"
    }

    #[resource("https://Example.com:443")]
    fn home() -> &'static str {
        "home"
    }

    #[resource("file://README.md")]
    fn readme() -> &'static str {
        "readme"
    }

    #[resource("TeamWiki://pages/./{pageName}{?at}")]
    fn page(#[arg(rename = "pageName")] name: &str, at: Option<u8>) -> String {
        format!("{name} {at:?}")
    }

    #[resource("files:///{path}")]
    fn file(path: RelativePath) -> String {
        format!("{path:?}")
    }
}

#[test]
fn what_is_listed_can_be_read_as_a_url_parser_leaves_it() {
    let server = server!(listed).build().unwrap();
    each_revision(&server, async |client| {
        for (listed, expected) in [
            ("TeamWiki://summary", "summary"),
            ("https://Example.com:443", "home"),
            ("file://README.md", "readme"),
            ("TeamWiki://pages/./Café?at=3", "Café Some(3)"),
        ] {
            let parsed = url::Url::parse(listed).unwrap().to_string();
            assert_ne!(parsed, listed);
            for uri in [listed, &parsed] {
                assert_eq!(client.read(uri).await.unwrap().text(), expected);
            }
        }
        // It is what is listed that is normalized, and never what is asked for.
        assert!(client.read("teamwiki://Summary").await.is_err());
        assert!(client.read("files:///a/../b").await.is_err());
    });
    block_on(async {
        let client = Client::connect(&server).await;
        client.subscribe("teamwiki://summary").await.unwrap();
        server.notifier().resource_updated("TeamWiki://summary");
        let update = client.notification("notifications/resources/updated").await.unwrap();
        assert_eq!(update["uri"], "teamwiki://summary");
        server.remove(Kind::Resource, "TeamWiki://summary");
        assert!(client.read("teamwiki://summary").await.is_err());
    });
}

#[test]
fn an_svg_image_is_an_embedded_resource() {
    #[tool]
    fn draw(mime_type: &str) -> Image {
        Image::new("<svg/>", mime_type)
    }

    let server = server!(draw).build().unwrap();
    let block = |mime_type| {
        call_raw(&server, "draw", &json!({"mime_type": mime_type}).to_string())["content"][0].take()
    };
    for svg in ["image/svg+xml", "Image/SVG+XML; charset=utf-8"] {
        let resource = json!({"uri": "blob://result.svg", "mimeType": svg, "text": "<svg/>"});
        assert_eq!(block(svg), json!({"type": "resource", "resource": resource}));
    }
    assert_eq!(block("image/png")["type"], "image");
}

#[test]
fn a_tasks_result_keeps_every_digit() {
    #[tool(task = "required")]
    async fn huge() -> u128 {
        u128::MAX
    }

    let web = web::serve(server!(huge));
    let task = web.post_stateless(tool_call(1, "huge", json!({}))).json();
    let get = request(2, "tasks/get", json!({"taskId": task["result"]["taskId"]}));
    let view = || web.post_stateless(get.clone()).text();
    eventually(|| view().contains("completed"));
    assert_has(view(), &format!(r#""structuredContent":{{"result":{}}}"#, u128::MAX));
}

/// The TypeScript client itself is tried in `tests/interop`.
#[test]
fn a_reply_does_not_follow_on_the_heels_of_its_progress() {
    #[tool]
    async fn quick(ctx: Ctx) {
        ctx.progress(3.0, 3.0);
    }

    let mut call = tool_call(1, "quick", json!({}));
    call["params"]["_meta"]["progressToken"] = "p".into();
    let lines = [call, tool_call(2, "quick", json!({}))].map(|call| call.to_string());
    let sent = exchange(&server!(quick).build().unwrap(), &lines);
    assert_eq!(sent[0]["params"]["progress"], 3.0);
    // The call that asked for no progress is not held back.
    assert_eq!([&sent[1]["id"], &sent[2]["id"]], [2, 1]);
}
