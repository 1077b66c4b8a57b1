use mcpfn::prelude::*;

struct Database;

#[tool]
fn bare(_db: Database) {}

#[tool]
fn nested(_name: Vec<&str>) {}

#[tool]
fn mutable(_name: &mut String) {}

#[tool]
fn pattern((_a, _b): (u8, u8)) {}

fn main() {}
