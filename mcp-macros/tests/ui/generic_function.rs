use mcpfn::prelude::*;

#[tool]
fn show<T: ToString>(_value: T) {}

#[tool]
fn hidden(_value: impl ToString) {}

fn main() {}
