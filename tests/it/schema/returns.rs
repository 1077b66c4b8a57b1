//! Every kind of return value.

use std::borrow::Cow;

use mcpfn::Revision;
use mcpfn::prelude::*;
use mcpfn::testing::each_revision;

use crate::support::*;

#[data]
struct Point {
    x: f64,
    label: Option<String>,
}

#[derive(Debug)]
struct Outer(std::io::Error);

impl std::fmt::Display for Outer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("cannot load")
    }
}

impl std::error::Error for Outer {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

fn outer() -> Outer {
    Outer(std::io::Error::other("disk on fire"))
}

type Aliased<T> = Result<Option<T>, String>;

/// Defines a plain and an async tool for each case, and checks what each returns.
macro_rules! cases {
    ($($name:ident: $returned:ty = $value:expr => $text:expr, $structured:tt;)*) => {$(
        #[test]
        fn $name() {
            #[tool]
            fn plain() -> $returned {
                $value
            }
            #[tool]
            async fn waiting() -> $returned {
                $value
            }
            let server = server!(plain, waiting).build().unwrap();
            for tool in ["plain", "waiting"] {
                let reply = call(&server, tool, json!({}));
                let expected = json!($structured);
                assert_eq!(reply.text(), $text);
                assert_eq!(reply.is_error(), expected == "error");
                assert_eq!(reply.structured(), if expected == "error" { &Value::Null } else { &expected });
            }
        }
    )*};
}

cases! {
    string: String = "a".into() => "a", null;
    static_str: &'static str = "a" => "a", null;
    cow: Cow<'static, str> = "a".into() => "a", null;
    unit: Result<()> = Ok(()) => "", null;
    number: i64 = 8 => "8", {"result": 8};
    list: Vec<&'static str> = vec!["a"] => r#"["a"]"#, {"result": ["a"]};
    object: Point = Point { x: 1.5, label: None } => r#"{"x":1.5,"label":null}"#, {"x": 1.5, "label": null};
    any_object: Value = json!({"a": 1}) => r#"{"a":1}"#, {"a": 1};
    any_other: Value = json!([1]) => "[1]", {"result": [1]};
    no_text: Option<String> = None => "", null;
    no_data: Aliased<Point> = Ok(None) => "null", {"result": null};
    some_data: Aliased<u8> = Ok(Some(1)) => "1", {"result": 1};
    string_error: Aliased<u8> = Err("no".into()) => "no", "error";
    std_error: Result<u8, Outer> = Err(outer()) => "cannot load: disk on fire", "error";
    our_error: Result<u8> = Err(outer().into()) => "cannot load: disk on fire", "error";
    boxed_error: Result<u8, Box<dyn std::error::Error>> = Err(outer().into()) => "cannot load: disk on fire", "error";
    anyhow_error: anyhow::Result<u8> = Err(anyhow::Error::new(outer()).context("opening")) => "opening: cannot load: disk on fire", "error";
    combined: Result<Output> = Ok(Output::from_data(&json!({"a": 1}))?.and("b")) => "{\"a\":1}\nb", {"a": 1};
    not_finite: Point = Point { x: f64::NAN, label: None } =>
        "The result cannot be written: `x` is NaN or infinite, which JSON cannot carry.", "error";
}

mod items {
    use super::*;

    #[tool]
    fn borrowed<'a>(text: &'a str, _other: &[u8]) -> &'a str {
        text.trim()
    }

    #[tool(title = "Media", icon = "https://example.com/m.png", meta = json!({"com.example/tier": 1}), read_only, open_world = false)]
    pub fn media(ctx: Ctx) -> Output {
        let parts = Output::from(Image::new([1], "image/png")).and(Audio::new([2], "audio/wav"));
        parts
            .and(Content::link("x://a", "a"))
            .with_meta("com.example/seen", ctx.meta("com.example/sent"))
    }

    #[resource("x://blob")]
    fn blob() -> Blob {
        Blob::new([0, 255], "application/x-thing")
    }

    #[resource("x://data")]
    fn point() -> Point {
        Point { x: 0.0, label: None }
    }

    #[resource("x://broken")]
    fn broken() -> Result<String> {
        bail!("gone")
    }

    /// A short talk.
    #[prompt]
    fn dialogue() -> Vec<Message> {
        vec![Message::user("Hi"), Message::assistant(Audio::new([2], "audio/wav"))]
    }
}

