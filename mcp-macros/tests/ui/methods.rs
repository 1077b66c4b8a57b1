use mcpfn::prelude::*;

struct Db;

impl Db {
    #[tool]
    fn outside(&self) {}

    #[tool]
    fn associated() {}
}

#[mcp]
impl Db {
    #[tool]
    fn exclusive(&mut self) {}
}

fn main() {}
