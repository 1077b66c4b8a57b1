//! What the compiler's checks must let through. What they refuse is in `mcp-macros/tests/ui`.

#![deny(unused_qualifications)]

use std::num::NonZeroU8;

use mcpfn::prelude::*;
use mcpfn::{SchemaStyle, definition};

use crate::support::*;

#[test]
fn aliases_newtypes_foreign_types_and_constants_build_and_start() {
    // By its name it is text, and by its type a number.
    type String = u32;
    const MOST: u32 = 10;

    #[data]
    struct Count(u32);

    /// Its default is not zero.
    #[data]
    struct Size(u8);

    impl Default for Size {
        fn default() -> Self {
            Size(5)
        }
    }

    #[data]
    #[serde(from = "u8", into = "u8")]
    #[derive(Clone)]
    struct Level {
        #[arg(pattern = "unused")]
        number: u8,
    }

    impl From<u8> for Level {
        fn from(number: u8) -> Self {
            Level { number }
        }
    }

    impl From<Level> for u8 {
        fn from(level: Level) -> Self {
            level.number
        }
    }

    #[tool]
    fn many(
        #[arg(min = 1)] alias: String,
        #[arg(max = MOST)] count: Count,
        #[arg(default, min = 1)] size: Size,
        #[arg(default = MOST, max = MOST * 2)] limit: u32,
        #[arg(min = 2)] level: Level,
        #[arg(max = 9)] _small: Option<NonZeroU8>,
        #[arg(max_len = 99)] _url: Option<url::Url>,
    ) -> u32 {
        alias + count.0 + u32::from(size.0) + limit + u32::from(level.number)
    }

    #[tool]
    fn rounded(#[arg(default = 0.1, max = 0.1)] _ratio: f32) {}

    let server = server!(many, rounded).build().unwrap();
    let sum = |count| call(&server, "many", json!({"alias": 1, "count": count, "level": 2})).text();
    assert_eq!(sum(3), "21");
    assert_has(sum(11), "at most 10");
}

#[test]
fn a_bound_that_is_never_used_for_an_argument_is_no_error() {
    #[data]
    struct Report {
        #[arg(min = 1)]
        title: String,
        parts: Vec<Report>,
    }

    #[tool]
    fn report() -> Report {
        Report { title: "a".into(), parts: Vec::new() }
    }

    let reply = call(&server!(report).build().unwrap(), "report", json!({}));
    assert_eq!(reply.structured(), &json!({"title": "a", "parts": []}));
}

#[test]
#[expect(deprecated, reason = "this is the warning")]
fn impossible_bounds_only_warn() {
    #[tool]
    fn nobody(#[arg(min = 5, max = 1)] _n: u8) {}

    assert!(call(&server!(nobody).build().unwrap(), "nobody", json!({"n": 3})).is_error());
}

#[test]
fn conditions_decide_parameters_fields_and_attributes() {
    #[data]
    struct Options {
        #[cfg(not(test))]
        #[arg(default = 1)]
        gone: NoSuchType,
        #[cfg_attr(test, arg(default = 7))]
        kept: u8,
    }

    #[cfg_attr(test, tool(name = "chosen"))]
    fn conditional(
        #[cfg(not(test))] gone: NoSuchType,
        #[cfg(test)]
        #[cfg_attr(all(test, not(any())), arg(default = 2), doc = "Kept.")]
        #[cfg_attr(not(test), arg(rename = "other"))]
        kept: u8,
        options: Options,
    ) -> u8 {
        kept + options.kept
    }

    struct Methods;

    #[mcp]
    impl Methods {
        #[cfg_attr(test, tool)]
        fn shown(&self, #[cfg(not(test))] gone: NoSuchType) {}

        #[cfg_attr(not(test), tool)]
        fn plain(&self) {}

        #[tool]
        #[cfg(not(test))]
        fn gone(&self) {}
    }

    Methods.plain();
    let server = server!(conditional).build().unwrap();
    assert_eq!(call(&server, "chosen", json!({"options": {}})).text(), "9");
    assert_eq!(
        definition!(conditional)["inputSchema"]["properties"]["kept"]["description"],
        "Kept. Default: 2."
    );
    let methods = server!(Methods).state(Methods).build().unwrap().items();
    assert_eq!(methods.iter().map(|item| item.name()).collect::<Vec<_>>(), ["shown"]);
}

#[test]
fn a_function_inside_a_method_is_not_taken_for_a_method() {
    struct Maker;

    impl Maker {
        fn make() -> impl Into<Value> {
            #[tool]
            fn inner() {}

            definition!(inner)
        }
    }

    assert_eq!(Maker::make().into()["name"], "inner");
}

#[test]
fn a_definition_needs_no_server_and_is_what_one_would_list() {
    struct Db;

    #[mcp]
    impl Db {
        /// Count rows.
        #[tool(read_only)]
        fn count(&self, table: &str, limit: Option<u8>) -> usize {
            table.len().min(limit.unwrap_or(9).into())
        }
    }

    for style in [SchemaStyle::Portable, SchemaStyle::Full, SchemaStyle::OpenAiStrict] {
        let server = server!(Db).state(Db).schema_style(style).build().unwrap();
        assert_eq!(definition!(Db::count, style), definition(&server, "count"));
    }
    let portable = definition!(Db::count);
    assert_eq!(portable["description"], "Count rows.");
    assert_eq!(portable["inputSchema"]["required"], json!(["table"]));
    assert_eq!(portable["outputSchema"]["required"], json!(["result"]));
}

#[test]
#[should_panic(expected = "has no #[tool]")]
fn a_definition_of_a_plain_function_says_so() {
    definition!(fixture);
}
