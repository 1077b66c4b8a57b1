//! The integration tests that start a server over stdio, or run its commands.

#[path = "../it/command_line/commands.rs"]
mod commands;
#[path = "../it/transport/stdio.rs"]
mod stdio;
#[path = "../it/transport/stopping.rs"]
mod stopping;

// The other tests use the rest of it.
#[allow(dead_code)]
#[path = "../it/support/mod.rs"]
mod support;

#[path = "../fixture/notes.rs"]
mod notes;
#[path = "../fixture/unruly.rs"]
mod unruly;
