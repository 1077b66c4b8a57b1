use mcpfn::prelude::*;

#[resource("notes://{id")]
fn unclosed(_id: u64) {}

#[resource("notes://{a}{b}")]
fn adjacent(_a: u64, _b: u64) {}

#[resource("notes/{id}")]
fn no_scheme(_id: u64) {}

#[resource]
fn no_uri() {}

fn main() {}
