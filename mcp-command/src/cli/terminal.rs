//! Writes for a person at a terminal, or for the next program in a pipe.

use std::io::{IsTerminal, Write};

use mcpfn_core::Result;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    print_to(std::io::stdout(), bytes)
}

/// A reader that stops early, such as `head`, does not count as a failure.
pub fn print_to(mut stdout: impl Write, bytes: impl AsRef<[u8]>) -> Result<()> {
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Replaces control characters, so that text from a tool cannot send a terminal escape sequences.
pub fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n")
        .replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Shows warnings, or what `RUST_LOG` asks for.
pub fn log_to_stderr() {
    let wanted = std::env::var("RUST_LOG").ok().filter(|filter| !filter.trim().is_empty());
    let warnings_only = || Targets::new().with_default(LevelFilter::WARN);
    let filter = match wanted.map(|filter| filter.trim().parse::<Targets>()) {
        Some(Ok(filter)) => filter,
        Some(Err(error)) => {
            eprintln!("warning: RUST_LOG is ignored: {error}");
            warnings_only()
        }
        None => warnings_only(),
    };
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(has_colour(&std::io::stderr()));
    // This fails, as it should, if the program has set a subscriber of its own.
    let _ = tracing_subscriber::registry().with(filter).with(layer).try_init();
}
