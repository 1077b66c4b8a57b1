use mcpfn::prelude::*;

#[tool]
fn pattern(#[arg(pattern = "(")] _s: String) {}

#[data]
struct Field {
    #[arg(pattern = "[a-")]
    code: String,
}

#[tool]
fn header_name(#[arg(header = "My Region")] _region: String) {}

#[tool]
fn same_header(#[arg(header)] _region: String, #[arg(header = "Region")] _other: String) {}

#[tool(scopes = ["read write"])]
fn scope() {}

#[resource("x://{id}/{id}")]
fn twice(_id: u8) {}

#[resource("x://{id}", size = 1)]
fn sized(_id: u8) {}

#[tool(input_schema = json!({"type": "object"}))]
fn replaced(#[arg(min = 1)] _n: u8) {}

fn main() {}
