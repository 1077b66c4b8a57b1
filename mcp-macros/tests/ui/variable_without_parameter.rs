use mcpfn::prelude::*;

#[resource("notes://{id}")]
fn note() {}

fn main() {}
