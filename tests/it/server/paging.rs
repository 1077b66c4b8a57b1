//! `.page_results(..)`.

use std::time::Duration;

use mcpfn::prelude::*;
use mcpfn::testing::{Client, Reply, block_on, each_revision};
use mcpfn::{Builder, Item, Server, Structured};

use crate::support::*;

const SIZE: usize = 100;

#[data]
struct Row {
    id: u32,
    name: String,
}

#[tool]
fn rows(count: u32) -> Vec<Row> {
    (0..count).map(|id| Row { id, name: "é".repeat(id as usize % 7) }).collect()
}

#[tool(task)]
fn say(text: String) -> String {
    text
}

#[tool]
fn fail(text: String) -> Result<()> {
    bail!("{text}")
}

#[tool]
fn summary() -> Structured<Row> {
    let row = Row { id: 1, name: "n".repeat(SIZE) };
    Structured::new(row).text("One row.").and(Image::new([0; 999], "image/png"))
}

#[tool]
async fn measure(ctx: Ctx) -> Result<String> {
    Ok(ctx.call("say", json!({"text": "a".repeat(999)})).await?.to_text().len().to_string())
}

fn paged() -> Builder {
    server!(self).page_results(SIZE)
}

fn cursor(reply: &Reply) -> Value {
    reply.raw()["_meta"]["mcpfn/nextCursor"].clone()
}

/// Every page, each as its blocks of content but for the line that says how to go on.
async fn pages(client: &Client, name: &str, arguments: Value) -> Vec<Vec<Value>> {
    let mut reply = client.call(name, arguments).await.unwrap();
    let mut pages = Vec::new();
    loop {
        let mut blocks = reply.content();
        let Value::String(cursor) = cursor(&reply) else {
            pages.push(blocks);
            return pages;
        };
        assert_has(&blocks.pop().unwrap()["text"], &cursor);
        pages.push(blocks);
        reply = client.call("read_more", json!({"cursor": cursor})).await.unwrap();
    }
}

fn texts(pages: &[Vec<Value>]) -> Vec<&str> {
    pages.iter().flatten().filter_map(|block| block["text"].as_str()).collect()
}

async fn check_pages_join_up(client: &Client, prefix: &str) {
    let mut random = fastrand::Rng::with_seed(25);
    for tool in ["say", "fail"].repeat(5) {
        let letters = ['a', 'a', 'a', ' ', '\n', '"', '😀'];
        let text: String =
            (0..random.usize(1..600)).map(|_| random.choice(letters).unwrap()).collect();
        let pages = pages(client, &format!("{prefix}{tool}"), json!({"text": text})).await;
        assert_eq!(texts(&pages).concat(), text);
        assert!(texts(&pages).iter().all(|page| page.len() <= SIZE));
    }
    let pages = pages(client, &format!("{prefix}rows"), json!({"count": 40})).await;
    let items = texts(&pages)
        .into_iter()
        .flat_map(|page| serde_json::from_str::<Vec<Value>>(page).unwrap());
    assert_eq!(items.collect::<Value>(), json!(rows(40)));
    assert!(pages.len() > 10);
    assert!(client.tools().await.unwrap().iter().all(|tool| tool.get("outputSchema").is_none()));
}

#[test]
fn pages_join_up_on_every_revision() {
    each_revision(&paged().build().unwrap(), async |client| check_pages_join_up(&client, "").await);
}

#[test]
fn mounted_and_proxied_tools_are_paged_too() {
    let mounting = Builder::new("outer", "1").mount("in", paged().build().unwrap());
    #[cfg(feature = "proxy")]
    let mounting = mounting.proxy("up", format!("{}/mcp", web::serve(server!(self)).origin));
    let server = mounting.page_results(SIZE).build().unwrap();
    block_on(async {
        let client = Client::connect(&server).await;
        check_pages_join_up(&client, "in_").await;
        #[cfg(feature = "proxy")]
        check_pages_join_up(&client, "up_").await;
    });
}

