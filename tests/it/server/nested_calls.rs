//! One tool calling another, with `Ctx::call`.

use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, accept, decline, each_revision};
use mcpfn::{Builder, Call, Structured};

use crate::support::*;

mod items {
    use super::*;

    #[tool]
    async fn relay(ctx: Ctx, name: String, #[arg(default)] arguments: Value) -> Result<Output> {
        ctx.call(&name, arguments).await
    }

    #[tool]
    fn add(a: i64, #[arg(min = 0)] b: i64) -> Structured<i64> {
        Structured::new(a + b).text(format!("{a} + {b}"))
    }

    #[tool(scopes = ["write"])]
    fn wipe(caller: Caller) -> String {
        format!("Wiped by {}.", caller.subject())
    }

    #[tool]
    fn leak() -> Result<()> {
        Err(Error::other("the password is hunter2"))
    }

    #[tool]
    fn fail() -> Output {
        Output::from("It broke.").into_error()
    }

    #[tool]
    fn explode() {
        panic!("a tool's own panic");
    }

    #[tool(timeout = "10ms")]
    async fn hang() {
        std::future::pending().await
    }

    #[tool]
    async fn survive(ctx: Ctx, name: String) -> Result<String> {
        let error = ctx.call(&name, json!({})).await.unwrap_err();
        Ok(format!("{error} {}", ctx.confirm("more", "Go on?").await?))
    }

    #[tool]
    async fn descend(ctx: Ctx, levels: u32) -> Result<Output> {
        match levels {
            0 => Ok("Bottom.".into()),
            _ => ctx.call("descend", json!({"levels": levels - 1})).await,
        }
    }

    #[tool]
    async fn buy(ctx: Ctx, journal: State<Journal>, item: String) -> Result<String> {
        let reserve = async {
            journal.note(format!("reserved {item}"));
            Ok::<_, Error>(item.to_uppercase())
        };
        let reserved = ctx.try_step("reserve", reserve).await?;
        Ok(format!("{reserved} {}", ctx.confirm("sure", format!("Buy {item}?")).await?))
    }

    /// Uses the keys that `buy` does, and calls it twice with the same arguments.
    #[tool(task)]
    async fn shop(ctx: Ctx) -> Result<String> {
        let mut lines = vec![ctx.confirm("sure", "Shop?").await?.to_string()];
        for item in ["tea", "jam", "tea"] {
            lines.push(ctx.call("buy", json!({"item": item})).await?.to_text());
        }
        Ok(lines.join(", "))
    }

    #[tool(task)]
    async fn report(ctx: Ctx) -> String {
        ctx.progress(1.0, 2.0);
        ctx.log(LogLevel::Info, "halfway");
        mcpfn::sleep(Duration::from_millis(1)).await;
        format!("{} {}", ctx.client().name(), ctx.meta("trace").unwrap_or_default())
    }
}

fn builder() -> Builder {
    server!(items).state(Journal::default())
}

