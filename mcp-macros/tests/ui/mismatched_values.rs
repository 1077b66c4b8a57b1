use mcpfn::prelude::*;

#[tool]
fn wrong_default(#[arg(default = true)] _count: u8) {}

#[prompt]
fn wrong_completer(#[arg(complete = names)] _name: String) {}

fn names(_typed: &str) -> Vec<String> {
    Vec::new()
}

fn main() {}
