use mcpfn::prelude::*;

type Name = String;

#[tool]
fn over(#[arg(default = 200, max = 100)] _n: u32) {}

#[tool]
fn under(#[arg(default = Some(-0.5), min = 0)] _n: Option<f64>) {}

#[tool]
fn zero(#[arg(default, min = 1)] _n: usize) {}

#[prompt]
fn short(#[arg(default = "a", min_len = 2)] _name: Name) {}

#[tool]
fn unmatched(#[arg(default = "a", pattern = "^[0-9]+$")] _code: &str) {}

fn main() {}
