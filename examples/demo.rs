use mcpfn::prelude::*;

/// Add two numbers.
#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

fn main() -> ExitCode {
    server!().run()
}
