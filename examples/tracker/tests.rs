//! Each test has a database of its own, in memory.

use std::sync::Arc;

use mcpfn::prelude::*;
use mcpfn::testing::{self, Client, accept, block_on, decline, each_revision};
use mcpfn::{Builder, Server};

use crate::db::Db;
use crate::issues::{Issue, Priority};
use crate::keys;

fn fresh() -> Builder {
    crate::builder().state(Db::open(":memory:").unwrap())
}

async fn user(server: &Server, name: &str) -> Client {
    Client::builder(server).caller(Caller::new(name).with_scopes(["issues"])).connect().await
}

async fn issue(client: &Client, tool: &str, arguments: Value) -> Issue {
    client.call(tool, arguments).await.unwrap().data().unwrap()
}

#[test]
fn a_patch_keeps_clears_or_sets_each_field() {
    each_revision(fresh, async |client| {
        let new = json!({"title": "Slow", "assignee": "bob", "due": "2027-03-31"});
        assert_eq!(issue(&client, "open", new).await.id, 1);
        let patch = json!({"id": 1, "priority": "high", "assignee": null});
        let edited = issue(&client, "edit", patch).await;
        assert_eq!((&*edited.title, edited.priority), ("Slow", Priority::High));
        assert_eq!((edited.assignee, edited.due), (None, "2027-03-31".parse().ok()));
    });
}

#[test]
fn issues_are_closed_only_if_the_user_agrees() {
    each_revision(fresh, async |client| {
        for title in ["One", "Two", "Three"] {
            issue(&client, "open", json!({"title": title})).await;
        }
        let close = async || client.call("close", json!({"ids": [1, 3]})).await.unwrap().text();
        client.answer(|_| decline());
        assert_eq!(close().await, "0");
        client.answer(|_| accept(json!({})));
        assert_eq!(close().await, "2");
        let left: Vec<Issue> = client.call("search", json!({})).await.unwrap().data().unwrap();
        assert_eq!(Vec::from_iter(left.iter().map(|issue| issue.id)), [2]);
    });
}

#[test]
fn only_the_owner_reaches_an_issue_and_its_files() -> Result<()> {
    let server = fresh().build()?;
    block_on(async {
        let (ada, bob) = (user(&server, "ada").await, user(&server, "bob").await);
        issue(&ada, "open", json!({"title": "Mine"})).await;
        let file =
            json!({"id": 1, "name": "my notes #1.txt", "mime_type": "text/plain", "file": "aGk="});
        let link = ada.call("attach", file.clone()).await?.content().remove(0);
        let uri = link["uri"].as_str().unwrap();
        assert_eq!(ada.read(uri).await?.text_for_model(), "hi");

        assert!(bob.read(uri).await.is_err());
        assert_eq!(bob.call("search", json!({})).await?.text(), "[]");
        for (tool, arguments) in [
            ("get", json!({"id": 1})),
            ("edit", json!({"id": 1, "title": "Yours"})),
            ("close", json!({"ids": [1]})),
            ("files", json!({"id": 1})),
            ("attach", file),
        ] {
            assert_eq!(bob.call(tool, arguments).await?.text(), "There is no issue 1.");
        }
        assert!(bob.call("create_key", json!({"user": "ada"})).await.is_err());
        Ok(())
    })
}

#[test]
fn a_key_works_until_it_is_revoked() -> Result<()> {
    let server = crate::builder().state(Arc::new(Db::open(":memory:")?)).build()?;
    let owner = |key: &str| keys::owner(server.state().unwrap(), key.to_owned()).unwrap();
    block_on(async {
        let admin = Client::connect(&server).await;
        let key = admin.call("create_key", json!({"user": "ada"})).await?.text();
        assert_eq!(owner(&key).unwrap().subject(), "ada");
        admin.call("revoke_keys", json!({"user": "ada"})).await?;
        assert!(owner(&key).is_none());
        Ok(())
    })
}

#[test]
fn hosts_will_have_no_trouble() -> Result<()> {
    assert_eq!(testing::lint(&fresh().build()?), []);
    Ok(())
}
