//! The fixtures that the official conformance suite asks a server for.

mod content;
mod live;
mod questions;
mod tasks;

use mcpfn::prelude::*;

fn main() -> ExitCode {
    server!().name("conformance").item(live::contact_tool()).run()
}
