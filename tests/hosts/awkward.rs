//! A server whose schemas and results are of the kinds that hosts trip on.
//!
//! Each tool answers with what its arguments became, so that a check can see what really arrived.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use mcpfn::prelude::*;

/// Add two numbers.
#[tool]
fn add(a: i64, #[arg(max = 9223372036854775807)] b: i64) -> i64 {
    a + b
}

/// Read the variable that the notes of `config` use as their example.
#[tool]
fn variable() -> String {
    format!("NAME is {}", std::env::var("NAME").unwrap_or("not set".into()))
}

/// Take values that may be absent or null.
#[tool]
fn optional(
    text: Option<String>,
    count: Option<u32>,
    #[arg(default = 10, min = 1, max = 100)] limit: usize,
    readings: Vec<Option<i32>>,
) -> String {
    format!("{text:?} {count:?} {limit} {readings:?}")
}

/// Change an age, or clear it.
#[tool]
fn patch(age: Option<Option<u8>>) -> String {
    format!("age is {age:?}")
}

#[data]
struct Address {
    city: String,
    floor: Option<i32>,
}

#[data]
struct Person {
    name: String,
    home: Address,
    work: Option<Address>,
}

/// Move a person to another city.
#[tool]
fn nested(mut person: Person, city: String) -> Person {
    person.home.city = city;
    person
}

#[data]
struct Tree {
    label: String,
    children: Vec<Tree>,
}

/// Put a tree under a new root.
#[tool]
fn recursive(tree: Tree) -> Tree {
    Tree { label: "new root".into(), children: vec![tree] }
}

/// Double each count.
#[tool]
fn free_map(counts: BTreeMap<String, u32>) -> BTreeMap<String, u32> {
    counts.into_iter().map(|(key, count)| (key, count * 2)).collect()
}

#[data(output)]
struct Stored {
    stored: Value,
}

/// Store any value.
#[tool]
fn any_value(value: Value) -> Stored {
    Stored { stored: value }
}

#[data(input)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    /// A round shape.
    Circle { radius: u32 },
    /// A shape with four corners.
    Rectangle { width: u32, height: u32 },
    /// A shape with no size.
    Point,
}

/// Measure how wide a shape is.
#[tool]
fn enum_with_data(shape: Shape) -> String {
    let width = match shape {
        Shape::Circle { radius } => radius * 2,
        Shape::Rectangle { width, height } => width.max(height),
        Shape::Point => 0,
    };
    format!("{width} across")
}

#[data(input)]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Order {
    #[serde(rename = "")]
    Unsorted,
    Rising,
    Falling,
}

/// Choose an order.
#[tool]
fn empty_member(order: Order) -> String {
    format!("order is {order:?}")
}

/// Swap the halves of a pair.
#[tool]
fn tuple(pair: (String, u32)) -> (u32, String) {
    (pair.1, pair.0)
}

#[data(input)]
struct Paging {
    page: u32,
    #[arg(default = 20)]
    page_size: u32,
}

/// Search one page.
#[tool]
fn flattened(query: String, #[arg(flatten)] paging: Paging) -> String {
    format!("{query} from {}", paging.page * paging.page_size)
}

/// Give a moment in UTC.
#[tool]
fn date_time(moment: DateTime<Utc>) -> DateTime<Utc> {
    moment
}

#[data(output)]
struct Digest {
    // JavaScript cannot compile this flag.
    #[arg(pattern = "(?i)^[a-f0-9]+$")]
    hex: String,
}

/// Give a digest.
#[tool]
fn output_pattern() -> Digest {
    Digest { hex: "C0FFEE".into() }
}

/// Give text that a line reader may split.
#[tool]
async fn line_separator(ctx: Ctx) -> &'static str {
    // Over HTTP, progress makes the answer an event stream.
    ctx.progress(1.0, 2.0);
    "before\u{2028}between\u{2029}after"
}

/// Report progress, and return at once.
#[tool]
async fn progress(ctx: Ctx) -> &'static str {
    ctx.progress(3.0, 3.0);
    "all three are done"
}

/// Draw a picture.
#[tool]
fn svg() -> Image {
    Image::new(
        &br#"<svg xmlns="http://www.w3.org/2000/svg"><circle r="1"/></svg>"#[..],
        "image/svg+xml",
    )
}

fn main() -> ExitCode {
    let mut options = mcpfn::http::Options::new();
    if let Ok(token) = std::env::var("AWKWARD_TOKEN") {
        options = options.auth(mcpfn::http::Auth::token(token));
    }
    if let Ok(url) = std::env::var("AWKWARD_URL") {
        options = options.public_url(url);
    }
    server!().name("awkward").http(options).run()
}
