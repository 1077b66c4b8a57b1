//! Starting and stopping a server inside another program.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::testing::Client;
use mcpfn::{Builder, Item, Server};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::support::*;

struct Pool(&'static str);

#[tool]
fn query(pool: State<Pool>) -> &'static str {
    pool.0
}

fn plain() -> Builder {
    Builder::new("plain", "1").dynamic().limits(|limits| limits.shutdown_timeout = TIMEOUT)
}

#[tokio::test]
async fn state_is_made_in_order_and_before_the_start_hooks() {
    let journal = Journal::default();
    let [first, second] = [journal.clone(), journal.clone()];
    let server = server!(query)
        .on_start(journal.hook("early hook"))
        .state_with(async move || {
            first.note("pool");
            Ok(Pool("made"))
        })
        .state_with(async move || {
            second.note("number");
            Ok(7_u32)
        })
        .on_start(journal.hook("late hook"))
        .start()
        .await
        .unwrap();
    assert_eq!(journal.take(), "pool, number, early hook, late hook");
    assert_eq!(*server.state::<u32>().unwrap(), 7);
    let client = Client::connect(&server).await;
    assert_eq!(client.call("query", json!({})).await.unwrap().text(), "made");
    assert_eq!(journal.take(), "");
}

#[tokio::test]
async fn state_that_cannot_be_made_stops_the_start() {
    let journal = Journal::default();
    let failing = async || Err::<Pool, _>(Error::msg("no route"));
    let started = server!(query).state_with(failing).on_start(journal.hook("start")).start().await;
    assert_has(started.err().unwrap(), "Pool`: no route");
    assert_eq!(journal.take(), "");
}

#[tokio::test]
async fn the_last_state_of_a_type_wins() {
    let failing = async || Err::<Pool, _>(Error::msg("it must not run"));
    let faked = server!(query).state_with(failing).state(Pool("fake"));
    assert_eq!(faked.start().await.unwrap().state::<Pool>().unwrap().0, "fake");
    let made = server!(query).state(Pool("fake")).state_with(async || Ok(Pool("made")));
    assert_eq!(made.start().await.unwrap().state::<Pool>().unwrap().0, "made");
}

#[test]
fn a_server_that_was_only_built_says_to_start_it() {
    let server = server!(query).state_with(async || Ok(Pool("made"))).build().unwrap();
    let result = call_raw(&server, "query", "{}");
    assert_eq!(result["isError"], true);
    assert_has(&result["content"][0]["text"], "`.start().await?`");
}

#[tokio::test]
async fn shutdown_refuses_new_calls_and_waits_for_running_ones() {
    let journal = Journal::default();
    let [entered, release] = [(); 2].map(|()| Arc::new(Notify::new()));
    let shared = (journal.clone(), entered.clone(), release.clone());
    let slow = Item::tool("slow", move |ctx: Ctx, ()| {
        let (journal, entered, release) = shared.clone();
        async move {
            entered.notify_one();
            release.notified().await;
            journal.note("call");
            ctx.call("quick", json!({})).await
        }
    });
    let builder = plain().items([slow, named_tool("quick")]).on_stop(journal.hook("stop"));
    let server = builder.start().await.unwrap();
    let client = Client::connect(&server).await;
    let stop = async {
        entered.notified().await;
        let late = async {
            let other = server.clone();
            let line = tool_call(1, "quick", json!({})).to_string();
            // A service of its own still reaches the server, though every listener has stopped.
            let refusal = post(mcpfn::http::Service::new(other).unwrap(), line).await;
            release.notify_one();
            refusal
        };
        let (first, second, refusal) = mcpfn::join!(server.shutdown(), server.shutdown(), late);
        first.and(second).unwrap();
        assert_has(refusal, "The server is shutting down.");
    };
    let (reply, ()) = mcpfn::join!(client.call("slow", json!({})), stop);
    assert_eq!(reply.unwrap().text(), "quick");
    assert_eq!(journal.take(), "call, stop");
}

async fn post(service: mcpfn::http::Service, body: String) -> String {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let web = web::Web::at(&format!("http://{}/mcp", socket.local_addr().unwrap()));
    tokio::spawn(axum::serve(socket, axum::Router::new().fallback_service(service)).into_future());
    tokio::task::spawn_blocking(move || web.send("POST", body).text()).await.unwrap()
}

#[tokio::test]
async fn every_stop_hook_runs_once_whatever_the_others_do() {
    let journal = Journal::default();
    let server = plain()
        .on_stop(async |_| bail!("the disk is full"))
        .on_stop(async |_| panic!("a hook's own panic"))
        .on_stop(journal.hook("last"))
        .start()
        .await
        .unwrap();
    assert_eq!(server.shutdown().await.unwrap_err().to_string(), "the disk is full");
    server.shutdown().await.unwrap();
    assert_eq!(journal.take(), "last");
}

#[tokio::test]
async fn a_stuck_stop_hook_is_given_up() {
    let server = plain()
        .limits(|limits| limits.shutdown_timeout = Duration::from_millis(20))
        .on_stop(|_| pending())
        .start()
        .await
        .unwrap();
    assert_has(server.shutdown().await.unwrap_err(), "did not finish in time");
}

/// That happens when a tool shuts its own server down, and its call is dropped.
#[tokio::test]
async fn a_shutdown_that_is_dropped_leaves_its_hooks_to_the_next() {
    let journal = Journal::default();
    let [entered, release] = [(); 2].map(|()| Arc::new(Notify::new()));
    let shared = (journal.clone(), entered.clone(), release.clone());
    let slow = async move |_| {
        let (journal, entered, release) = shared;
        entered.notify_one();
        release.notified().await;
        journal.note("first");
        Ok(())
    };
    let server = plain().on_stop(slow).on_stop(journal.hook("second")).start().await.unwrap();
    tokio::select! {
        _ = server.shutdown() => panic!("the hook has not been released"),
        () = entered.notified() => {}
    }
    let (stopped, ()) = mcpfn::join!(server.shutdown(), async {
        tokio::task::yield_now().await;
        release.notify_one();
    });
    stopped.unwrap();
    assert_eq!(journal.take(), "first, second");
}

#[tokio::test]
async fn shutdown_ends_a_connection_whose_input_is_open() {
    let server = plain().start().await.unwrap();
    let (_open, input) = tokio::io::duplex(64);
    let serving = mcpfn::stdio::serve_on(server.clone(), input, tokio::io::sink());
    let (served, stopped) = mcpfn::join!(timeout(TIMEOUT, serving), server.shutdown());
    served.unwrap().unwrap();
    stopped.unwrap();
}

#[tokio::test]
async fn a_mounted_server_starts_first_and_stops_last_just_once() {
    let journal = Journal::default();
    let child = server!(query)
        .state_with(async || Ok(Pool("child's")))
        .on_start(journal.hook("child starts"))
        .on_stop(journal.hook("child stops"))
        .build()
        .unwrap();
    let parent = plain()
        .on_start(journal.hook("parent starts"))
        .on_stop(journal.hook("parent stops"))
        .mount("a", child.clone())
        .mount("b", child)
        .start()
        .await
        .unwrap();
    assert_eq!(journal.take(), "child starts, parent starts");
    let client = Client::connect(&parent).await;
    assert_eq!(client.call("b_query", json!({})).await.unwrap().text(), "child's");
    let outer: Server = plain().mount("", parent).build().unwrap();
    outer.shutdown().await.unwrap();
    assert_eq!(journal.take(), "parent stops, child stops");
}
