//! The optional parts of the protocol, as they appear on the wire.
//!
//! `.ci/spec-schema` runs these with `RECORD_MESSAGES` set to a folder, and then holds what they
//! [`record`] there to the specification's JSON Schema.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use mcpfn::prelude::*;
use mcpfn::testing::{Client, Failure, accept, block_on, sampled};
use mcpfn::{Annotations, Builder, Icon, Listed, Revision, Sampling, Server};

use crate::support::web::serve;
use crate::support::*;

/// Says that `value` is what the specification calls `definition`.
fn record(revision: Revision, definition: &str, value: &Value) {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let Some(folder) = std::env::var_os("RECORD_MESSAGES") else { return };
    let path = std::path::Path::new(&folder).join(format!("{}.json", COUNT.fetch_add(1, SeqCst)));
    let entry = json!({"revision": revision.as_str(), "definition": definition, "value": value});
    std::fs::write(path, entry.to_string()).unwrap();
}

/// Records what is not the result of a request, as only its sender knows what that should be.
fn record_message(revision: Revision, message: &Value) {
    let definition = match message["method"].as_str() {
        Some(own) if own.starts_with("example/") => "JSONRPCNotification",
        Some(_) if message.get("id").is_some() => "ServerRequest",
        Some(_) => "ServerNotification",
        None if message.get("error").is_some() => "JSONRPCErrorResponse",
        None if message["result"]["resultType"] == "input_required" => {
            return record(revision, "InputRequiredResult", &message["result"]);
        }
        None => return,
    };
    record(revision, definition, message);
}

async fn connect(server: &Server, revision: Revision) -> Client {
    let capabilities = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}});
    let client = Client::builder(server).revision(revision).capabilities(capabilities);
    let client = client.hide_errors().connect().await;
    client.observe(move |message| record_message(revision, message));
    client
}

async fn result(client: &Client, method: &str, params: Value) -> Value {
    let result = client.request(method, params).await.unwrap();
    let definition = match method {
        "initialize" => "InitializeResult",
        "server/discover" => "DiscoverResult",
        "tools/list" => "ListToolsResult",
        "tools/call" => "CallToolResult",
        "resources/list" => "ListResourcesResult",
        "resources/templates/list" => "ListResourceTemplatesResult",
        "resources/read" => "ReadResourceResult",
        "prompts/list" => "ListPromptsResult",
        "prompts/get" => "GetPromptResult",
        _ => "Result",
    };
    record(client.revision(), definition, &result);
    result
}

async fn called(client: &Client, name: &str) -> Value {
    result(client, "tools/call", json!({"name": name})).await
}

fn at_each_revision(builder: Builder, test: impl AsyncFn(Client)) {
    let server = builder.build().unwrap();
    for &revision in Revision::ALL {
        println!("revision {revision}");
        block_on(async { test(connect(&server, revision).await).await });
    }
}

/// Answers each question with `answer`, and returns the `params` of those that `call` asks.
async fn questions(
    client: &Client,
    answer: impl Fn(&Value) -> Value + Send + Sync + 'static,
    call: impl Future<Output = ()>,
) -> Vec<Value> {
    let (sender, asked) = std::sync::mpsc::channel();
    client.answer(move |question| {
        sender.send(question.params().clone()).unwrap();
        answer(question.params())
    });
    call.await;
    asked.try_iter().collect()
}

fn icons() -> [Icon; 2] {
    let light = Icon::new("https://example.com/light.png").mime_type("image/png");
    [
        light.sizes(["48x48", "96x96"]).light_theme(),
        Icon::new("https://example.com/dark.svg").dark_theme(),
    ]
}

fn icons_as_sent() -> Value {
    json!([
        {"src": "https://example.com/light.png", "mimeType": "image/png", "sizes": ["48x48", "96x96"], "theme": "light"},
        {"src": "https://example.com/dark.svg", "theme": "dark"},
    ])
}

fn hints() -> Annotations {
    let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    Annotations::new().for_user().for_assistant().for_user().priority(0.5).last_modified(modified)
}

fn hints_as_sent() -> Value {
    json!({"audience": ["user", "assistant"], "priority": 0.5, "lastModified": "2023-11-14T22:13:20Z"})
}

