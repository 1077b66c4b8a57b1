//! A small documentation server: one tool, one resource and one prompt.

use mcpfn::prelude::*;

const GUIDE: &str = "docs://guides/release";
const TITLE: &str = "Release guide";

/// How to release.
#[resource("docs://guides/release", name = "Release guide", mime_type = "text/plain")]
fn release_guide() -> String {
    format!("DOC-17 r4 | {TITLE} | Run deploy.sh. Check the dashboard.")
}

/// Find documents by their title.
#[tool(read_only)]
fn search_docs(
    /// Part of a title, in any letter case.
    query: &str,
) -> Result<String> {
    let query = query.trim().to_lowercase();
    if query.is_empty() {
        bail!("Query must not be empty.");
    }
    if TITLE.to_lowercase().contains(&query) {
        Ok(format!("DOC-17 | {GUIDE} | {TITLE}"))
    } else {
        Ok("No matching documents.".into())
    }
}

#[data]
#[serde(rename_all = "lowercase")]
enum Focus {
    Clarity,
    Completeness,
}

/// Ask for a review of the release guide.
#[prompt]
fn review_guide(
    /// What to look for.
    focus: Focus,
) -> String {
    let focus = match focus {
        Focus::Clarity => "clarity",
        Focus::Completeness => "completeness",
    };
    format!("Review {GUIDE} for {focus}. Quote evidence; do not run commands.")
}

fn main() -> ExitCode {
    server!().name("Documentation fixture").run()
}
