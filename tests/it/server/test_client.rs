//! What users test their own servers with.

use mcpfn::http::HttpRequest;
use mcpfn::prelude::*;
use mcpfn::testing::{Client, each_revision, each_revision_async};
use mcpfn::{Builder, Revision};
use tokio::time::timeout;

use crate::support::*;

mod items {
    use super::*;

    #[tool]
    fn whoami(caller: Option<Caller>) -> String {
        caller.map_or("nobody".into(), |caller| format!("{} {}", caller.subject(), caller.claims()))
    }

    #[tool(scopes = ["write"])]
    fn wipe() {}

    #[tool]
    fn headers(request: Option<HttpRequest>) -> String {
        format!("{:?}", request.map(|request| request.headers().clone()))
    }
}

fn with_hooks(journal: &Journal) -> Builder {
    server!(items).on_start(journal.hook("start")).on_stop(journal.hook("stop"))
}

#[tokio::test]
async fn a_client_is_the_caller_that_it_is_given() {
    let server = server!(items).build().unwrap();
    let alice = Caller::new("alice").with_scopes(["write"]).with_claims(json!({"team": 1}));
    for &revision in Revision::ALL {
        let client = || Client::builder(&server).revision(revision);
        for (client, who, may_write) in [
            (client(), "local null", true),
            (client().caller(alice.clone()), r#"alice {"team":1}"#, true),
            (client().caller(Caller::new("bob")), "bob null", false),
            (client().caller(None), "nobody", false),
        ] {
            let client = client.connect().await;
            assert_eq!(client.call("whoami", json!({})).await.unwrap().text(), who);
            assert_eq!(client.call("wipe", json!({})).await.is_ok(), may_write, "{who}");
        }
    }
}

#[tokio::test]
async fn a_client_has_an_http_request_only_with_headers() {
    let server = server!(items).build().unwrap();
    let client = || Client::builder(&server);
    for (client, expected) in [
        (client(), "None"),
        (
            client().header("X-Key", "k").header("x-team", "t"),
            r#"Some({"x-key": "k", "x-team": "t"})"#,
        ),
    ] {
        assert_eq!(
            client.connect().await.call("headers", json!({})).await.unwrap().text(),
            expected
        );
    }
}

#[tokio::test]
async fn the_first_client_starts_the_server_and_any_stops_it() {
    let journal = Journal::default();
    let server = with_hooks(&journal).build().unwrap();
    assert_eq!(journal.take(), "");
    let first = Client::connect(&server).await;
    let second = Client::connect(&server).await;
    assert_eq!(journal.take(), "start");
    first.shutdown().await.unwrap();
    assert_eq!(journal.take(), "stop");
    // The first is sent as the connection ends, and the second after that.
    for _ in 0..2 {
        let reply = timeout(TIMEOUT, second.call("whoami", json!({}))).await;
        assert!(reply.expect("it must fail, not hang").is_err());
    }
}

#[tokio::test]
#[should_panic(expected = "no route")]
async fn a_server_that_cannot_start_fails_the_test() {
    let server = server!(items).on_start(async |_| bail!("no route")).build().unwrap();
    Client::connect(&server).await;
}

const EACH_REVISION: &str =
    "start, 2024-11-05, 2025-03-26, 2025-06-18, 2025-11-25, 2026-07-28, stop";

#[test]
fn each_revision_runs_between_the_hooks() {
    let journal = Journal::default();
    let server = with_hooks(&journal).build().unwrap();
    each_revision(&server, async |client| journal.note(client.revision()));
    assert_eq!(journal.take(), EACH_REVISION);
}

#[tokio::test]
async fn each_revision_has_an_async_form() {
    let journal = Journal::default();
    let server = with_hooks(&journal).build().unwrap();
    each_revision_async(&server, async |client| {
        assert_eq!(client.call("whoami", json!({})).await.unwrap().text(), "local null");
        journal.note(client.revision());
    })
    .await;
    assert_eq!(journal.take(), EACH_REVISION);
}
