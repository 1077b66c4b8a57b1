//! What is foreign passes through as it is, and under the server's own guards.

use mcpfn::client::Client;
use mcpfn::proxy::Upstream;
use mcpfn::testing::{self, block_on};
use mcpfn::{Builder, Caller, Item, Revision, json};

use super::{gateway, url_of};
use crate::support::mock::*;
use crate::support::*;

const HUGE: &str = "123456789012345678901234567890.000";

async fn odd_server() -> Mock {
    Mock::start(|seen, _| {
        let id = &seen.message["id"];
        let answer = |member: &str, raw: String| plain(200, format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\n\"{member}\":{raw}}}"));
        match (seen.method(), seen.message["params"]["name"].as_str()) {
            ("tools/list", _) => answer("result", format!(
                r#"{{"tools":[{{"name":"odd one","novel":{HUGE},"inputSchema":{{"type":"object","properties":{{"n":{{"type":"integer"}}}},"$dynamicRef":"x"}},"outputSchema":{{"type":"object","required":["x"]}}}},{{"name":"fail"}},{{"name":"private"}}]}}"#
            )),
            (_, Some("fail")) => answer("error", format!(r#"{{"code":7,"message":"no","data":{HUGE}}}"#)),
            (_, Some(_)) => answer("result", format!(
                "{{\"content\":[{{\"type\":\"resource_link\",\"name\":\"a\",\"uri\":\"x:a\"}}],\n\"novel\":{HUGE},\"_meta\":{{\"n\":{HUGE}}}}}"
            )),
            _ => seen.as_new_server(),
        }
    })
    .await
}

#[test]
fn nothing_is_checked_repaired_or_rounded() {
    let (stop, stopped) = std::sync::mpsc::channel::<()>();
    let (started, start) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        block_on(async {
            started.send(odd_server().await).unwrap();
            tokio::task::spawn_blocking(move || stopped.recv()).await
        })
    });
    let mock: Mock = start.recv().unwrap();
    let upstream = Upstream::from(mock.url()).exclude(["private"]);
    let web = crate::support::web::serve(gateway("up", upstream))
        .bearer("callers-own")
        .session("2025-11-25");
    let listed = web.post(&request(1, "tools/list", json!({}))).text();
    assert_has(&listed, &format!(r#"{{"name":"up_odd_one","novel":{HUGE},"inputSchema""#));
    assert!(!listed.contains("private"));

    let call = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"up_odd_one","arguments":{{"n":"7","m":{HUGE}}},"_meta":{{"x":{HUGE}}}}}}}"#
    );
    assert_has(web.send("POST", call).text(), &format!(r#""novel":{HUGE},"_meta":{{"n":{HUGE}}}"#));
    let sent = mock.seen("tools/call").remove(0);
    assert_has(&sent.body, &format!(r#""name":"odd one","arguments":{{"n":"7","m":{HUGE}}}"#));
    assert_has(&sent.body, &format!(r#""x":{HUGE}"#));
    assert_eq!(sent.header("authorization"), "");
    assert_has(
        web.post(&tool_call(1, "up_fail", json!({}))).text(),
        &format!(r#"{{"code":7,"message":"no","data":{HUGE}}}"#),
    );

    let old = web.session("2024-11-05").post(&tool_call(1, "up_odd_one", json!({}))).json();
    assert_eq!(text(&old), "a: x:a");
    assert_eq!(mock.count("server/discover"), 1);
    drop(stop);
}

#[test]
fn the_servers_own_guards_apply_through_a_mount_too() {
    let journal = Journal::default();
    let seen = journal.clone();
    let inner = gateway("up", Upstream::from(url_of(fixture())).scopes(["notes"]))
        .visible(|item, _| item.name() != "up_delete")
        .middleware(async |call| Ok(call.run().await?.and("checked")));
    let outer = Builder::new("outer", "1")
        .mount("in", inner.build().unwrap())
        .max_result_size(1000)
        .middleware(move |call| {
            seen.note(format!("{} {}", call.item().name(), call.arguments().unwrap()));
            call.run()
        });
    let server = outer.build().unwrap();
    block_on(async {
        let connect = |caller| testing::Client::builder(&server).caller(caller).connect();
        let reader = connect(Caller::new("al").with_scopes(["notes"])).await;
        let names = names_in(&reader.tools().await.unwrap());
        assert!(names.contains("in_up_echo") && !names.contains("delete"), "{names}");
        assert_eq!(
            reader.call("in_up_echo", json!({"text": "a"})).await.unwrap().text(),
            "a\nchecked"
        );
        assert_eq!(journal.take(), r#"in_up_echo {"text":"a"}"#);
        assert_has(reader.call("in_up_delete", json!({})).await.unwrap_err(), "Unknown tool");
        let long = reader.call("in_up_echo", json!({"text": "a", "times": 5000})).await.unwrap();
        assert_has(long.text(), "`max_result_size`");
        let stranger = connect(Caller::new("bo")).await;
        assert_has(
            stranger.call("in_up_echo", json!({})).await.unwrap_err(),
            "needs the scopes `notes`",
        );
    });
}

#[test]
fn names_and_uris_that_clash_stay_reachable() {
    let saying = |word: &'static str| {
        let resource = |uri| Item::resource(uri, move |_, _: mcpfn::Value| async move { Ok(word) });
        let tool = Item::tool("who", move |_, ()| async move { Ok(word) });
        Builder::new(word, "1").items([resource("x://same"), resource("x://part/{id}"), tool])
    };
    let builder = saying("local")
        .proxy("", url_of(saying("first")))
        .proxy("My two", url_of(saying("second")));
    block_on(async {
        let client = Client::builder()
            .revision(Revision::V2025_11_25)
            .connect(url_of(builder))
            .await
            .unwrap();
        assert_eq!(names_in(&client.tools().await.unwrap()), "My_two_who upstream1_who who");
        assert_eq!(client.call("upstream1_who", ()).await.unwrap().text(), "first");
        for (prefix, word) in [("", "local"), ("upstream1+", "first"), ("my-two+", "second")] {
            for uri in ["x://same", "x://part/1"] {
                assert_eq!(client.read(&format!("{prefix}{uri}")).await.unwrap().text(), word);
            }
        }
    });
}

#[test]
fn schemas_are_made_portable_only_when_asked() {
    let schema = json!({"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}});
    let url = url_of(Builder::new("raw", "1").item(named_tool("t").input_schema(schema.clone())));
    let builder = gateway("as_is", &*url).proxy("portable", Upstream::from(url).portable_schemas());
    block_on(async {
        let tools = Client::connect(url_of(builder)).await.unwrap().tools().await.unwrap();
        assert_eq!(tools[0]["inputSchema"], schema);
        assert_eq!(tools[1]["inputSchema"]["properties"]["n"], json!({"type": "integer"}));
    });
}

#[test]
fn a_read_through_a_renamed_template_has_the_uri_that_was_asked_for() {
    let upstream = || {
        let template = Item::resource("x://part/{id}", |_, _: mcpfn::Value| async { Ok("") });
        url_of(Builder::new("up", "1").item(template))
    };
    let url = url_of(gateway("a", upstream()).proxy("b", upstream()));
    block_on(async {
        let reply = Client::connect(url).await.unwrap().read("b+x://part/1").await.unwrap();
        assert_eq!(reply.to_value()["contents"][0]["uri"], "b+x://part/1");
    });
}

#[test]
fn a_function_can_use_a_proxied_tools_result_as_its_own() {
    let theirs = Item::tool("get", |_, ()| async {
        let image = mcpfn::Image::new([1, 2, 3], "image/png");
        Ok(mcpfn::Output::from_data(&json!({"n": 7}))?.and(image).with_meta("kept", true))
    });
    let upstream = url_of(Builder::new("up", "1").item(theirs));
    let relay = |ctx: mcpfn::Ctx, ()| async move { ctx.call("up_get", json!({})).await };
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let builder = gateway("up", upstream)
        .item(Item::tool("typed", relay).output_schema(schema))
        .item(Item::prompt("prompt", relay));
    block_on(async {
        // Nothing has listed the upstream's tools yet.
        let client = testing::Client::connect(&builder.build().unwrap()).await;
        let reply = client.call("typed", json!({})).await.unwrap();
        assert_eq!(reply.structured()["n"], 7);
        assert_eq!(reply.content()[1]["data"], "AQID");
        assert_eq!(reply.raw()["_meta"]["kept"], true);
        let prompt = client.prompt("prompt", json!({})).await.unwrap();
        assert_eq!(prompt.raw()["messages"][0]["content"]["text"], r#"{"n":7}"#);
    });
}

#[test]
fn an_upstreams_uri_does_not_shadow_a_template_of_ours() {
    let saying = |uri, word: &'static str| {
        Item::resource(uri, move |_, _: mcpfn::Value| async move { Ok(word) })
    };
    let upstream = url_of(Builder::new("up", "1").item(saying("x://part/1", "theirs")));
    let url = url_of(gateway("up", upstream).item(saying("x://part/{id}", "ours")));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        assert_eq!(client.read("x://part/1").await.unwrap().text(), "ours");
        assert_eq!(client.read("up+x://part/1").await.unwrap().text(), "theirs");
    });
}