fn detailed() -> Listed {
    Listed::new("doc://1", "one")
        .title("One")
        .description("The first.")
        .mime_type("text/markdown")
        .size(12)
        .icons(icons())
        .annotations(hints())
        .with_meta("example.com/k", 1)
}

fn detailed_as_sent() -> Value {
    json!({
        "uri": "doc://1", "name": "one", "title": "One", "description": "The first.",
        "mimeType": "text/markdown", "size": 12, "icons": icons_as_sent(),
        "annotations": hints_as_sent(), "_meta": {"example.com/k": 1},
    })
}

fn marked(content: impl Into<Content>) -> Content {
    content.into().annotations(hints()).with_meta("example.com/k", 1)
}

fn marked_as_sent(mut content: Value) -> Value {
    content["annotations"] = hints_as_sent();
    content["_meta"] = json!({"example.com/k": 1});
    content
}

#[test]
fn a_server_describes_itself() {
    let builder = fixture()
        .name("described")
        .version("2")
        .description("Keeps notes.")
        .website("https://example.com")
        .icons(icons())
        .extension("com.example/audit", json!({"level": 2}))
        .experimental("preview", json!({}));
    at_each_revision(builder, async |client| {
        let (info, capabilities) = if client.revision() == Revision::LATEST {
            let mut found = result(&client, "server/discover", json!({})).await;
            assert_eq!(
                found["capabilities"]["extensions"]["io.modelcontextprotocol/tasks"],
                json!({})
            );
            (
                found["_meta"]["io.modelcontextprotocol/serverInfo"].take(),
                found["capabilities"].take(),
            )
        } else {
            let params = initialize(client.revision().as_str())["params"].take();
            let mut found = result(&client, "initialize", params).await;
            (found["serverInfo"].take(), found["capabilities"].take())
        };
        assert_eq!(
            info,
            json!({
                "name": "described", "version": "2", "description": "Keeps notes.",
                "websiteUrl": "https://example.com", "icons": icons_as_sent(),
            })
        );
        assert_eq!(capabilities["extensions"]["com.example/audit"], json!({"level": 2}));
        assert_eq!(capabilities["experimental"], json!({"preview": {}}));
    });
}

#[test]
fn what_the_protocol_does_not_allow_is_a_start_up_error() {
    let nothing = async |_, ()| Ok(());
    for (builder, fault) in [
        (fixture().extension("audit", json!({})), "needs a prefix"),
        (fixture().extension("com.example/audit", json!(true)), "a JSON object"),
        (fixture().experimental("preview", json!(1)), "must be a JSON object"),
        (fixture().method("tools/list", nothing), "is served already"),
        (fixture().method("example/a", nothing).method("example/a", nothing), "is served already"),
        (
            fixture().item(mcpfn::Item::resource("bad://{id}", async |_, _: Value| Ok("")).size(1)),
            "no one `size`",
        ),
    ] {
        assert_has(builder.build().err().unwrap(), fault);
    }
}

mod listed {
    use super::*;

    #[tool(icons = icons())]
    fn draw() {}

    #[resource("doc://logo", size = 4, annotations = hints(), icons = icons(), ttl = "1m", public_cache)]
    fn logo() -> &'static str {
        "logo"
    }

    #[resource("doc://{id}", annotations = hints(), list = || vec![detailed()])]
    fn page(id: String) -> String {
        id
    }

    #[prompt(icons = icons())]
    fn review(
        /// What to look at.
        #[arg(title = "Focus")]
        focus: String,
    ) -> String {
        focus
    }
}

#[test]
fn lists_have_every_detail() {
    at_each_revision(server!(listed), async |client| {
        let list = async |method| result(&client, method, json!({})).await;
        assert_eq!(list("tools/list").await["tools"][0]["icons"], icons_as_sent());
        assert_eq!(
            list("resources/list").await["resources"],
            json!([
                detailed_as_sent(),
                {"uri": "doc://logo", "name": "logo", "size": 4, "annotations": hints_as_sent(), "icons": icons_as_sent()},
            ])
        );
        assert_eq!(
            list("resources/templates/list").await["resourceTemplates"],
            json!([{"uriTemplate": "doc://{id}", "name": "page", "annotations": hints_as_sent()}])
        );
        let focus = json!({"name": "focus", "title": "Focus", "description": "What to look at.", "required": true});
        assert_eq!(
            list("prompts/list").await["prompts"],
            json!([{"name": "review", "icons": icons_as_sent(), "arguments": [focus]}])
        );
    });
}

