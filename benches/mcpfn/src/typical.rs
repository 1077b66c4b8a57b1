//! The server for the cases that look like real use. It is a binary of its own so that the other
//! keeps its 50 tools. With the `oauth` feature, it asks for JWTs from the issuer in `ISSUER`.
//! With `login`, it has people log in at `GITHUB`.

use mcpfn::prelude::*;

/// Add two numbers.
#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[data]
struct Record {
    number: u64,
    name: String,
    email: String,
    score: f64,
    active: bool,
}

#[data]
struct Page {
    records: Vec<Record>,
}

/// List 100 records, numbered from `a`.
#[tool]
async fn records(a: u64, b: u64) -> Page {
    let record = |number| Record {
        number,
        name: format!("Person {number}"),
        email: format!("person{number}@example.com"),
        score: (number + b) as f64 / 8.0,
        active: number % 2 == 0,
    };
    Page { records: (a..a + 100).map(record).collect() }
}

#[data]
struct Size {
    #[arg(min = 1, max = 500)]
    width: u32,
    #[arg(min = 1, max = 500)]
    height: u32,
}

#[data]
struct Line {
    #[arg(min_len = 1, max_len = 32)]
    product: String,
    #[arg(min = 1, max = 1000)]
    quantity: u64,
    #[arg(min = 0)]
    price: f64,
    size: Size,
    #[arg(max_len = 8)]
    tags: Vec<String>,
    note: Option<String>,
}

/// Add two numbers to the quantities of an order.
#[tool]
async fn order(a: u64, b: u64, #[arg(max_len = 1000)] lines: Vec<Line>) -> String {
    (a + b + lines.iter().map(|line| line.quantity).sum::<u64>()).to_string()
}

/// A part of a note.
#[resource("bench://{id}/kind0/{part}")]
async fn note(id: u64, part: String) -> String {
    format!("{id} {part} of kind 0")
}

fn main() -> ExitCode {
    let server = server!();
    #[cfg(feature = "oauth")]
    let server = match std::env::var("ISSUER") {
        Ok(issuer) => {
            let auth = mcpfn::http::Auth::oauth(issuer).audience("bench");
            server.http(mcpfn::http::Options::new().auth(auth))
        }
        Err(_) => server,
    };
    #[cfg(feature = "login")]
    let server = match std::env::var("GITHUB") {
        Ok(url) => {
            let provider = mcpfn::http::Provider::github_enterprise(url, "app", "secret");
            let auth = mcpfn::http::Auth::login(provider).allow(["anyone"]);
            let public_url = format!("http://{}/mcp", std::env::args().nth(2).unwrap_or_default());
            server.http(mcpfn::http::Options::new().public_url(public_url).auth(auth))
        }
        Err(_) => server,
    };
    server.run()
}
