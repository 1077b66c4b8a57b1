//! mcpfn on its default settings. No arguments serves stdio; `--http ADDR` serves HTTP.

mod tools;

use mcpfn::prelude::*;

fn main() -> ExitCode {
    server!().run()
}