#[tokio::test]
async fn a_resource_says_who_may_cache_it() {
    let client = connect(&server!(listed).build().unwrap(), Revision::LATEST).await;
    for (uri, scope, millis) in [("doc://logo", "public", 60_000), ("doc://1", "private", 0)] {
        let read = result(&client, "resources/read", json!({"uri": uri})).await;
        assert_eq!(read["cacheScope"], scope);
        assert_eq!(read["ttlMs"], millis);
    }
}

mod contents {
    use super::*;

    #[tool]
    fn blocks() -> Vec<Content> {
        let embedded =
            Content::resource("doc://2", "text/plain", Content::text("two").with_meta("inner", 2));
        vec![
            marked("hi"),
            marked(Image::new(*b"png", "image/png")),
            marked(embedded),
            detailed().link(),
        ]
    }

    #[tool]
    fn extremes() -> Vec<Content> {
        let early = SystemTime::UNIX_EPOCH - Duration::from_secs(1);
        let hints = [
            Annotations::new().priority(7.0),
            Annotations::new().priority(f64::NAN).last_modified(early),
        ];
        hints.map(|hints| Content::text("").annotations(hints)).into()
    }

    #[resource("doc://both")]
    fn both() -> Vec<Content> {
        vec![marked("hi"), marked(Blob::new(*b"png", "image/png"))]
    }

    #[prompt]
    fn opening() -> Message {
        Message::user(marked("hi"))
    }
}

#[test]
fn content_has_annotations_meta_and_the_details_of_a_link() {
    at_each_revision(server!(contents), async |client| {
        let text = marked_as_sent(json!({"type": "text", "text": "hi"}));
        let mut link = detailed_as_sent();
        link["type"] = "resource_link".into();
        if client.revision() < Revision::V2025_06_18 {
            link = marked_as_sent(json!({"type": "text", "text": "one: doc://1"}));
        }
        let inner = json!({"uri": "doc://2", "mimeType": "text/plain", "text": "two", "_meta": {"inner": 2}});
        assert_eq!(
            called(&client, "blocks").await["content"],
            json!([
                text,
                marked_as_sent(json!({"type": "image", "mimeType": "image/png", "data": "cG5n"})),
                marked_as_sent(json!({"type": "resource", "resource": inner})),
                link,
            ])
        );
        assert_eq!(
            result(&client, "resources/read", json!({"uri": "doc://both"})).await["contents"],
            json!([
                marked_as_sent(
                    json!({"uri": "doc://both", "mimeType": "text/plain", "text": "hi"})
                ),
                marked_as_sent(
                    json!({"uri": "doc://both", "mimeType": "image/png", "blob": "cG5n"})
                ),
            ])
        );
        assert_eq!(
            result(&client, "prompts/get", json!({"name": "opening"})).await["messages"],
            json!([{"role": "user", "content": text}])
        );
        let extremes = called(&client, "extremes").await;
        assert_eq!(extremes["content"][0]["annotations"], json!({"priority": 1.0}));
        assert_eq!(
            extremes["content"][1]["annotations"],
            json!({"priority": 0.0, "lastModified": "1970-01-01T00:00:00Z"})
        );
    });
}

#[data]
enum Shade {
    Plain,
    #[arg(title = "Pale blue")]
    Pale,
    /// Nearly black.
    #[arg(title = "Deep blue")]
    Deep,
}

#[data]
struct Paint {
    #[arg(title = "Main shade")]
    main: Shade,
}

#[tool]
async fn paint(ctx: Ctx) -> Result<Option<Paint>> {
    Ok(ctx.ask("paint", "Which?").await?.accepted())
}

#[data]
struct Stripes {
    shades: Option<Vec<Shade>>,
}

#[tool]
async fn stripe(ctx: Ctx) -> Result<Option<Stripes>> {
    Ok(ctx.ask("stripes", "Which?").await?.accepted())
}

