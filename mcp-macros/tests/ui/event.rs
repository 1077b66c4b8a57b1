use mcpfn::prelude::*;

#[data]
struct Comment {
    text: String,
}

struct Opaque;

#[event]
fn no_payload(project: &str) -> bool {
    project.is_empty()
}

#[event]
fn no_verdict(_comment: &Comment) {}

#[event]
fn opaque(_payload: &Opaque) -> bool {
    true
}

#[event(history)]
fn no_history() -> Vec<Comment> {
    Vec::new()
}

fn main() {}
