//! What a server of real size needs of the macros: links, shared defaults, state and blocking code.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use chrono::NaiveDate;
use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;
use mcpfn::testing::{Client, accept, block_on, each_revision, sampled};
use mcpfn::{RelativePath, SchemaStyle};

use crate::support::web::serve;
use crate::support::{assert_has, call, definition, model_reads, text, tool_call};

#[derive(Default)]
struct Count(AtomicUsize);

impl Count {
    fn next(&self) -> usize {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

#[data]
enum Pri {
    Low,
    /// Soon.
    Medium,
    High,
}

#[test]
fn an_enums_values_come_in_the_order_written() {
    #[tool]
    async fn rank(ctx: Ctx, _pri: Pri) -> Result<Option<Pri>> {
        Ok(ctx.ask("pri", "Which?").await?.accepted())
    }
    let is_in_order = |json: String| {
        let places = ["\"Low\"", "\"Medium\"", "\"High\""].map(|name| json.find(name).unwrap());
        assert!(places.is_sorted(), "{json}");
    };
    for style in [SchemaStyle::Portable, SchemaStyle::Full] {
        let server = server!(rank).schema_style(style).build().unwrap();
        let mut schema = definition(&server, "rank")["inputSchema"].take();
        schema["properties"]["pri"].as_object_mut().unwrap().remove("description");
        is_in_order(schema.to_string());
    }
    block_on(async {
        let client = Client::connect(&server!(rank).build().unwrap()).await;
        let asked = crate::support::Journal::default();
        let journal = asked.clone();
        client.answer(move |question| {
            journal.note(question.params());
            mcpfn::testing::decline()
        });
        client.call("rank", json!({"pri": "Low"})).await.unwrap();
        is_in_order(asked.take());
    });
}

#[test]
fn empty_text_for_a_patch_of_a_date_is_refused() {
    #[tool]
    fn edit(due: Option<Option<NaiveDate>>, note: Option<Option<&str>>) -> String {
        format!("{due:?} {note:?}")
    }
    let server = server!(edit).build().unwrap();
    assert_has(model_reads(&server, "edit", json!({"due": ""})), "keep it or to clear it");
    assert_eq!(model_reads(&server, "edit", json!({"due": null})), "Some(None) None");
    assert_eq!(model_reads(&server, "edit", json!({"note": ""})), r#"None Some(Some(""))"#);
}

#[test]
fn only_the_bound_that_was_written_is_mentioned() {
    #[tool]
    fn show(#[arg(min = 1)] id: i64) -> i64 {
        id
    }
    let server = server!(show).build().unwrap();
    let refusal = model_reads(&server, "show", json!({"id": 0}));
    for said in [definition(&server, "show").to_string(), refusal] {
        assert_has(said.to_lowercase(), "at least 1");
        assert!(!said.contains("922337"), "{said}");
    }
    assert_has(model_reads(&server, "show", json!({"id": u64::MAX})), "922337");
}

#[test]
fn a_link_reaches_its_resource_whatever_its_values() {
    #[resource("files://{id}/{name}{?version,tag}")]
    fn file(tag: Option<&str>, name: String, _ctx: Ctx, id: u64, version: Option<u8>) -> String {
        format!("{id}|{name}|{version:?}|{tag:?}")
    }
    #[resource("tree://{pri}/{path}")]
    fn tree(_pri: Pri, path: RelativePath) -> String {
        path.to_string()
    }
    #[resource("release://{version}")]
    fn release(#[arg(parse)] version: semver::Version) -> String {
        version.to_string()
    }
    #[resource("about://café")]
    fn about() -> &'static str {
        "about"
    }
    let server = server!(file, tree, release, about).build().unwrap();
    let read = |uri: String| {
        block_on(async { Client::connect(&server).await.read(&uri).await.unwrap().text() })
    };
    for name in ["my notes #1.txt", "50%25 off?", "a+b&c=d", "日本語", "a/b"] {
        let uri = uri!(file, 7, name, Some(2), Some(name));
        assert_eq!(read(uri), format!("7|{name}|Some(2)|{:?}", Some(name)));
    }
    assert_eq!(uri!(file, 7, String::from("a"), None, None), "files://7/a");
    let path: RelativePath = serde_json::from_value(json!("src/a b.rs")).unwrap();
    assert_eq!(read(uri!(tree, Pri::Low, path)), "src/a b.rs");
    let version: semver::Version = "1.2.3+build".parse().unwrap();
    assert_eq!(read(uri!(release, version)), "1.2.3+build");
    assert_eq!(read(uri!(about)), "about");
}

#[tool]
fn bump(count: State<Count>) -> usize {
    count.next()
}

#[test]
fn an_arc_serves_the_state_inside_it() {
    let count = Arc::new(Count::default());
    let server = server!(bump).state(count.clone()).build().unwrap();
    assert_eq!((call(&server, "bump", json!({})).text(), count.next()), ("1".into(), 2));
}

#[test]
fn missing_state_is_reported_once_with_what_was_given() {
    #[tool]
    fn peek(_count: State<Count>) {}
    let auth = Auth::verifier_with_state(|_: State<Count>, _| Ok(None));
    let builder = server!(bump, peek).http(Options::new().auth(auth)).state(7_u8).state(true);
    let fault = builder.build().unwrap_err().to_string();
    assert_eq!(fault.matches("State<").count(), 1, "{fault}");
    assert_has(&fault, "and 2 more need `State<it::server::everyday::Count>`");
    assert_has(&fault, "which was given `u8`, `bool`");
}

#[test]
fn a_verifier_takes_state_and_may_block_or_await() {
    #[tool]
    fn whoami(caller: Caller) -> String {
        caller.subject().to_owned()
    }
    let auth = Auth::verifier_with_state(|count: State<Count>, key: String| {
        // This would panic on the runtime's own thread.
        let number = block_on_another_runtime(count.next());
        Ok((key == "right").then(|| Caller::new(format!("user{number}"))))
    });
    let auth = auth.map_caller_with_state(async |count: State<Count>, caller: Caller| {
        Ok(Some(Caller::new(format!("{}-{}", caller.subject(), count.next()))))
    });
    let web = serve(server!(whoami).state(Count::default()).http(Options::new().auth(auth)));
    let ask = |key: &str| web.bearer(key).post(&tool_call(1, "whoami", json!({})));
    assert_eq!(text(&ask("right").json()), "user1-2");
    assert_eq!(ask("wrong").status, 401);
}

fn block_on_another_runtime<T>(value: T) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async { value })
}

