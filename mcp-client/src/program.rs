//! What to start as a server.

use std::path::PathBuf;
use std::{env, process};

use tokio::process::Command;

use crate::error::{Error, Result};

const OWN_VARIABLES: [&str; 5] =
    ["MCPFN_TOKEN", "MCPFN_KEY", "MCPFN_CLIENT_SECRET", "MCPFN_REDIS_URL", "MCPFN_SQLITE_PATH"];

/// A server's program: a command line, or a `Command` of the standard library or of tokio.
///
/// A command line is split into words as a POSIX shell would split it, but no shell runs it. The
/// child inherits the environment, unless a `Command` clears that. It gets `MCPFN_TOKEN`, `MCPFN_KEY`
/// and the other variables that hold this program's secrets or name its store, only if you set them for it.
///
/// ```no_run
/// use mcpfn::client::Client;
///
/// # async fn example() -> mcpfn::Result<()> {
/// let client = Client::spawn("python3 'my server.py'").await?;
///
/// let mut command = std::process::Command::new("./notes");
/// command.env("NOTES_DB", "notes.db");
/// let client = Client::spawn(command).await?;
/// # Ok(()) }
/// ```
pub struct Program(pub(crate) Result<Command>);

impl Program {
    /// Runs it as its developer's shell would, with the three secrets above, and has an mcpfn server
    /// show its errors whole.
    pub fn for_its_developer(mut self) -> Program {
        if let Ok(command) = &mut self.0 {
            let own = OWN_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
            command.envs(own).env("MCPFN_SHOW_ERRORS", "1");
        }
        self
    }
}

/// The words of a command line. There are none if a quote is not closed.
pub fn words_of(line: &str) -> Vec<String> {
    // On Windows a backslash is part of a path, and no escape.
    let line = if cfg!(windows) { line.replace('\\', r"\\") } else { line.to_owned() };
    shlex::split(&line).unwrap_or_default()
}

/// The program that a shell would start for `name`. On Windows, the standard library would find
/// only an `.exe`, and `npx` is `npx.cmd`.
pub fn located(name: &str) -> PathBuf {
    #[cfg(windows)]
    if let Ok(found) = which::which(name) {
        return found;
    }
    name.into()
}

impl From<&str> for Program {
    fn from(line: &str) -> Program {
        let words = words_of(line);
        let Some((name, arguments)) = words.split_first() else {
            return Program(Err(Error::invalid_input(
                "The command line is empty, or has a quote that is not closed.",
            )));
        };
        let mut command = Command::new(located(name));
        command.args(arguments);
        command.into()
    }
}

impl From<&String> for Program {
    fn from(line: &String) -> Program {
        line.as_str().into()
    }
}

impl From<String> for Program {
    fn from(line: String) -> Program {
        line.as_str().into()
    }
}

impl From<Command> for Program {
    fn from(mut command: Command) -> Program {
        for name in OWN_VARIABLES {
            if !command.as_std().get_envs().any(|(set, _)| set == name) {
                command.env_remove(name);
            }
        }
        Program(Ok(command))
    }
}

impl From<process::Command> for Program {
    fn from(command: process::Command) -> Program {
        Command::from(command).into()
    }
}
