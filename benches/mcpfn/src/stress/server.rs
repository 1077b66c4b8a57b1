//! The server under stress, on its default limits. A bearer token is its caller's name.

use std::time::Duration;

use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;

const LONG: Duration = Duration::from_secs(60);

#[tool]
fn add(a: i64, b: i64, _padding: &str) -> i64 {
    a + b
}

#[tool]
async fn wait() {
    mcpfn::sleep(LONG).await;
}

#[tool]
fn block() {
    std::thread::sleep(LONG);
}

#[tool(task = "required")]
async fn linger() {
    mcpfn::sleep(LONG).await;
}

#[tool]
async fn take(_any: Value) {}

#[tool]
async fn fill(bytes: usize) -> String {
    "a".repeat(bytes)
}

#[resource("x://{id}")]
async fn item(id: String) -> String {
    id
}

pub fn run() -> ExitCode {
    let auth = Auth::verifier(|name| async { Ok(Some(Caller::new(name))) });
    server!().http(Options::new().auth(auth)).run()
}
