//! The server that the fuzz targets feed. libFuzzer aborts on any panic, even one that is caught.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use mcpfn::prelude::*;
use mcpfn::{RelativePath, Server};

#[data]
#[serde(tag = "t")]
enum Tagged {
    A { n: Option<i128>, next: Option<Box<Tagged>> },
    B(Fields),
}

#[data]
#[serde(untagged)]
enum Loose {
    Number(u8),
    Text(char),
    List(Vec<Loose>),
    Pair(Box<Loose>, bool),
}

#[data]
struct Fields {
    #[arg(default = 1.5, min = 0, max = 9)]
    #[serde(alias = "y")]
    x: f32,
    #[arg(max_len = 3, pattern = "^a")]
    s: Option<String>,
    #[serde(flatten)]
    rest: BTreeMap<String, BTreeSet<u8>>,
}

#[tool]
async fn t(
    a: Option<Tagged>,
    b: Option<Loose>,
    #[arg(default)] long_name: bool,
    p: Option<RelativePath>,
) -> Value {
    json!([a.is_some(), b, long_name, p])
}

#[prompt]
async fn p(ctx: Ctx, _n: Option<u8>) -> Result<bool> {
    Ok(ctx.confirm("k", "Sure?").await?)
}

#[resource("x://{a}/{+b}.{c}{?d,e}")]
async fn r(a: u8, b: String, c: RelativePath, d: Option<Vec<f64>>, e: Option<bool>) -> Value {
    json!([a, b, c, d, e])
}

pub static SERVER: LazyLock<Server> = LazyLock::new(|| server!().build().unwrap());

/// Serves `input` to its end, checks that each line of output is JSON, and counts them.
pub fn feed(server: &Server, input: &[u8]) -> usize {
    let mut output = Vec::new();
    mcpfn::testing::block_on(mcpfn::stdio::serve_on(server.clone(), input, &mut output)).unwrap();
    let lines: Vec<_> = str::from_utf8(&output).unwrap().lines().collect();
    for line in &lines {
        assert!(serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok(), "{line}");
    }
    lines.len()
}
