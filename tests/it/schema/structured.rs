//! Data with text of its own, and schemas that a tool chooses.

use mcpfn::prelude::*;
use mcpfn::testing::{Client, each_revision};
use mcpfn::{Builder, Item, SchemaStyle, Server, Structured};

use crate::support::*;

#[data]
struct File {
    #[arg(max = 100)]
    size: u32,
}

mod items {
    use super::*;

    #[tool]
    fn bare() -> File {
        File { size: 2 }
    }

    #[tool]
    fn unchanged() -> Structured<File> {
        Structured::new(bare())
    }

    #[tool]
    async fn worded(size: u32) -> Result<Structured<File>> {
        let picture = Image::new(*b"png", "image/png");
        Ok(Structured::new(File { size }).and(picture).text("hi").with_meta("k", 1))
    }

    #[tool]
    fn silent() -> Structured<File> {
        Structured::new(bare()).text("dropped").no_text()
    }

    #[tool]
    fn captioned() -> Structured<Vec<u32>> {
        Structured::new(vec![1, 2]).and("two numbers")
    }

    #[tool]
    fn bare_maybe() -> Option<File> {
        None
    }

    #[tool]
    fn maybe(found: bool) -> Result<Option<Structured<File>>> {
        Ok(found.then(|| Structured::new(bare()).text("found")))
    }

    #[resource("file://{name}")]
    fn file(name: &str) -> Option<Structured<File>> {
        match name {
            "json" => Some(Structured::new(bare())),
            "text" => Some(Structured::new(bare()).text("hi")),
            _ => None,
        }
    }

    #[tool(input_schema = even())]
    fn halve(n: u32) -> String {
        (n / 2).to_string()
    }

    #[tool(output_schema = even())]
    fn object(n: u32) -> Value {
        json!({"n": n})
    }

    #[tool(output_schema = json!({"type": "object", "properties": {"result": {"maxItems": 1}}}))]
    fn numbers(count: u32) -> Vec<u32> {
        (0..count).collect()
    }

    #[tool(schema_style = SchemaStyle::Full)]
    fn full(#[arg(default = 3)] n: u32) -> String {
        n.to_string()
    }

    #[tool(schema_style = SchemaStyle::OpenAiStrict)]
    fn strict(#[arg(default = 3)] n: u32) -> String {
        n.to_string()
    }

    #[tool]
    fn usual(#[arg(default = 3)] n: u32) -> String {
        n.to_string()
    }

    #[tool(output_schema = even())]
    fn crash() -> Result<Output> {
        Ok(Output::from_data(&json!({"code": 5}))?
            .and(Image::new(*b"png", "image/png"))
            .into_error())
    }

    #[resource("broken://page")]
    fn broken_page() -> Output {
        Output::from("It broke.").into_error()
    }

    #[prompt]
    fn broken_prompt() -> Output {
        broken_page()
    }
}

fn even() -> Value {
    json!({"type": "object", "properties": {"n": {"enum": [0, 2, 4]}}, "required": ["n"]})
}

fn server() -> Server {
    server!(items).build().unwrap()
}

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn picture() -> Value {
    json!({"type": "image", "mimeType": "image/png", "data": "cG5n"})
}

#[test]
fn structured_keeps_the_output_schema_of_its_type() {
    let server = server();
    let schema = |name| definition(&server, name)["outputSchema"].take();
    assert_eq!(schema("bare")["required"], json!(["size"]));
    for name in ["unchanged", "worded", "silent"] {
        assert_eq!(schema(name), schema("bare"));
    }
    assert_eq!(schema("maybe"), schema("bare_maybe"));
    let reply = call(&server, "worded", json!({"size": 101}));
    assert!(reply.is_error() && reply.structured().is_null(), "{reply:?}");
}

