//! Selecting, injecting, building, and changing the catalog at run time.

use mcpfn::prelude::*;
use mcpfn::testing::{self, block_on, each_revision};
use mcpfn::{Builder, Inject, Item, Kind, Listed, Page};

use crate::support::*;

pub struct Greeting(&'static str);

mod outer {
    use super::*;

    #[tool]
    pub fn first() {}

    pub mod inner {
        use super::*;

        #[tool]
        pub fn second() {}

        #[tool]
        pub fn r#move() {}
    }

    pub mod empty {}
}

mod elsewhere {
    use super::*;

    #[mcp]
    impl Greeting {
        const NAME: &str = "you";

        #[tool]
        fn hail(
            #[arg(default = Self::NAME)] name: &str,
            _words: Option<State<Vec<&'static str>>>,
        ) -> String {
            name.to_owned()
        }
    }
}

#[mcp]
impl Greeting {
    #[tool]
    async fn greet(&self, ctx: Ctx, name: &str) -> Result<String> {
        Ok(if ctx.confirm("sure", "Greet?").await? {
            format!("{} {name}", self.0)
        } else {
            String::new()
        })
    }

    #[prompt]
    fn wave(other: State<Self>) -> &'static str {
        other.0
    }
}

fn names(builder: Builder) -> String {
    let items = builder.state(Greeting("Hi")).build().unwrap().items();
    items.iter().map(|item| item.name()).collect::<Vec<_>>().join(" ")
}

#[test]
fn selectors_name_modules_types_and_functions() {
    use outer::inner::{self, second as renamed};
    assert_eq!(names(server!(outer)), "first move second");
    assert_eq!(
        names(server!(crate::server::catalog::outer::inner, self::outer::inner::second)),
        "move second"
    );
    assert_eq!(names(server!(inner)), "move second");
    assert_eq!(names(server!(renamed, outer::first)), "first second");
    assert_eq!(names(server!(Greeting)), "greet hail wave");
}