/// The one field of the form that `tool` asks, less its description.
async fn form_field(client: &Client, tool: &str, name: &str, choice: Value) -> Value {
    let content = json!({name: choice});
    let answer = accept(content.clone());
    let asked = questions(client, move |_| answer.clone(), async {
        assert_eq!(called(client, tool).await["structuredContent"]["result"], content);
    });
    let mut field = asked.await[0]["requestedSchema"]["properties"][name].take();
    field.as_object_mut().unwrap().remove("description");
    field
}

#[test]
fn a_form_has_titled_options_as_its_revision_spells_them() {
    at_each_revision(server!(paint, stripe), async |client| {
        let single = form_field(&client, "paint", "main", json!("Deep")).await;
        if client.revision() < Revision::V2025_11_25 {
            let expected = json!({
                "type": "string", "title": "Main shade",
                "enum": ["Plain", "Pale", "Deep"], "enumNames": ["Plain", "Pale blue", "Deep blue"],
            });
            return assert_eq!(single, expected);
        }
        let options = json!([
            {"const": "Plain", "title": "Plain"},
            {"const": "Pale", "title": "Pale blue"},
            {"const": "Deep", "title": "Deep blue"},
        ]);
        assert_eq!(single, json!({"type": "string", "title": "Main shade", "oneOf": options}));
        let several = form_field(&client, "stripe", "shades", json!(["Pale", "Plain"])).await;
        assert_eq!(several, json!({"type": "array", "items": {"anyOf": options}}));
    });
}

#[tool]
async fn speak(ctx: Ctx) {
    ctx.log_as("database", LogLevel::Warning, json!({"slow": true}));
    ctx.notify("example/moved", json!({"to": 2}));
    ctx.notify("example/refused", json!([2]));
}

#[test]
fn a_call_names_its_logger_and_sends_its_own_notifications() {
    at_each_revision(server!(speak), async |client| {
        called(&client, "speak").await;
        let log = json!({"level": "warning", "logger": "database", "data": {"slow": true}});
        assert_eq!(
            client.notifications(),
            [
                json!({"jsonrpc": "2.0", "method": "notifications/message", "params": log}),
                json!({"jsonrpc": "2.0", "method": "example/moved", "params": {"to": 2}}),
            ]
        );
    });
}

#[tool(task, poll_interval = "3s")]
async fn patient() {}

/// Tasks are an extension, so the specification's schema does not have them.
#[tokio::test]
async fn a_task_has_its_tools_poll_interval() {
    let server = server!(patient).build().unwrap();
    let client = Raw::connect(&server).await;
    let task = client.send("tools/call", json!({"name": "patient"})).await.unwrap();
    assert_eq!(task["pollIntervalMs"], 3000);
    let view = client.send("tasks/get", json!({"taskId": task["taskId"]})).await.unwrap();
    assert_eq!(view["pollIntervalMs"], 3000);
}

mod failing {
    use super::*;

    fn error(kind: &str) -> Result<String> {
        Err(match kind {
            "own" => Error::rpc(4001, "Over quota.", json!({"retry": 5})),
            "bare" => Error::rpc(4002, "Closed.", Value::Null),
            _ => Error::invalid_arguments("`from` is after `to`."),
        })
    }

    #[tool(task)]
    async fn act(kind: String) -> Result<String> {
        error(&kind)
    }

    #[prompt]
    fn suggest(kind: &str) -> Result<String> {
        error(kind)
    }

    #[resource("fail://{kind}")]
    fn show(kind: &str) -> Result<String> {
        error(kind)
    }
}

fn parts<T: std::fmt::Debug>(outcome: Result<T, Failure>) -> Value {
    let failure = outcome.unwrap_err();
    json!([failure.code, failure.message, failure.data])
}

