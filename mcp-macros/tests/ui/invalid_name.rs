use mcpfn::prelude::*;

#[tool(name = "add note")]
fn add() {}

#[prompt]
fn größe() {}

fn main() {}
