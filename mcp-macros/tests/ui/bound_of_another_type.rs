use mcpfn::prelude::*;

type Text = String;

#[data]
struct Id(Option<Text>);

#[tool]
fn text(#[arg(min = 5, max = 9)] _s: Text) {}

#[tool]
fn newtype(#[arg(max = 5)] _id: Id) {}

#[tool]
fn number(#[arg(max_len = 5)] _n: Option<u8>) {}

#[tool]
fn list(#[arg(pattern = "a")] _words: &[String]) {}

#[tool]
fn header(#[arg(header)] _ratio: f64) {}

#[tool]
fn flattened(#[arg(flatten)] _words: Vec<String>) {}

#[resource("x://list{?page}")]
fn query(_page: u8) {}

fn main() {}
