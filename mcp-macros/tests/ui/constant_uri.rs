use mcpfn::prelude::*;

pub const URI: &str = "notes://today";

#[resource(URI)]
fn today() {}

fn main() {}
