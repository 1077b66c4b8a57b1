use mcpfn::prelude::*;

#[resource("issues://{id}/files/{name}")]
fn attachment(id: u64, name: &str) -> String {
    format!("{id} {name}")
}

#[tool]
fn plain() {}

fn main() {
    uri!(attachment, 7);
    uri!(attachment, "7", "notes.txt");
    uri!(plain);
    uri!("issues://7");
}
