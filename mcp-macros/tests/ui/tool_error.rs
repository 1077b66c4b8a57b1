use mcpfn::prelude::*;

#[derive(Debug, thiserror::Error, ToolError)]
enum Misspelled {
    #[error("secret")]
    #[tool_error(hidden)]
    Secret,
}

#[derive(Debug, thiserror::Error, ToolError)]
enum OnField {
    #[error("{0}")]
    Secret(#[tool_error(hide)] String),
}

#[derive(Debug, thiserror::Error, ToolError)]
#[error("{0}")]
struct Generic<T>(T);

#[derive(Debug, ToolError)]
enum NoError {
    Closed,
}

fn main() {}
