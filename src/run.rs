//! Runs a server as a whole program.

use std::process::ExitCode;

#[cfg(feature = "cli")]
use mcpfn_command::cli::args::Args;
use mcpfn_core::Result;

use crate::builder::Builder;
#[cfg(feature = "cli")]
use crate::cli;
use crate::launch::{Launch, exit_code};

/// What the command line asks for; `None` if that needed no runtime, and is done.
type Asked = Result<Option<Launch>>;

impl Builder {
    /// Reads the command line and does what it says, on a runtime of its own. With no arguments it
    /// serves stdio; `--help` lists the rest. Without the `cli` feature it always serves stdio.
    ///
    /// It blocks. In an async `main`, use [`run_async`](Builder::run_async).
    ///
    /// ```no_run
    /// use mcpfn::prelude::*;
    ///
    /// fn main() -> ExitCode {
    ///     server!().run()
    /// }
    /// ```
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub fn run(self) -> ExitCode {
        run_blocking(read_command_line(self))
    }

    /// Like [`run`](Builder::run), on the tokio runtime that awaits it.
    ///
    /// ```no_run
    /// use mcpfn::prelude::*;
    ///
    /// #[tokio::main(flavor = "current_thread")]
    /// async fn main() -> ExitCode {
    ///     server!().run_async().await
    /// }
    /// ```
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub async fn run_async(self) -> ExitCode {
        run(read_command_line(self)).await
    }

    /// Like [`run`](Builder::run), for a program that parses its own command line. [`Args`] shows
    /// how to add flags of your own.
    ///
    /// ```no_run
    /// use mcpfn::prelude::*;
    ///
    /// fn main() -> ExitCode {
    ///     // This serves stdio, whatever is on the command line.
    ///     server!().run_with(mcpfn::Args::default())
    /// }
    /// ```
    #[cfg(feature = "cli")]
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub fn run_with(self, args: Args) -> ExitCode {
        run_blocking(cli::interpret(self, args))
    }

    /// Like [`run_with`](Builder::run_with), on the tokio runtime that awaits it.
    #[cfg(feature = "cli")]
    #[must_use = "return it from `main`, so that a failure is the program's exit code"]
    pub async fn run_async_with(self, args: Args) -> ExitCode {
        run(cli::interpret(self, args)).await
    }
}

#[cfg(feature = "cli")]
fn read_command_line(builder: Builder) -> Asked {
    let args = cli::parse(&builder);
    cli::interpret(builder, args)
}

#[cfg(not(feature = "cli"))]
fn read_command_line(builder: Builder) -> Asked {
    if std::env::args_os().any(|argument| argument == "--http") {
        crate::bail!("`--http` needs mcpfn's `cli` and `http` features");
    }
    crate::launch::stdio(builder).map(Some)
}

fn run_blocking(asked: Asked) -> ExitCode {
    exit_code(asked.and_then(|launch| launch.map_or(Ok(()), Launch::run_blocking)))
}

async fn run(asked: Asked) -> ExitCode {
    exit_code(match asked {
        Ok(Some(launch)) => launch.run().await,
        Ok(None) => Ok(()),
        Err(error) => Err(error),
    })
}
