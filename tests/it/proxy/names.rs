//! A name means the same in every run, whichever upstream is slow.

use std::sync::Arc;

use mcpfn::client::Client;
use mcpfn::proxy::Upstream;
use mcpfn::testing::block_on;
use mcpfn::{Builder, Item, Value, json};
use tokio::sync::Semaphore;

use super::{from_json, gateway, listing, tool, tool_names, until, url_of};
use crate::support::*;

fn saying(word: &'static str) -> String {
    let resource = |uri: String| Item::resource(uri, move |_, _: Value| async move { Ok(word) });
    let tool = |name: String| Item::tool(name, move |_, ()| async move { Ok(word) });
    let own = [tool(format!("only_{word}")), resource(format!("file:///{word}"))];
    url_of(
        Builder::new(word, "1")
            .items([tool("search".into()), resource("file:///a".into())])
            .items(own),
    )
}

#[test]
fn of_two_that_clash_neither_keeps_the_bare_name() {
    let (prod, test) = (
        json!({"url": saying("prod"), "prefix": ""}),
        json!({"url": saying("test"), "prefix": ""}),
    );
    for servers in [json!({"prod": prod, "test": test}), json!({"test": test, "prod": prod})] {
        let url = url_of(from_json(json!({"mcpServers": servers})).unwrap());
        block_on(async {
            let client = Client::connect(url).await.unwrap();
            assert_eq!(
                names_in(&client.tools().await.unwrap()),
                "only_prod only_test prod_search test_search"
            );
            assert!(
                client.call("search", ()).await.is_err() && client.read("file:///a").await.is_err()
            );
            for word in ["prod", "test"] {
                assert_eq!(client.call(&format!("{word}_search"), ()).await.unwrap().text(), word);
                assert_eq!(client.read(&format!("{word}+file:///a")).await.unwrap().text(), word);
                assert_eq!(client.read(&format!("file:///{word}")).await.unwrap().text(), word);
            }
        });
    }
}

#[test]
fn while_one_is_slow_a_name_that_it_may_have_reaches_no_other() {
    let (gate, prod) = (Arc::new(Semaphore::new(0)), saying("prod"));
    let waiting = gate.clone();
    let slow = Upstream::new(move |client| {
        let (gate, url) = (waiting.clone(), prod.clone());
        async move {
            drop(gate.acquire().await);
            client.connect(url).await
        }
    });
    let builder =
        gateway("", slow.name("prod")).proxy("", Upstream::from(saying("test")).name("test"));
    let url = url_of(builder.filter(|item| item.uri() != Some("file:///test")));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        let names = async || names_in(&client.tools().await.unwrap());
        assert_eq!(names().await, "test_only_test test_search");
        assert_has(client.call("search", ()).await.unwrap_err(), "`prod` is still starting");
        assert_has(client.read("file:///a").await.unwrap_err(), "`prod` is still starting");
        for is_up in [false, true] {
            if is_up {
                gate.add_permits(1);
                until(async || names().await == "only_prod only_test prod_search test_search")
                    .await;
            }
            for name in ["test_search", "test_only_test"] {
                assert_eq!(client.call(name, ()).await.unwrap().text(), "test");
            }
            assert_eq!(client.read("test+file:///a").await.unwrap().text(), "test");
            // A rule for the usual name holds under the other too.
            assert!(client.read("test+file:///test").await.is_err());
        }
        let read = client.read("prod+file:///prod").await.unwrap().to_value();
        assert_eq!(read["contents"][0]["uri"], "prod+file:///prod");
    });
}

#[test]
fn an_upstream_with_no_prefix_cannot_take_or_spoil_a_name_under_anothers() {
    let builder = gateway("", listing(json!([tool("git_log"), tool("git_blame")])));
    let url = url_of(builder.proxy("git", listing(json!([tool("log")]))));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        assert_eq!(names_in(&client.tools().await.unwrap()), "git_blame git_log upstream1_git_log");
        assert_eq!(client.call("git_log", ()).await.unwrap().text(), "log");
    });
}

#[test]
fn a_call_for_an_upstream_that_is_down_says_so() {
    let builder =
        gateway("typo", "/no/such/program").proxy("memory", listing(json!([tool("read_graph")])));
    block_on(async {
        let client = Client::connect(url_of(builder)).await.unwrap();
        let refusal = client.call("typo_read_graph", ()).await.unwrap_err().to_string();
        assert_eq!(refusal, "The upstream `typo` is down. Try again later.");
        assert_has(client.call("memory_read_grap", ()).await.unwrap_err(), "Did you mean");
    });
}

#[test]
fn names_that_do_not_fit_get_ones_that_do_whatever_is_listed_beside_them() {
    let long = "list_all_the_pull_request_review_comments_of_a_repository";
    let theirs = ["搜索", "删除", "a.b", "a/b", "x y", long];
    let served = |theirs: &[&str]| {
        let url = listing(Value::from_iter(theirs.iter().map(|name| tool(name))));
        let url = url_of(gateway("acme.docs-enterprise", url));
        block_on(async {
            let client = Client::connect(url).await.unwrap();
            let mut names = std::collections::BTreeMap::new();
            for tool in client.tools().await.unwrap() {
                let name = tool["name"].as_str().unwrap().to_owned();
                let is_valid = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                assert!(is_valid && name.len() <= 64, "{name}");
                let reached = client.call(&name, ()).await.unwrap().text();
                assert_eq!(tool["title"], reached);
                names.insert(reached, name);
            }
            assert_eq!(
                client.call(&format!("acme.docs-enterprise_{long}"), ()).await.unwrap().text(),
                long
            );
            names
        })
    };
    let all = served(&theirs);
    assert_eq!((all.len(), &*all["x y"]), (6, "acme_docs-enterprise_x_y"));
    let fewer = served(&[long, "a/b", "a.b", "删除"]);
    assert!(fewer.iter().all(|(theirs, ours)| all[theirs] == *ours), "{fewer:?} {all:?}");

    for rule in [long, &all[long]] {
        let upstream = Upstream::from(listing(json!([tool(long), tool("other")]))).exclude([rule]);
        assert_eq!(
            tool_names(gateway("acme.docs-enterprise", upstream)),
            "acme_docs-enterprise_other"
        );
    }
}

#[test]
fn ten_thousand_tools_with_chinese_names_are_served_and_a_neighbours_change_leaves_them() {
    let name = |number: u32| format!("查询{}", char::from_u32(0x4e00 + number).unwrap());
    let many = listing(Value::from_iter((0..10_000).map(|number| tool(&name(number)))));
    let small = Builder::new("small", "1").item(named_tool("one")).build().unwrap();
    let small_url = url_of(Builder::new("outer", "1").mount("", small.clone()));
    let server = gateway("big", many).proxy("small", small_url).build().unwrap();
    block_on(async {
        let _client = mcpfn::testing::Client::connect(&server).await;
        until(async || server.items().len() == 10_001).await;
        let before = server.items();
        small.add(named_tool("two")).unwrap();
        until(async || server.items().len() == 10_002).await;
        assert!(
            before.iter().zip(server.items()).take(10_000).all(|(old, new)| Arc::ptr_eq(old, &new))
        );
    });
}
