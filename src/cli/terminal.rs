//! Writes for a person at a terminal, or for the next program in a pipe.

use std::io::{IsTerminal, Write};

use mcpfn_core::Result;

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
