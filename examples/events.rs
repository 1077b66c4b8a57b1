//! An event that wakes an agent when somebody comments on a project.
//!
//! Serve it with `--http 8000`. Then run `mcpfn watch http://127.0.0.1:8000/mcp comment_added project=site`,
//! and in another shell, `mcpfn call http://127.0.0.1:8000/mcp comment project=site text=Hello`.

use mcpfn::prelude::*;

#[data]
struct Comment {
    project: String,
    text: String,
}

/// A comment was added to a project.
#[event]
fn comment_added(comment: &Comment, project: &str) -> bool {
    comment.project == project
}

/// Comment on a project.
#[tool]
async fn comment(ctx: Ctx, project: String, text: String) -> Result<()> {
    ctx.emit(&Comment { project, text }).await
}

fn main() -> ExitCode {
    server!().name("events").run()
}
