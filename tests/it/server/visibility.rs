//! Who sees which items, and the hook that sees lists.

use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;
use mcpfn::testing::{Client, block_on, each_revision};
use mcpfn::{Builder, ItemInfo, Kind, Listed, Revision, Server};

use crate::support::web::serve;
use crate::support::*;

mod open {
    use super::*;

    #[tool]
    async fn relay(ctx: Ctx, name: String) -> Result<Output> {
        ctx.call(&name, json!({"region": "eu"})).await
    }

    #[resource("open://logo", public_cache)]
    fn logo() -> &'static str {
        "logo"
    }

    #[resource("open://{id}", list = || vec![Listed::new("open://1", "one")])]
    fn page(id: String) -> String {
        id
    }

    #[prompt]
    fn greet(_loud: bool) {}
}

mod secret {
    use super::*;

    #[tool]
    fn admin_wipe(#[arg(header = "Region")] region: String) -> String {
        region
    }

    #[resource("admin://log", public_cache)]
    fn admin_log() -> &'static str {
        "log"
    }

    #[resource("admin://users/{id}", list = || vec![Listed::new("admin://users/1", "root")])]
    fn admin_user(#[arg(complete = || vec!["1".to_owned()])] id: String) -> String {
        id
    }

    #[prompt]
    fn admin_audit(_deep: bool) {}
}

fn is_visible(item: &ItemInfo, caller: Option<&Caller>) -> bool {
    !item.name().starts_with("admin_") || caller.is_some_and(|caller| caller.has_scope("admin"))
}

fn guarded() -> Builder {
    server!(open, secret).visible(is_visible)
}

fn admin() -> Caller {
    Caller::new("root").with_scopes(["admin"])
}

/// What `caller` is told, when they try each way to learn of the secret items.
async fn probe(
    server: &Server,
    caller: Option<Caller>,
    revision: Revision,
    prefix: &str,
) -> Vec<String> {
    let client = Client::builder(server).caller(caller).revision(revision).connect().await;
    let name = |own| format!("{prefix}{own}");
    vec![
        format!("{:?}", client.tools().await),
        format!("{:?}", client.resources().await),
        format!("{:?}", client.templates().await),
        format!("{:?}", client.prompts().await),
        format!("{:?}", client.call(&name("admin_wipe"), json!({"region": "eu"})).await),
        format!("{:?}", client.call(&name("admin_wip"), json!({})).await),
        format!("{:?}", client.call(&name("relay"), json!({"name": "admin_wipe"})).await),
        format!("{:?}", client.call(&name("relay"), json!({"name": "admin_wip"})).await),
        format!("{:?}", client.read("admin://log").await),
        format!("{:?}", client.read("admin://users/1").await),
        format!("{:?}", client.prompt(&name("admin_audit"), json!({"deep": "true"})).await),
        format!("{:?}", client.prompt(&name("admin_audi"), json!({})).await),
        format!("{:?}", client.complete(&name("admin_audit"), "deep", "").await),
        format!("{:?}", client.complete("admin://users/{id}", "id", "").await),
        format!("{:?}", client.subscribe("admin://log").await),
        format!("{:?}", client.subscribe("admin://users/1").await),
    ]
}

async fn assert_hides(hiding: &Server, lacking: &Server, prefix: &str) {
    for &revision in Revision::ALL {
        let absent = probe(lacking, None, revision, prefix).await;
        for caller in [None, Some(Caller::new("bob"))] {
            assert_eq!(probe(hiding, caller, revision, prefix).await, absent);
        }
        let shown = probe(hiding, Some(admin()), revision, prefix).await;
        for (shown, absent) in shown.iter().zip(&absent) {
            assert_ne!(shown, absent);
        }
    }
}

fn mounting(child: Builder) -> Builder {
    Builder::new("parent", "1").mount("sub", child.build().unwrap())
}

#[tokio::test]
async fn a_hidden_item_cannot_be_told_from_one_that_is_absent() {
    assert_hides(&guarded().build().unwrap(), &server!(open).build().unwrap(), "").await;
}

#[tokio::test]
async fn the_rule_of_each_server_holds_through_a_mount_with_its_own_names() {
    let lacking = mounting(server!(open)).build().unwrap();
    assert_hides(&mounting(guarded()).build().unwrap(), &lacking, "sub_").await;
    let by_parent = mounting(server!(open, secret)).visible(|item, caller| {
        !item.name().starts_with("sub_admin_")
            || caller.is_some_and(|caller| caller.subject() == "root")
    });
    assert_hides(&by_parent.build().unwrap(), &lacking, "sub_").await;
}

