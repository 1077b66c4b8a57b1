use mcpfn::prelude::*;

struct Db;

impl Db {
    #[tool]
    fn outside(&self) {}
}

#[mcp]
impl Db {
    #[tool]
    fn exclusive(&mut self) {}
}

fn main() {}