#[test]
fn structured_chooses_the_content_beside_its_data() {
    each_revision(&server(), async |client| {
        let file = json!({"size": 2});
        for (name, arguments, content, data) in [
            ("unchanged", json!({}), json!([words(r#"{"size":2}"#)]), file.clone()),
            ("worded", file.clone(), json!([words("hi"), picture()]), file.clone()),
            ("silent", json!({}), json!([]), file.clone()),
            (
                "captioned",
                json!({}),
                json!([words("[1,2]"), words("two numbers")]),
                json!({"result": [1, 2]}),
            ),
            ("maybe", json!({"found": true}), json!([words("found")]), json!({"result": file})),
            ("maybe", json!({"found": false}), json!([words("null")]), json!({"result": null})),
        ] {
            let reply = client.call(name, arguments).await.unwrap();
            assert_eq!(reply.raw()["content"], content, "{name}");
            assert_eq!(reply.structured(), &data, "{name}");
        }
        assert_eq!(client.call("worded", file).await.unwrap().raw()["_meta"]["k"], 1);
    });
}

#[tokio::test]
async fn a_resource_sends_the_text_of_a_structured() {
    let client = Client::connect(&server()).await;
    for (uri, mime_type, text) in
        [("file://json", "application/json", r#"{"size":2}"#), ("file://text", "text/plain", "hi")]
    {
        assert_eq!(
            client.read(uri).await.unwrap().raw()["contents"],
            json!([{"uri": uri, "mimeType": mime_type, "text": text}])
        );
    }
    assert_has(client.read("file://absent").await.unwrap_err(), "not found");
}

#[test]
fn a_tools_own_schemas_are_published_untouched_and_enforced() {
    let server = server();
    assert_eq!(definition(&server, "halve")["inputSchema"], even());
    assert_eq!(call(&server, "halve", json!({"n": 4})).text(), "2");
    assert!(call(&server, "halve", json!({"n": 3})).is_error());

    assert_eq!(definition(&server, "object")["outputSchema"], even());
    assert_eq!(call(&server, "object", json!({"n": 2})).structured(), &json!({"n": 2}));
    assert!(call(&server, "object", json!({"n": 3})).is_error());
    assert_eq!(call(&server, "numbers", json!({"count": 1})).structured(), &json!({"result": [0]}));
    assert!(call(&server, "numbers", json!({"count": 2})).is_error());
}

#[test]
fn a_tool_has_its_own_schema_style() {
    let server = server();
    let schema = |name| definition(&server, name)["inputSchema"].take();
    assert_eq!(schema("usual")["properties"]["n"].get("default"), None);
    assert_eq!(schema("full")["properties"]["n"]["default"], 3);
    assert_eq!(schema("strict")["required"], json!(["n"]));
    assert_eq!(call(&server, "strict", json!({"n": null})).text(), "3");
    assert_has(server!(items).strict_arguments().build().err().unwrap(), "cannot go with");
}

#[test]
fn a_run_time_tool_derives_its_output_schema() {
    let plain = Item::data_tool("plain", async |_, file: File| Ok(file));
    let worded =
        Item::data_tool("worded", async |_, file: File| Ok(Structured::new(file).text("hi")));
    let list = Item::data_tool("list", async |_, ()| Ok(vec![1_u8]));
    let made = Builder::new("made", "1").items([plain, worded, list]).build().unwrap();
    for (name, text) in [("plain", r#"{"size":2}"#), ("worded", "hi")] {
        assert_eq!(
            definition(&made, name)["outputSchema"],
            definition(&server(), "bare")["outputSchema"]
        );
        let reply = call(&made, name, json!({"size": 2}));
        assert_eq!(reply.text(), text);
        assert_eq!(reply.structured(), &json!({"size": 2}));
    }
    assert_eq!(definition(&made, "list")["outputSchema"]["properties"]["result"]["type"], "array");
    assert_eq!(call(&made, "list", json!({})).structured(), &json!({"result": [1]}));
}

#[test]
fn an_output_can_be_an_error() {
    each_revision(&server(), async |client| {
        let reply = client.call("crash", json!({})).await.unwrap();
        assert!(reply.is_error());
        assert_eq!(reply.raw()["content"], json!([words(r#"{"code":5}"#), picture()]));
        // Clients would hold it to the output schema.
        assert_eq!(reply.structured(), &Value::Null);
        for outcome in
            [client.read("broken://page").await, client.prompt("broken_prompt", json!({})).await]
        {
            let failure = outcome.unwrap_err();
            assert_eq!((failure.code, &*failure.message), (-32603, "It broke."));
        }
    });
}
