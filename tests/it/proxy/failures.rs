//! Upstreams that are missing, silent or dead.

use mcpfn::client::{Change, Client};
use mcpfn::testing::block_on;
use mcpfn::{Builder, Kind, json};
use tokio::time::timeout;

use super::{gateway, url_of};
use crate::support::process::{Process, example};
use crate::support::*;

#[test]
fn a_missing_or_silent_upstream_costs_only_its_own_tools() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let builder = gateway("missing", "/no/such/program")
        .proxy("silent", format!("http://{}/mcp", silent.local_addr().unwrap()))
        .proxy("good", url_of(Builder::new("good", "1").item(named_tool("tool"))));
    block_on(async {
        let client = Client::connect(url_of(builder)).await.unwrap();
        // The silent one would take a minute to time out.
        assert_eq!(
            names_in(&timeout(TIMEOUT, client.tools()).await.unwrap().unwrap()),
            "good_tool"
        );
    });
}

#[test]
fn an_upstream_that_dies_is_withdrawn_and_announced_when_it_returns() {
    let (first, web) = Process::http(&mut example("fixture"));
    let url = url_of(gateway("", format!("{}/mcp", web.origin)));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        let echo = || client.call("echo", json!({"text": "a"}));
        assert_eq!(echo().await.unwrap().text(), "a");
        let mut lists = client.subscribe_to_lists().await.unwrap();
        let mut tools_change = async || {
            while timeout(TIMEOUT, lists.next()).await.unwrap().unwrap() != Change::List(Kind::Tool)
            {
            }
        };
        drop(first);
        assert!(echo().await.unwrap().is_error());
        tools_change().await;
        assert!(client.tools().await.unwrap().is_empty());
        let _second =
            Process::start(example("fixture").args(["--http", &web.origin["http://".len()..]]));
        tools_change().await;
        assert_eq!(echo().await.unwrap().text(), "a");
    });
}

#[test]
fn a_change_to_an_upstreams_list_is_passed_on() {
    #[mcpfn::tool]
    async fn grow(ctx: mcpfn::Ctx) -> mcpfn::Result<()> {
        Ok(ctx.server().add(named_tool("new"))?)
    }

    block_on(async {
        let client =
            Client::connect(url_of(gateway("up", url_of(mcpfn::server!(grow))))).await.unwrap();
        client.tools().await.unwrap();
        let mut lists = client.subscribe_to_lists().await.unwrap();
        client.call("up_grow", ()).await.unwrap();
        assert_eq!(
            timeout(TIMEOUT, lists.next()).await.unwrap().unwrap(),
            Change::List(Kind::Tool)
        );
        assert_eq!(names_in(&client.tools().await.unwrap()), "up_grow up_new");
    });
}

#[test]
fn a_name_does_not_pass_to_another_upstream_while_its_own_is_down() {
    let (first, web) = Process::http(&mut example("fixture"));
    let second = url_of(Builder::new("second", "1").item(named_tool("echo")));
    let url = url_of(gateway("", format!("{}/mcp", web.origin)).proxy("", second));
    block_on(async {
        let client = Client::connect(url).await.unwrap();
        assert_has(names_in(&client.tools().await.unwrap()), "upstream1_echo upstream2_echo");
        let mut lists = client.subscribe_to_lists().await.unwrap();
        drop(first);
        assert!(client.call("upstream1_echo", json!({"text": "a"})).await.unwrap().is_error());
        while timeout(TIMEOUT, lists.next()).await.unwrap().unwrap() != Change::List(Kind::Tool) {}
        assert_eq!(names_in(&client.tools().await.unwrap()), "upstream2_echo");
    });
}
