//! A directory of made-up employees, over several modules.

mod directory;
mod prompts;
mod resources;
mod tools;

use directory::Directory;
use mcpfn::prelude::*;

fn main() -> Result<ExitCode> {
    Ok(server!()
        .name("employee-mcp")
        .version("1.0.0")
        .instructions(
            "A directory of 100 employees. Tools find, search and count them by place, department \
             and manager; employees:// resources give whole lists; prompts summarize them.",
        )
        .state(Directory::load()?)
        .items(resources::rosters())
        .run())
}
