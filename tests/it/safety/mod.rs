//! What the defaults guard against, and the ways to opt out.

mod arguments;
mod confirmations;
mod errors;
mod exposure;
mod resources;
mod results;
mod tool_errors;
