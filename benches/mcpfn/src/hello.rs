//! The smallest stdio server, for build time and size.

use mcpfn::prelude::*;

/// Add two numbers.
#[tool]
async fn add(a: i64, b: i64) -> String {
    (a + b).to_string()
}

fn main() -> ExitCode {
    server!().run()
}
