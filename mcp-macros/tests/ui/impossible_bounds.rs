//! These are warnings, which only this line makes errors.
#![deny(deprecated)]

use mcpfn::prelude::*;

#[tool]
fn nobody(#[arg(min = 5, max = 1)] _n: u8) {}

#[data]
struct Name {
    #[arg(min_len = 5, max_len = 1)]
    text: String,
}

fn main() {}