#[test]
fn an_old_client_gets_only_the_content_types_that_it_knows() {
    each_revision(&server!(items).build().unwrap(), async |client| {
        let types = |reply: mcpfn::testing::Reply| {
            reply.content().iter().map(|block| block["type"].clone()).collect::<Value>()
        };
        let (audio, link) = match client.revision() {
            Revision::V2024_11_05 => ("resource", "text"),
            Revision::V2025_03_26 => ("audio", "text"),
            _ => ("audio", "resource_link"),
        };
        assert_eq!(
            types(client.call("media", json!({})).await.unwrap()),
            json!(["image", audio, link])
        );
        assert_eq!(
            types(client.prompt("dialogue", json!({})).await.unwrap()),
            json!(["text", audio])
        );
    });
}

#[test]
fn resources_and_prompts_take_the_same_returns() {
    each_revision(&server!(items).build().unwrap(), async |client| {
        let contents = async |uri| client.read(uri).await.unwrap().raw()["contents"].clone();
        assert_eq!(
            contents("x://blob").await,
            json!([{"uri": "x://blob", "mimeType": "application/x-thing", "blob": "AP8="}])
        );
        assert_eq!(
            contents("x://data").await,
            json!([{"uri": "x://data", "mimeType": "application/json", "text": r#"{"x":0.0,"label":null}"#}])
        );
        let failure = client.read("x://broken").await.unwrap_err();
        assert_eq!((failure.code, failure.message.as_str()), (-32603, "gone"));
        let prompt = client.prompt("dialogue", json!({})).await.unwrap();
        assert_eq!(
            (&prompt.raw()["description"], &prompt.raw()["messages"][1]["role"]),
            (&json!("A short talk."), &json!("assistant"))
        );
        assert_eq!(
            client.call("borrowed", json!({"text": " a ", "other": []})).await.unwrap().text(),
            "a"
        );
    });
}

#[test]
fn options_icons_and_meta_reach_the_client() {
    each_revision(&server!(items::media).build().unwrap(), async |client| {
        let listed = json!({
            "name": "media", "title": "Media", "icons": [{"src": "https://example.com/m.png"}], "_meta": {"com.example/tier": 1},
            "annotations": {"readOnlyHint": true, "openWorldHint": false}, "inputSchema": {"type": "object", "properties": {}},
        });
        assert_eq!(client.tools().await.unwrap(), [listed]);
        let result = client
            .request("tools/call", json!({"name": "media", "_meta": {"com.example/sent": 5}}))
            .await
            .unwrap();
        assert_eq!(result["_meta"]["com.example/seen"], 5);
    });
}

#[test]
#[cfg(debug_assertions)]
fn a_debug_build_finds_a_type_that_is_not_written_as_its_schema_says() {
    fn as_text<S: serde::Serializer>(id: &u64, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(id)
    }
    #[data(output)]
    struct Record {
        #[serde(serialize_with = "as_text")]
        id: u64,
    }
    #[tool]
    fn record() -> Record {
        Record { id: 7 }
    }
    let reply = call(&server!(record).build().unwrap(), "record", json!({}));
    assert_has(reply.text(), "`id`: expected an integer (at least 0), got \"7\"");
}

#[test]
fn an_output_schema_keeps_to_what_every_client_reads() {
    #[data]
    struct Commit {
        #[arg(pattern = "(?i)^[a-f0-9]+$")]
        id: String,
        /// How many.
        #[arg(max = 9)]
        parents: Option<u8>,
        extra: Value,
    }

    #[tool]
    fn commit(id: String) -> Commit {
        Commit { id, parents: None, extra: json!([{"deep": [null]}]) }
    }

    #[tool]
    fn three() -> u8 {
        3
    }

    let server = server!(commit, three).build().unwrap();
    let schema = &definition(&server, "commit")["outputSchema"];
    let properties = &schema["properties"];
    assert_eq!(
        properties["id"],
        json!({"type": "string", "description": "Matching `(?i)^[a-f0-9]+$`."})
    );
    assert_eq!(
        properties["parents"],
        json!({"description": "How many.", "anyOf": [{"type": "integer", "minimum": 0, "maximum": 9}, {"type": "null"}]})
    );
    assert_eq!(properties["extra"]["anyOf"].as_array().unwrap().len(), 6);
    let reply = call(&server, "commit", json!({"id": "AB12"}));
    assert_eq!(reply.structured()["id"], "AB12");
    assert_has(call(&server, "commit", json!({"id": "xyz"})).text(), "does not fit");

    assert_eq!(schema.get("x-fastmcp-wrap-result"), None);
    assert_eq!(definition(&server, "three")["outputSchema"]["x-fastmcp-wrap-result"], true);
}
