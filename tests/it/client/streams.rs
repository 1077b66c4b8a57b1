//! The client on a pair of byte streams, its typed lists, and the test client that stands on it.

use mcpfn::client::{Client, ErrorKind, Prompt, Resource, ResourceTemplate, Tool};
use mcpfn::prelude::*;
use mcpfn::stdio::{Peer, serve_as};
use mcpfn::{Builder, Revision, Server};
use tokio::io::{duplex, split};
use tokio::task::JoinHandle;

use crate::support::*;

async fn connect(server: &Server, revision: Revision, peer: Peer) -> (Client, JoinHandle<()>) {
    let (near, far) = duplex(64);
    let (input, output) = split(far);
    let serving = serve_as(server.clone(), peer, input, output);
    let serving = tokio::spawn(async { serving.await.unwrap() });
    let (input, output) = split(near);
    (Client::builder().revision(revision).connect_on(input, output).await.unwrap(), serving)
}

/// Say who you are.
#[tool(read_only, icon = "https://example.com/i.png")]
fn whoami(caller: Caller) -> String {
    caller.subject().to_owned()
}

#[tokio::test]
async fn it_calls_as_the_peer_and_closing_it_ends_the_server_side() {
    let server = server!(whoami).build().unwrap();
    for &revision in Revision::ALL {
        let (client, serving) = connect(&server, revision, Peer::new(Caller::new("ann"))).await;
        assert_eq!(client.call("whoami", ()).await.unwrap().text(), "ann");
        client.close().await;
        tokio::time::timeout(TIMEOUT, serving).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn a_server_that_goes_away_fails_the_running_call() {
    let server = fixture().build().unwrap();
    let (client, serving) = connect(&server, Revision::LATEST, Peer::local()).await;
    let call = client.call("wait", json!({"millis": 600_000})).into_future();
    let (outcome, ()) = tokio::join!(call, async { serving.abort() });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Connection);
    assert!(client.is_closed());
}

#[tokio::test]
async fn typed_lists_say_all_that_the_json_does() {
    let server = Builder::new("both", "1")
        .mount("", fixture().build().unwrap())
        .mount("own", server!(whoami).build().unwrap());
    let (client, _serving) =
        connect(&server.build().unwrap(), Revision::LATEST, Peer::local()).await;
    let tools: Vec<Tool> = client.list().await.unwrap();
    let own = tools.iter().find(|tool| tool.name == "own_whoami").unwrap();
    assert_eq!(own.description.as_deref(), Some("Say who you are."));
    assert_eq!(own.annotations.read_only, Some(true));
    assert_eq!(own.other["icons"][0]["src"], "https://example.com/i.png");
    let prompts: Vec<Prompt> = client.list().await.unwrap();
    let review = prompts.iter().find(|prompt| prompt.name == "review").unwrap();
    assert!(review.arguments.iter().any(|argument| argument.name == "id" && argument.required));
    let resources: Vec<Resource> = client.list().await.unwrap();
    let templates: Vec<ResourceTemplate> = client.list().await.unwrap();
    assert_eq!(
        json!([tools, prompts, resources, templates]),
        json!([
            client.tools().await.unwrap(),
            client.prompts().await.unwrap(),
            client.resources().await.unwrap(),
            client.templates().await.unwrap(),
        ])
    );
    assert!(client.server_capabilities().resources.as_ref().unwrap().subscribe);
}

#[test]
fn a_test_reads_typed_data() {
    #[tool]
    fn primes() -> Vec<u8> {
        vec![2, 3, 5]
    }
    let reply = call(&server!(primes).build().unwrap(), "primes", json!({}));
    assert_eq!(reply.data::<Vec<u8>>().unwrap(), [2, 3, 5]);
}