#[test]
fn a_plain_function_asks_and_its_steps_run_once_on_a_fresh_server() {
    #[tool]
    fn order(ctx: Ctx, count: State<Count>) -> Result<String> {
        let number = ctx.step_blocking("number", || block_on_another_runtime(count.next()))?;
        let Answer::Accepted(size) = ctx.ask_blocking::<u8>("size", "Which size?")? else {
            bail!("No size.")
        };
        let is_sure = ctx.confirm_blocking("sure", "Sure?")?;
        let note = ctx.block_on(ctx.sample("note", "Write a note."))?.text();
        Ok(format!("{number} {size} {is_sure} {note} {}", count.next()))
    }
    each_revision(
        || server!(order).state(Count::default()),
        async |client| {
            client.answer(|question| match question.params().to_string() {
                text if text.contains("Which size?") => accept(json!({"value": 9})),
                text if text.contains("Sure?") => accept(json!({})),
                _ => sampled("Thanks"),
            });
            assert_eq!(client.call("order", json!({})).await.unwrap().text(), "1 9 true Thanks 2");
        },
    );
}

#[test]
fn an_async_function_blocks_elsewhere_and_may_not_wait_in_place() {
    #[tool]
    async fn apart(ctx: Ctx) -> Result<bool> {
        let here = std::thread::current().id();
        ctx.blocking(move || Ok(std::thread::current().id() != here)).await
    }
    #[tool]
    async fn stuck(ctx: Ctx) -> Result<bool> {
        Ok(ctx.confirm_blocking("sure", "Sure?")?)
    }
    let server = server!(apart, stuck).build().unwrap();
    assert_eq!(call(&server, "apart", json!({})).text(), "true");
    let failed = call(&server, "stuck", json!({}));
    assert_has(failed.data::<bool>().unwrap_err(), "await the method that has no `_blocking`");
}

#[mcp(scopes = ["staff"], tags = ["office"], read_only)]
mod office {
    use mcpfn::prelude::*;

    #[tool]
    fn look() {}

    #[tool(destructive, scopes = ["admin"], tags = ["risky"])]
    fn shred() {}

    pub struct Desk;

    #[mcp(scopes = ["desk"], idempotent)]
    impl Desk {
        #[tool(read_only = false)]
        fn tidy() {}

        #[resource("office://desk")]
        fn top() -> &'static str {
            "bare"
        }
    }
}

#[test]
fn a_module_and_an_impl_give_their_items_defaults() {
    let server = server!(office, bump).state(Count::default()).build().unwrap();
    let described = |name: &str| {
        let item = server.items().into_iter().find(|item| item.name() == name).unwrap();
        let hints = &item.definition()["annotations"];
        json!([item.scopes(), item.tags(), hints["readOnlyHint"], hints["idempotentHint"]])
    };
    assert_eq!(described("look"), json!([["staff"], ["office"], true, null]));
    assert_eq!(described("shred"), json!([["staff", "admin"], ["office", "risky"], null, null]));
    assert_eq!(described("tidy"), json!([["staff", "desk"], ["office"], false, true]));
    assert_eq!(described("top"), json!([["staff", "desk"], ["office"], null, null]));
    assert_eq!(described("bump"), json!([[], [], null, null]));

    let safe = server!(office).filter(|item| !item.has_tag("risky")).build().unwrap();
    assert!(safe.items().iter().all(|item| item.name() != "shred") && safe.items().len() == 3);
}

#[test]
fn arguments_have_examples_bounded_items_and_a_section_that_describes_them() {
    /// Label an issue.
    ///
    /// # Arguments
    ///
    /// * `labels` - What to add.
    /// * `colour` - One for all of them.
    #[tool]
    fn label(
        ctx: Ctx,
        #[arg(max_len = 3, each(min_len = 2, pattern = "^[a-z]+$"))] labels: &[String],
        #[arg(example = "teal")] colour: Option<&str>,
    ) -> String {
        ctx.progress(labels.len(), 3_u8);
        ctx.progress(4.5, None);
        format!("{labels:?} {colour:?}")
    }
    #[tool]
    fn wrong(#[arg(min = 1, example = 0)] _id: u8) {}

    let server = server!(label).build().unwrap();
    let listed = definition(&server, "label");
    let properties = &listed["inputSchema"]["properties"];
    assert_eq!(listed["description"], "Label an issue.");
    assert_eq!(properties["colour"]["description"], r#"One for all of them. Example: "teal"."#);
    assert_has(&properties["labels"]["description"], "What to add.");
    assert!(!listed.to_string().contains("x-mcpfn"), "{listed}");
    assert_eq!(model_reads(&server, "label", json!({"labels": ["ab"]})), r#"["ab"] None"#);
    assert_has(model_reads(&server, "label", json!({"labels": ["ab", "c"]})), "labels[1]");
    assert_has(server!(wrong).build().unwrap_err(), "the example of `id`, 0, would be refused");
}