#[test]
fn an_error_has_its_own_code() {
    at_each_revision(server!(failing), async |client| {
        for (kind, expected) in [
            ("own", json!([4001, "Over quota.", {"retry": 5}])),
            ("bare", json!([4002, "Closed.", null])),
            ("arguments", json!([-32602, "`from` is after `to`.", null])),
        ] {
            assert_eq!(parts(client.prompt("suggest", json!({"kind": kind})).await), expected);
            assert_eq!(parts(client.read(&format!("fail://{kind}")).await), expected);
            let outcome = client.call("act", json!({"kind": kind})).await;
            if kind == "arguments" {
                let reply = outcome.unwrap();
                assert!(reply.is_error());
                assert_eq!(reply.text(), expected[1]);
            } else {
                assert_eq!(parts(outcome), expected);
            }
        }
    });
}

#[test]
fn an_own_error_fails_a_task_and_travels_over_http() {
    let server = server!(failing).build().unwrap();
    let outcome = block_on(async {
        let client = Client::builder(&server).capabilities(all_capabilities()).connect().await;
        client.call("act", json!({"kind": "own"})).await
    });
    assert_eq!(parts(outcome), json!([4001, "Over quota.", {"retry": 5}]));
    let read = request(1, "resources/read", json!({"uri": "fail://bare"}));
    let response = serve(server!(failing)).post_stateless(read);
    assert_eq!(response.status, 200);
    assert_eq!(response.json()["error"], json!({"code": 4002, "message": "Closed."}));
}

#[data]
struct Sum {
    terms: Vec<i64>,
}

fn with_methods(journal: &Journal) -> Builder {
    Builder::new("methods", "1")
        .state(journal.clone())
        .method("example/sum", async |_, sum: Sum| {
            Ok(json!({"to\"tal": sum.terms.iter().sum::<i64>(), "_meta": {"k": 1}}))
        })
        .method("example/echo", async |_, params: Value| Ok(json!({"got": params})))
        .method("example/number", async |_, ()| Ok(1))
        .method("example/touch", async |ctx: Ctx, ()| {
            mcpfn::sleep(Duration::from_millis(1)).await;
            ctx.server().state::<Journal>()?.note("touched");
            Ok(())
        })
}

#[test]
fn a_server_answers_its_own_methods() {
    let journal = Journal::default();
    at_each_revision(with_methods(&journal), async |client| {
        let sum = result(&client, "example/sum", json!({"terms": [40, 2]})).await;
        assert_eq!(sum["to\"tal"], 42);
        assert_eq!(sum["_meta"]["k"], 1);
        assert_eq!(sum["resultType"] == "complete", client.revision() == Revision::LATEST);
        // These names have a meaning only in the specification's own methods.
        let params = json!({"name": 5, "arguments": [1], "cursor": {}, "uri": true});
        assert_eq!(result(&client, "example/echo", params.clone()).await["got"], params);
        result(&client, "example/touch", json!({})).await;
        assert_eq!(journal.take(), "touched");
        for (method, params, code) in [
            ("example/sum", json!({"terms": "many"}), -32602),
            ("example/number", json!({}), -32603),
            ("example/other", json!({}), -32601),
        ] {
            assert_eq!(client.request(method, params).await.unwrap_err().code, code, "{method}");
        }
    });
}

#[test]
fn an_own_notification_runs_and_is_never_answered() {
    let journal = Journal::default();
    let touch = json!({"jsonrpc": "2.0", "method": "example/touch"});
    let faulty = json!({"jsonrpc": "2.0", "method": "example/sum"});
    let server = with_methods(&journal).build().unwrap();
    assert_eq!(exchange(&server, &[touch.to_string(), faulty.to_string()]), [] as [Value; 0]);
    assert_eq!(journal.take(), "touched");

    let web = serve(with_methods(&journal));
    for web in [web.session("2025-11-25"), web.mirroring(&touch)] {
        assert_eq!(web.post(&touch).status, 202);
        eventually(|| journal.take() == "touched");
    }
    let sum = request(1, "example/sum", json!({"terms": [1, 2]}));
    assert_eq!(web.post_stateless(sum).json()["result"]["to\"tal"], 3);
}

#[tool]
async fn sign_in(ctx: Ctx, #[arg(default)] finish: bool) -> Result<String> {
    let id = ctx.elicitation_id("page");
    let _answer = ctx.ask_url("page", "Sign in.", "https://example.com/in").await?;
    if let Some(id) = id.as_ref().filter(|_| finish) {
        ctx.notifier().elicitation_complete(id);
    }
    Ok(id.unwrap_or("none".into()))
}

