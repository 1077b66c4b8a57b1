use mcpfn::prelude::*;

#[mcp(scope = ["admin"])]
mod misspelt {}

#[mcp]
mod bare {}

#[tool(tags = "one")]
fn tagged() {}

#[tool]
fn not_a_list(#[arg(each(min = 1))] id: u8) -> u8 {
    id
}

#[tool]
fn not_numbers(#[arg(each(min = 1))] names: Vec<String>) -> usize {
    names.len()
}

#[tool]
fn no_bounds(#[arg(each)] ids: Vec<u8>) -> usize {
    ids.len()
}

fn main() {}
