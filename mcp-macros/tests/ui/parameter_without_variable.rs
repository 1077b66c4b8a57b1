use mcpfn::prelude::*;

#[resource("notes://all")]
fn notes(_ctx: Ctx, _id: u64) {}

fn main() {}
