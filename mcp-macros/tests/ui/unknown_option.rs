use mcpfn::prelude::*;

#[tool(readonly)]
fn misspelled() {}

#[tool]
fn misplaced(#[arg(complete = names)] _name: String) {}

#[tool(timeout = 30)]
fn no_unit() {}

#[tool(task = "sometimes")]
fn bad_mode() {}

#[data]
struct Fields {
    #[arg(minimum = 1)]
    count: u8,
}

fn main() {}
