//! Rules and transforms, on a server's own and mounted tools.

use std::sync::{Arc, Mutex};

use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on};
use mcpfn::{Builder, Revision, Server, Transform};

use crate::support::*;

/// Write a note.
#[tool(tags = ["notes"])]
fn write(folder: &str, name: &str, copies: u8) -> String {
    format!("{folder}/{name} {copies}")
}

#[tool]
async fn write_twice(ctx: Ctx) -> Result<Output> {
    ctx.call("write", json!({"name": "inner", "copies": 2})).await
}

#[resource("notes://all", tags = ["notes"])]
fn all() -> &'static str {
    "a"
}

fn mounted() -> Builder {
    Builder::new("outer", "1").mount("my", server!(write, write_twice, all).build().unwrap())
}

fn reshaped(tool: Transform) -> Transform {
    let tool = tool.rename("share").description("Share it.").describe("name", "Its title.");
    tool.fix("folder", "hunter2").default_value("copies", 1).read_only(true)
}

fn member_of(group: &str) -> Caller {
    Caller::new("ada").with_claims(json!({"groups": [group]}))
}

async fn connect_as(server: &Server, caller: Option<Caller>) -> Client {
    Client::builder(server).caller(caller).connect().await
}

#[test]
fn a_tool_is_listed_and_called_in_its_new_shape() {
    for builder in
        [server!(write).transform("write", reshaped), mounted().transform("my_write", reshaped)]
    {
        let server = builder.build().unwrap();
        let listed = definition(&server, "share");
        assert_eq!(
            (&listed["description"], &listed["annotations"]["readOnlyHint"]),
            (&json!("Share it."), &json!(true))
        );
        assert_eq!(listed["inputSchema"]["required"], json!(["name"]));
        assert_has(&listed["inputSchema"]["properties"]["name"], "Its title.");
        assert!(
            !listed.to_string().contains("folder") && !listed.to_string().contains("hunter2"),
            "{listed}"
        );
        assert!(server.items().iter().all(|item| !item.name().ends_with("write")));

        assert_eq!(call(&server, "share", json!({"name": "a"})).text(), "hunter2/a 1");
        assert_eq!(
            call(&server, "share", json!({"name": "a", "copies": "3", "toolCallId": 1})).text(),
            "hunter2/a 3"
        );
        for key in ["folder", "Folder", "fol_der", "directory"] {
            let refusal = call(&server, "share", json!({"name": "a", key: "hr"}));
            assert!(refusal.is_error());
            assert_eq!(refusal.text(), format!("`share` has no argument `{key}`. Leave it out."));
        }
    }
}

#[test]
fn a_neighbour_still_reaches_it_and_gets_the_fixed_value() {
    let server = mounted().transform("my_write", reshaped).build().unwrap();
    assert_eq!(call(&server, "my_write_twice", json!({})).text(), "hunter2/inner 2");
}

#[test]
fn it_follows_a_mounted_tool_that_is_replaced_or_removed() {
    let inner = Builder::new("inner", "1").dynamic().item(named_tool("a")).build().unwrap();
    let outer = Builder::new("outer", "1")
        .mount("my", inner.clone())
        .transform("my_a", |tool| tool.rename("b"));
    let outer = outer.build().unwrap();
    inner.replace(|_| true, [named_tool("a").description("New.")]).unwrap();
    assert_eq!(definition(&outer, "b")["description"], "New.");
    inner.remove(mcpfn::Kind::Tool, "a");
    assert!(outer.items().is_empty());
}

#[test]
fn one_that_names_nothing_or_does_not_fit_fails_the_build() {
    type Change = fn(Transform) -> Transform;
    let cases: [(&str, Change, &str); 7] = [
        ("my_writ", |tool| tool.confirm(), "no tool `my_writ` to transform"),
        ("my_write", |tool| tool.fix("foldr", "a"), "no argument `foldr`. Did you mean `folder`?"),
        ("my_write", |tool| tool.describe("x", "a"), "no argument `x`"),
        ("my_write", |tool| tool.fix("copies", "hunter2"), "the value for `copies` does not fit"),
        ("my_write", |tool| tool.allow(["admins"]), "`admins` is not a rule"),
        ("my_write", |tool| tool.rename("a b"), "new name is not valid"),
        ("my_write", |tool| tool.rename("my_write_twice"), "my_write_twice"),
    ];
    for (name, change, said) in cases {
        let error = mounted().dynamic().transform(name, change).build().unwrap_err().to_string();
        assert_has(&error, said);
        assert!(!error.contains("hunter2"));
    }
}

#[test]
fn what_a_caller_may_not_use_does_not_exist_for_them() {
    let builder = mounted().allow(|item| item.has_tag("notes"), ["group:eng", "group:admin"]);
    let server = builder.transform("my_write", |tool| tool.allow(["group:admin"])).build().unwrap();
    block_on(async {
        for (caller, tools, resources) in [
            (None, "my_write_twice", 0),
            (Some(member_of("sales")), "my_write_twice", 0),
            (Some(member_of("eng")), "my_write_twice", 1),
            (Some(member_of("admin")), "my_write my_write_twice", 1),
        ] {
            let client = connect_as(&server, caller).await;
            assert_eq!(names_in(&client.tools().await.unwrap()), tools);
            assert_eq!(client.resources().await.unwrap().len(), resources);
            assert_eq!(client.read("notes://all").await.is_ok(), resources == 1);
            let is_allowed = tools.contains(' ');
            assert_eq!(client.call("my_write", json!({})).await.is_ok(), is_allowed);
            let refusal = client.call("my_writ", json!({})).await.unwrap_err().to_string();
            assert_eq!(refusal.contains("`my_write`"), is_allowed, "{refusal}");
        }
    });
}

#[test]
fn a_confirmation_shows_the_arguments_and_only_a_yes_runs_the_tool() {
    let server =
        server!(write).transform("write", |tool| reshaped(tool).confirm()).build().unwrap();
    block_on(async {
        for revision in [Revision::V2025_06_18, Revision::LATEST] {
            let (client, asked) =
                (Client::connect_at(&server, revision).await, Arc::new(Mutex::new(String::new())));
            for (action, reply) in [
                ("accept", "hunter2/a\nb: 1 1"),
                ("decline", "The user did not confirm, so the tool did not run."),
            ] {
                let seen = asked.clone();
                client.answer(move |question| {
                    *seen.lock().unwrap() = question.message().to_owned();
                    json!({"action": action, "content": {}})
                });
                assert_eq!(
                    client.call("share", json!({"name": "a\nb: 1"})).await.unwrap().text(),
                    reply
                );
                assert_eq!(*asked.lock().unwrap(), "Run `share`?\nname: \"a\\nb: 1\"\ncopies: 1");
            }
            let mute = Client::connect_with(&server, revision, json!({})).await;
            let outcome = mute.call("share", json!({"name": "a"})).await;
            assert!(outcome.is_err() || outcome.is_ok_and(|reply| reply.is_error()));
        }
    });
}
