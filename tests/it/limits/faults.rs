//! Panics outside a function's body, and errors that repeat.

use std::borrow::Cow;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use mcpfn::__private::schemars::{JsonSchema, Schema, SchemaGenerator};
use mcpfn::prelude::*;
use mcpfn::testing::each_revision;

#[derive(Debug)]
struct Unspeakable;

impl fmt::Display for Unspeakable {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        panic!("in Display");
    }
}

impl std::error::Error for Unspeakable {}

static SCHEMA_PANICS: AtomicBool = AtomicBool::new(false);

#[derive(serde::Deserialize)]
struct Fickle(u8);

impl JsonSchema for Fickle {
    fn schema_name() -> Cow<'static, str> {
        "Fickle".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        assert!(!SCHEMA_PANICS.load(Ordering::SeqCst), "in JsonSchema");
        u8::json_schema(generator)
    }
}

mod items {
    use super::*;

    #[tool]
    async fn fail() -> Result<()> {
        Err(Unspeakable.into())
    }

    #[tool(task)]
    async fn fail_later() -> Result<()> {
        Err(Unspeakable.into())
    }

    #[resource("x://failing")]
    fn failing() -> Result<String, Unspeakable> {
        Err(Unspeakable)
    }

    #[tool]
    async fn take(fickle: Fickle) -> u8 {
        fickle.0
    }
}

#[test]
fn a_panic_in_display_or_in_a_schema_ends_only_its_own_request() {
    let server = server!(items).build().unwrap();
    SCHEMA_PANICS.store(true, Ordering::SeqCst);
    each_revision(&server, async |client| {
        assert_eq!(client.tools().await.unwrap_err().code, -32603);
        for tool in ["fail", "fail_later"] {
            assert!(client.call(tool, json!({})).await.unwrap().is_error());
        }
        assert_eq!(client.read("x://failing").await.unwrap_err().code, -32603);
    });
    SCHEMA_PANICS.store(false, Ordering::SeqCst);
    each_revision(&server, async |client| {
        assert_eq!(client.tools().await.unwrap().len(), 3);
        assert_eq!(client.call("take", json!({"fickle": 3})).await.unwrap().text(), "3");
    });
}