#[cfg(feature = "proxy")]
#[test]
fn an_upstream_that_pages_names_its_reader_by_our_name_for_it() {
    let gateway = |upstream| {
        Builder::new("outer", "1")
            .proxy("up", format!("{}/mcp", web::serve(upstream).origin))
            .page_results(SIZE)
            .build()
            .unwrap()
    };
    let text = json!({"text": "mcpfn/nextCursor ".repeat(20)});
    assert_has(call(&gateway(paged()), "up_say", text.clone()).text(), "call `up_read_more` with");
    assert_has(call(&gateway(server!(self)), "up_say", text).text(), "call `read_more` with");
}

#[test]
fn only_what_is_large_is_changed() {
    let server = paged().build().unwrap();
    let whole = server!(self).build().unwrap();
    let small = |server| call(server, "rows", json!({"count": 4})).raw().clone();
    assert_eq!(small(&server), small(&whole));
    assert_eq!(call(&server, "measure", json!({})).text(), "999");

    let first = call(&server, "rows", json!({"count": 5}));
    assert_eq!(first.structured()["result"], json!(rows(4)));
    assert_has(
        first.text(),
        "[Page 1 of 2, with 28 bytes left. For the next page, call `read_more`",
    );
    let pages =
        block_on(async { pages(&Client::connect(&server).await, "summary", json!({})).await });
    assert_eq!(pages[0][1]["type"], "image");
    assert_eq!(
        texts(&pages).concat(),
        format!(r#"One row.{{"id":1,"name":"{}"}}"#, "n".repeat(SIZE))
    );
}

fn read_on(server: &Server, caller: Caller, cursor: &Value) -> String {
    block_on(async {
        let client = Client::builder(server).caller(caller).connect().await;
        let outcome = client.call("read_more", json!({"cursor": cursor})).await;
        outcome.map_or_else(|failure| format!("refused: {}", failure.message), |reply| reply.text())
    })
}

fn cursor_of_call(server: &Server, caller: Caller, tool: &str) -> Value {
    block_on(async {
        let client = Client::builder(server).caller(caller).connect().await;
        cursor(&client.call(tool, json!({"text": "a".repeat(SIZE) + "rest"})).await.unwrap())
    })
}

#[test]
fn the_rest_is_its_callers_alone_and_is_bounded() {
    let server = paged().limits(|limits| limits.max_paged_size = 3000).build().unwrap();
    let al = || Caller::new("al");
    let als = cursor_of_call(&server, al(), "say");
    assert_has(read_on(&server, Caller::new("bo"), &als), "Call the tool again");
    assert_has(read_on(&server, al(), &json!("../1.2")), "Call the tool again");

    let bos: Vec<_> = (0..60).map(|_| cursor_of_call(&server, Caller::new("bo"), "say")).collect();
    assert_has(read_on(&server, Caller::new("bo"), &bos[0]), "expired");
    assert_eq!(read_on(&server, Caller::new("bo"), &bos[59]), "rest");
    assert_eq!(read_on(&server, al(), &als), "rest");

    let guarded = paged()
        .item(Item::tool("guarded", async |_, _: Value| Ok("a".repeat(999))).scopes(["admin"]));
    let guarded = guarded.build().unwrap();
    let cursor = cursor_of_call(&guarded, al().with_scopes(["admin"]), "guarded");
    assert_has(read_on(&guarded, al(), &cursor), "refused: This result needs the scopes `admin`");
    assert_has(
        call(&server, "say", json!({"text": "a".repeat(9000)})).text(),
        "`Limits::max_paged_size`",
    );

    let forgetful =
        paged().limits(|limits| limits.page_ttl = Duration::from_millis(30)).build().unwrap();
    let cursor = cursor_of_call(&forgetful, al(), "say");
    eventually(|| read_on(&forgetful, al(), &cursor).contains("expired"));
}

#[cfg(all(unix, feature = "redis"))]
#[test]
#[ignore = "needs redis-server"]
fn any_replica_gives_the_next_page() {
    let redis = redis::Redis::start();
    let replica = || paged().redis(redis.url()).key("07".repeat(32)).build().unwrap();
    let cursor = cursor_of_call(&replica(), Caller::new("al"), "say");
    assert_eq!(read_on(&replica(), Caller::new("al"), &cursor), "rest");
}
