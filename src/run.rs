//! Runs a server as a whole program.

use std::process::ExitCode;

use crate::builder::Builder;
#[cfg(feature = "cli")]
use crate::cli::{self, Args};
use crate::launch;

impl Builder {
    /// Reads the command line and does what it says, on a runtime of its own. With no arguments
    /// it serves stdio; `--help` lists the rest. Without the `cli` feature it always serves stdio.
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub fn run(self) -> ExitCode {
        #[cfg(feature = "cli")]
        {
            let args = cli::parse(&self);
            self.run_with(args)
        }
        #[cfg(not(feature = "cli"))]
        launch::exit_code(if std::env::args_os().any(|argument| argument == "--http") {
            Err(mcpfn_core::Error::msg("`--http` needs mcpfn's `cli` and `http` features"))
        } else {
            launch::stdio(self)
        })
    }

    /// Like [`run`](Builder::run), for a program that parses its own command line.
    #[cfg(feature = "cli")]
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub fn run_with(self, args: Args) -> ExitCode {
        launch::exit_code(cli::run(self, args))
    }
}