#[test]
fn build_reports_every_fault_at_once_with_its_place() {
    #[tool(name = "first")]
    fn clash() {}
    // Constants and foreign types keep these faults from the compiler.
    const ZERO: u8 = 0;
    const UNCLOSED: &str = "(";
    #[tool]
    fn idle(#[arg(min = 1)] _text: url::Url) {}
    #[tool]
    fn bad_default(#[arg(default = ZERO, min = 1)] _n: u8) {}
    #[tool]
    fn bad_pattern(#[arg(pattern = UNCLOSED)] _text: String) {}
    #[tool]
    fn bad_header(#[arg(header)] _ratio: serde_json::Number) {}
    #[resource("x://a{?page}")]
    fn needs_query(_page: uuid::Uuid) {}
    let resource = |uri| Item::resource(uri, |_, _: Value| async { Ok("") });
    let builder = server!(
        outer::first,
        outer::empty,
        Greeting,
        clash,
        idle,
        bad_default,
        bad_pattern,
        bad_header,
        needs_query
    );
    let builder =
        builder.items(["x://same", "x://same", "y://{a}", "y://{b}", "no scheme"].map(resource));
    let in_list = json!({"type": "object", "properties": {"all": {"items": {"type": "string", "x-mcp-header": "One"}}}});
    let builder =
        builder.item(Item::tool("listed", |_, _: Value| async { Ok("") }).input_schema(in_list));
    let report =
        builder.key("short").limits(|limits| limits.page_size = 0).build().unwrap_err().to_string();
    for fault in [
        "`outer::empty` holds no annotated function",
        "it clashes with tool `first` at tests/it/server/catalog.rs:",
        "need `State<it::server::catalog::Greeting>`",
        "for text and lists use `min_len`",
        "the default of `n`, 0, breaks its own bounds",
        "the pattern `(` cannot be used",
        "`ratio` cannot go in a header",
        "the header `One` is on a value that `properties` alone do not lead to",
        "make it an `Option` or give it a default",
        "it clashes with resource `x://same`",
        "it clashes with resource `y://{a}`",
        "a URI starts with a scheme",
        "64 hex digits",
        "`Limits::page_size` must be at least 1",
    ] {
        assert_has(&report, fault);
    }
    assert_has(
        Builder::new("empty", "1").build().unwrap_err(),
        "A library that the binary never mentions is not linked",
    );
}

#[test]
fn an_annotated_function_is_still_a_function() {
    let greeting = State::new(Greeting("Hi"));
    assert_eq!(Greeting::wave(greeting.clone()), "Hi");
    assert_eq!(
        block_on(greeting.greet(testing::ctx([("sure", testing::accept(json!({})))]), "Al"))
            .unwrap(),
        "Hi Al"
    );
    assert_has(
        block_on(greeting.greet(testing::ctx([]), "Al")).unwrap_err(),
        "`sure` cannot be answered",
    );
}

#[test]
fn injected_parameters_are_made_for_each_call_and_stay_out_of_the_schema() {
    struct Tenant(String);
    impl Inject for Tenant {
        async fn inject(ctx: &Ctx) -> Result<Self> {
            ctx.meta("tenant")
                .map(|name| Tenant(name.to_string()))
                .ok_or_else(|| Error::msg("No tenant."))
        }
    }
    #[tool]
    fn needs(Tenant(name): &Tenant, _: Ctx, caller: Caller) -> String {
        format!("{name} {}", caller.subject())
    }
    #[tool]
    fn may_use(tenant: Option<Tenant>, greeting: Option<State<Greeting>>) -> bool {
        tenant.is_some() || greeting.is_some()
    }
    each_revision(&server!(needs, may_use).build().unwrap(), async |client| {
        assert!(
            client
                .tools()
                .await
                .unwrap()
                .iter()
                .all(|tool| tool["inputSchema"]["properties"] == json!({}))
        );
        let forged = client.call("needs", json!({"tenant": "forged"})).await.unwrap();
        assert_has(forged.text(), "`tenant`: unknown key");
        assert_eq!(client.call("needs", json!({})).await.unwrap().text(), "No tenant.");
        assert_eq!(client.call("may_use", json!({})).await.unwrap().text(), "false");
        let params = json!({"name": "needs", "_meta": {"tenant": 7}});
        assert_eq!(
            client.request("tools/call", params).await.unwrap()["content"][0]["text"],
            "7 local"
        );
    });
}

#[test]
fn items_come_and_go_at_run_time() {
    #[data]
    struct Doubling {
        #[arg(max = 100)]
        n: u32,
    }
    let server = Builder::new("live", "1").dynamic().build().unwrap();
    let double = |_, Doubling { n }| async move { Ok((n * 2).to_string()) };
    each_revision(&server, async |client| {
        for (kind, key, item) in [
            (Kind::Tool, "double", Item::tool("double", double)),
            (Kind::Prompt, "double", Item::prompt("double", double)),
            (Kind::Resource, "double://{n}", Item::resource("double://{n}", double)),
        ] {
            let changed = format!("notifications/{kind}s/list_changed");
            let run = async || match kind {
                Kind::Tool => client.call(key, json!({"n": "4"})).await,
                Kind::Prompt => client.prompt(key, json!({"n": "4"})).await,
                _ => client.read("double://4").await,
            };
            server.add(item).unwrap();
            client.notification(&changed).await.unwrap();
            assert_eq!(run().await.unwrap().text(), "8");
            assert!(server.remove(kind, key) && !server.remove(kind, key));
            client.notification(&changed).await.unwrap();
            let expected = match kind {
                Kind::Resource => "Resource not found".to_owned(),
                _ => format!("Unknown {kind}: `double`"),
            };
            assert_has(run().await.unwrap_err(), &expected);
        }
    });
    assert_has(server.add(Item::tool("two words", double)).unwrap_err(), "a name has only");
}

#[test]
fn raw_schemas_are_published_untouched_and_enforced() {
    let input = json!({"type": "object", "title": "Raw", "properties": {"n": {"type": ["integer", "null"], "exclusiveMinimum": 0}}, "if": {"required": ["n"]}, "then": {"required": ["why"]}});
    let output = json!({"type": "object", "properties": {"n": {"maximum": 5}}});
    let echo = |schema| {
        Item::tool("raw", |_, all: Value| async move { Output::from_data(&all) })
            .input_schema(schema)
    };
    let server = Builder::new("raw", "1")
        .item(echo(input.clone()).output_schema(output.clone()))
        .build()
        .unwrap();
    assert_eq!(
        definition(&server, "raw"),
        json!({"name": "raw", "inputSchema": input, "outputSchema": output})
    );
    assert_eq!(
        call(&server, "raw", json!({"n": 1, "why": 0})).structured(),
        &json!({"n": 1, "why": 0})
    );
    assert_has(
        call(&server, "raw", json!({"n": 0})).text(),
        "more than 0, got 0\n- `why`: missing",
    );
    assert_has(
        call(&server, "raw", json!({"n": 6, "why": 0})).text(),
        "does not fit the tool's output schema",
    );
    for (schema, why) in [
        (json!({"type": "object", "$ref": "https://example.com/s"}), "not a JSON pointer"),
        (json!({"type": "object", "allOf": [{"$ref": "#"}]}), "refers to itself"),
    ] {
        assert_has(server.add(echo(schema)).unwrap_err(), why);
    }
}

#[test]
fn templates_list_their_own_resources_in_pages() {
    #[resource("row://{id}", list = rows)]
    fn row(id: &str) -> &str {
        id
    }
    async fn rows(page: Page) -> Result<Vec<Listed>> {
        let uris = (0..7).map(|id| format!("row://{id}")).filter(|uri| page.after() < Some(uri));
        Ok(uris.take(page.limit()).map(|uri| Listed::new(uri, "row").size(1)).collect())
    }
    #[resource("all://{id}", list = || vec![Listed::new("all://z", "z"), Listed::new("all://a", "a")])]
    fn unpaged(id: &str) -> &str {
        id
    }
    #[resource("row://3a")]
    fn fixed() -> &'static str {
        ""
    }
    each_revision(
        &server!(row, unpaged, fixed).limits(|limits| limits.page_size = 3).build().unwrap(),
        async |client| {
            let uris: Vec<_> = client
                .resources()
                .await
                .unwrap()
                .iter()
                .map(|one| one["uri"].as_str().unwrap().replace("row://", ""))
                .collect();
            assert_eq!(uris.join(" "), "all://a all://z 0 1 2 3 3a 4 5 6");
        },
    );
}

#[test]
fn state_can_be_a_trait_object_and_tools_can_come_from_a_macro() {
    type Shown = std::sync::Arc<dyn std::fmt::Display + Send + Sync>;
    macro_rules! showing {
        ($name:ident $(, $marker:tt)?) => {
            #[tool]
            $($marker)? fn $name(shown: State<Shown>, suffix: std::borrow::Cow<'static, str>) -> String {
                format!("{}{suffix}", *shown)
            }
        };
    }
    showing!(plain);
    showing!(waiting, async);
    let server = server!(plain, waiting).state::<Shown>(std::sync::Arc::new(7)).build().unwrap();
    assert_eq!(
        ["plain", "waiting"].map(|name| call(&server, name, json!({"suffix": "!"})).text()),
        ["7!"; 2]
    );
}