fn relayed(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

fn noting(builder: Builder, journal: &Journal, server: &'static str) -> Builder {
    let journal = journal.clone();
    builder.middleware(move |call: Call| {
        journal.note(format!("{server} {} {}", call.item().name(), call.arguments().unwrap()));
        call.run()
    })
}

#[test]
fn the_called_tool_checks_its_arguments_and_gives_its_whole_output() {
    let server = builder().build().unwrap();
    let reply = call(&server, "relay", relayed("add", json!({"a": "40", "b": 2})));
    assert_eq!(reply.text(), "40 + 2");
    assert_eq!(reply.structured(), &json!({"result": 42}));
    for (name, arguments, expected) in [
        ("add", json!({"a": 1, "b": -1}), "`add`: "),
        ("add", json!([1, 2]), "must be an object"),
        ("ad", json!({}), "Did you mean `add`?"),
        ("fail", Value::Null, "It broke."),
    ] {
        let reply = call(&server, "relay", relayed(name, arguments));
        assert!(reply.is_error());
        assert_has(reply.text(), expected);
    }
}

#[tokio::test]
async fn the_caller_needs_the_called_tools_scopes() {
    let server = builder().build().unwrap();
    for (caller, expected) in [
        (Caller::new("alice").with_scopes(["write"]), "Wiped by alice."),
        (Caller::new("bob"), "The tool `wipe` needs the scopes `write`."),
    ] {
        let client = Client::builder(&server).caller(caller).connect().await;
        assert_eq!(
            client.call("relay", relayed("wipe", json!({}))).await.unwrap().text(),
            expected
        );
    }
}

#[test]
fn a_mounted_tool_calls_its_neighbour_through_every_middleware() {
    let journal = Journal::default();
    let child = noting(builder(), &journal, "child").build().unwrap();
    let middle = Builder::new("middle", "1").mount("b", child).build().unwrap();
    let parent = noting(Builder::new("parent", "1"), &journal, "parent").mount("a", middle);
    let reply = call(&parent.build().unwrap(), "a_b_descend", json!({"levels": 1}));
    assert_eq!(reply.text(), "Bottom.");
    assert_eq!(
        journal.take(),
        r#"parent a_b_descend {"levels":1}, child descend {"levels":1}, parent a_b_descend {"levels":0}, child descend {"levels":0}"#
    );
}

#[test]
fn a_mounted_servers_errors_stay_hidden() {
    let parent = builder().show_errors().mount("sub", builder().build().unwrap()).build().unwrap();
    assert_has(model_reads(&parent, "relay", relayed("leak", json!({}))), "hunter2");
    for (name, arguments) in [
        ("sub_leak", json!({})),
        ("relay", relayed("sub_leak", json!({}))),
        ("sub_relay", relayed("leak", json!({}))),
    ] {
        assert!(
            model_reads(&parent, name, arguments).starts_with("Internal error. The server's log")
        );
    }
}

#[test]
fn the_outer_call_goes_on_after_a_panic_or_a_timeout() {
    each_revision(&builder().build().unwrap(), async |client| {
        client.answer(|_| accept(json!({})));
        for (name, expected) in [("hang", "(the tool's `timeout`). true"), ("explode", ". true")] {
            let reply = client.call("survive", json!({"name": name})).await.unwrap();
            assert!(!reply.is_error());
            assert_has(reply.text(), expected);
        }
    });
}

#[test]
fn calls_nest_sixteen_deep() {
    let server = builder().build().unwrap();
    assert_eq!(call(&server, "descend", json!({"levels": 16})).text(), "Bottom.");
    assert_has(call(&server, "descend", json!({"levels": 17})).text(), "more than 16 deep");
}

#[test]
fn each_called_tool_has_its_own_questions_and_steps() {
    let journal = Journal::default();
    let server = builder().state(journal.clone()).build().unwrap();
    let shop = async |client: Client| {
        let asked = journal.clone();
        client.answer(move |question| {
            asked.note(question.message());
            if question.message() == "Buy jam?" { decline() } else { accept(json!({})) }
        });
        let reply = client.call("shop", json!({})).await.unwrap();
        assert_eq!(reply.text(), "true, TEA true, JAM false, TEA true");
        assert_eq!(
            journal.take(),
            "Shop?, reserved tea, Buy tea?, reserved jam, Buy jam?, reserved tea, Buy tea?"
        );
    };
    each_revision(&server, shop);
    mcpfn::testing::block_on(async {
        shop(Client::builder(&server).capabilities(all_capabilities()).connect().await).await;
    });
}

#[tokio::test]
async fn a_called_tool_logs_but_reports_no_progress_and_becomes_no_task() {
    let server = builder().build().unwrap();
    let client = Client::builder(&server).capabilities(all_capabilities()).connect().await;
    let params =
        json!({"name": "relay", "arguments": relayed("report", json!({})), "_meta": {"trace": 7}});
    assert_eq!(
        client.request("tools/call", params).await.unwrap()["content"][0]["text"],
        "mcpfn 7"
    );
    let methods: Value = client.notifications().iter().map(|sent| sent["method"].clone()).collect();
    assert_eq!(methods, json!(["notifications/message"]));
}