#[tokio::test]
async fn every_rule_must_agree_and_one_that_panics_hides() {
    let server = Builder::new("rules", "1")
        .items(["a", "b", "c", "d", "e"].map(named_tool))
        .visible(|item, _| item.name() != "a")
        .visible(|item, _| item.name() != "c" || panic!("a rule's own panic"))
        .limits(|limits| limits.page_size = 2)
        .build()
        .unwrap();
    assert_eq!(names_in(&Client::connect(&server).await.tools().await.unwrap()), "b d e");
}

#[test]
fn the_header_check_does_not_give_a_hidden_tool_away() {
    let auth = Auth::verifier(async |scope| Ok(Some(Caller::new("user").with_scopes([scope]))));
    let web = serve(guarded().http(Options::new().auth(auth)));
    let error = |token| {
        let call = tool_call(1, "admin_wipe", json!({"region": "eu"}));
        web.bearer(token).post_stateless(call).json()["error"]["message"].take()
    };
    assert_has(error("admin"), "`mcp-param-region` is missing");
    assert_eq!(error("guest"), "Unknown tool: `admin_wipe`.");
}

fn cache_scope(builder: Builder, method: &str, params: Value) -> Value {
    let server = builder.build().unwrap();
    block_on(async {
        let client = Client::builder(&server).caller(None).connect().await;
        client.request(method, params).await.unwrap()["cacheScope"].take()
    })
}

#[test]
fn what_may_differ_between_callers_is_cached_privately() {
    let with_hook = || server!(open).on_list(async |_, _, definitions| Ok(definitions));
    for method in ["tools/list", "prompts/list", "resources/templates/list"] {
        assert_eq!(cache_scope(server!(open), method, json!({})), "public");
        for builder in [guarded(), mounting(guarded()), with_hook()] {
            assert_eq!(cache_scope(builder, method, json!({})), "private");
        }
    }
}

#[resource("paid://report", public_cache, scopes = ["paid"])]
fn report() -> &'static str {
    "report"
}

#[tokio::test]
async fn a_gateway_may_not_share_a_resource_that_some_callers_are_denied() {
    for (builder, uri, expected) in [
        (server!(open), "open://logo", "public"),
        (server!(report), "paid://report", "private"),
        (guarded(), "admin://log", "private"),
        (mounting(guarded()), "admin://log", "private"),
    ] {
        let client = Client::connect(&builder.build().unwrap()).await;
        assert_eq!(client.read(uri).await.unwrap().raw()["cacheScope"], expected, "{uri}");
    }
}

#[tokio::test]
async fn list_hooks_see_in_turn_what_the_caller_may() {
    let journal = Journal::default();
    let seen = journal.clone();
    let server = guarded()
        .on_list(async |_, _, mut definitions: Vec<Value>| {
            definitions.retain(|definition| definition["name"] != "relay");
            definitions.reverse();
            Ok(definitions)
        })
        .on_list(move |ctx: Ctx, kind: Kind, definitions: Vec<Value>| {
            let subject = ctx.caller().unwrap().subject();
            seen.note(format!("{subject} {kind} [{}]", names_in(&definitions)));
            async { Ok(definitions) }
        })
        .build()
        .unwrap();
    let client = Client::builder(&server).caller(Caller::new("bob")).connect().await;
    assert_eq!(names_in(&client.tools().await.unwrap()), "");
    assert_eq!(names_in(&client.resources().await.unwrap()), "logo one");
    assert_eq!(names_in(&client.templates().await.unwrap()), "page");
    assert_eq!(names_in(&client.prompts().await.unwrap()), "greet");
    assert_eq!(
        journal.take(),
        "bob tool [], bob resource [logo one], bob resource [page], bob prompt [greet]"
    );
    // What a hook leaves out can still be called.
    assert_has(
        client.call("relay", json!({"name": "x"})).await.unwrap().text(),
        "Unknown tool: `x`",
    );
}

#[test]
fn a_page_that_a_hook_empties_does_not_end_the_list() {
    let server = Builder::new("pages", "1")
        .items(["a", "b", "c"].map(named_tool))
        .limits(|limits| limits.page_size = 1)
        .on_list(async |_, _, page: Vec<Value>| {
            Ok(if page[0]["name"] == "b" { Vec::new() } else { page })
        })
        .build()
        .unwrap();
    each_revision(&server, async |client| {
        assert_eq!(names_in(&client.tools().await.unwrap()), "a c");
    });
}

#[tokio::test]
async fn a_list_hook_that_fails_is_hidden_as_a_tool_is() {
    let failing = async |_, _, _| Err(Error::other("the password is hunter2"));
    let server = server!(open).on_list(failing).build().unwrap();
    let failure = Client::builder(&server).hide_errors().connect().await.tools().await.unwrap_err();
    assert_eq!(failure.code, -32603);
    assert!(!failure.message.contains("hunter2"), "{failure}");
}