#[tokio::test]
async fn the_client_that_asked_hears_that_a_page_is_finished() {
    let server = server!(sign_in).build().unwrap();
    let client = connect(&server, Revision::V2025_11_25).await;
    let other = connect(&server, Revision::V2025_11_25).await;
    for is_in_call in [true, false] {
        let mut id = String::new();
        let asked = questions(&client, |_| json!({"action": "accept"}), async {
            id = client.call("sign_in", json!({"finish": is_in_call})).await.unwrap().text();
        })
        .await;
        assert_eq!(
            asked,
            [
                json!({"mode": "url", "message": "Sign in.", "url": "https://example.com/in", "elicitationId": id})
            ]
        );
        if !is_in_call {
            server.notifier().elicitation_complete(&id);
        }
        let heard = client.notification("notifications/elicitation/complete").await;
        assert_eq!(heard, Some(json!({"elicitationId": id})));
    }
    other.tools().await.unwrap();
    assert_eq!(other.notifications(), [] as [Value; 0]);

    let latest = connect(&server, Revision::LATEST).await;
    let asked = questions(&latest, |_| json!({"action": "accept"}), async {
        assert_eq!(called(&latest, "sign_in").await["content"][0]["text"], "none");
    });
    assert_eq!(
        asked.await,
        [json!({"mode": "url", "message": "Sign in.", "url": "https://example.com/in"})]
    );
}

mod agent {
    use super::*;

    #[tool]
    async fn double(n: i64) -> Result<Vec<i64>> {
        if n < 0 { Err(Error::other("the password is hunter2")) } else { Ok(vec![n, n]) }
    }

    #[tool]
    async fn think(ctx: Ctx, #[arg(default)] forget: bool) -> Result<String> {
        let sampling =
            Sampling::new([Message::user("Go.")]).tools([definition(ctx.server(), "double")]);
        let reply = ctx.sample("first", sampling.clone()).await?;
        let mut results = Vec::new();
        for used in reply.tool_uses().into_iter().skip(forget.into()) {
            results.push(ctx.call(&used.name, used.input).await);
        }
        Ok(ctx.sample("second", sampling.tool_results(&reply, results)).await?.text())
    }
}

fn tool_uses() -> Value {
    json!([
        {"type": "text", "text": "Trying."},
        {"type": "tool_use", "id": "u1", "name": "double", "input": {"n": 2}},
        {"type": "tool_use", "id": "u2", "name": "double", "input": {"n": -1}},
    ])
}

fn model(params: &Value) -> Value {
    match params["messages"].as_array().unwrap().len() {
        1 => {
            json!({"role": "assistant", "content": tool_uses(), "model": "m", "stopReason": "toolUse"})
        }
        _ => sampled("Done."),
    }
}

#[tokio::test]
async fn sampling_goes_on_with_the_results_of_tools() {
    let server = server!(agent).build().unwrap();
    for revision in [Revision::V2025_11_25, Revision::LATEST] {
        let client = connect(&server, revision).await;
        let masked =
            client.call("double", json!({"n": -1})).await.unwrap().raw()["content"].clone();
        let asked = questions(&client, model, async {
            assert_eq!(called(&client, "think").await["content"][0]["text"], "Done.");
        })
        .await;
        assert_eq!(asked[1]["tools"], json!([definition(&server, "double")]));
        let first = json!({
            "type": "tool_result", "toolUseId": "u1", "isError": false,
            "content": [{"type": "text", "text": "[2,2]"}], "structuredContent": {"result": [2, 2]},
        });
        let second =
            json!({"type": "tool_result", "toolUseId": "u2", "isError": true, "content": masked});
        assert_eq!(
            asked[1]["messages"],
            json!([
                {"role": "user", "content": {"type": "text", "text": "Go."}},
                {"role": "assistant", "content": tool_uses()},
                {"role": "user", "content": [first, second]},
            ])
        );
        client.answer(|question| model(question.params()));
        let reply = client.call("think", json!({"forget": true})).await.unwrap();
        assert_has(reply.text(), "one result for each tool use, but has 1 for 2");
    }
}
