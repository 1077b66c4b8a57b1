use mcpfn::prelude::*;

struct Plain;

#[tool]
fn parameter(#[arg(parse)] _plain: Plain) {}

#[tool]
fn bounded(#[arg(parse, min = 1)] _n: u8) {}

#[data(input)]
struct Field {
    #[arg(parse)]
    plain: Option<Plain>,
}

fn main() {}
