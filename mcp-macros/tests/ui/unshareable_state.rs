use std::cell::Cell;

use mcpfn::prelude::*;

struct Db(Cell<u8>);

#[tool]
fn count(db: State<Db>) -> u8 {
    db.0.get()
}

#[resource("count://{name}")]
async fn named(db: State<Db>, name: &str) -> String {
    format!("{name} {}", db.0.get())
}

#[mcp]
impl Db {
    #[tool]
    fn peek(&self) {}
}

fn main() {}
