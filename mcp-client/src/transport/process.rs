//! A server that is a child process, with one message to a line on its pipes.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use mcpfn_wire::shared::lock;
use process_wrap::tokio::CommandWrap;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::group::{Group, leading_a_group};
use super::stream::{ByteStream, LAST_WORDS, read};
use crate::confinement::Confinement;
use crate::error::{Error, Result};
use crate::handlers::Traffic;
use crate::router::Router;

/// How much of the end of its stderr is kept.
const STDERR_KEPT: usize = 2 << 10;

/// A command that can be started more than once.
pub(crate) struct Launcher {
    command: CommandWrap,
    name: String,
    is_tethered: bool,
}

impl Launcher {
    pub(crate) fn new(mut command: Command, confinement: Option<&Confinement>) -> Launcher {
        confinement.into_iter().for_each(|confinement| confinement.apply(&mut command));
        let name = command.as_std().get_program().to_string_lossy().into_owned();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Launcher { command: leading_a_group(command), name, is_tethered: confinement.is_some() }
    }

    /// The child runs until the router is closed, and closes the router if it ends first.
    pub(crate) fn start(&mut self, router: &Arc<Router>) -> Result<Arc<ByteStream>> {
        let failure =
            |error| Error::connection(format!("`{}` could not be started: {error}.", self.name));
        let mut group = Group::spawn(&mut self.command, self.is_tethered).map_err(failure)?;
        let child = &mut group.child;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin().take(), child.stdout().take(), child.stderr().take())
        else {
            return Err(failure(io::ErrorKind::BrokenPipe.into()));
        };
        let process = ByteStream::new(self.name.clone(), router);
        tokio::spawn(process.clone().supervise(group, (stdin, stdout, stderr), router.clone()));
        Ok(process)
    }
}

impl ByteStream {
    async fn supervise(
        self: Arc<Self>,
        mut group: Group,
        pipes: (ChildStdin, ChildStdout, ChildStderr),
        router: Arc<Router>,
    ) {
        let _ended = self.ended.clone().drop_guard();
        let (stdin, stdout, stderr) = pipes;
        let writing = tokio::spawn(self.clone().write(stdin));
        let mut reading = tokio::spawn(read(stdout, router.clone()));
        let mut logging = tokio::spawn(self.clone().keep_stderr(stderr, router.clone()));
        let mut has_read_all = false;
        tokio::select! {
            _ = group.wait() => {}
            _ = &mut reading => has_read_all = true,
            () = router.closed.cancelled() => {}
        }
        group.note_descendants();
        // What is queued, such as a cancellation, has had its turn. This closes the child's input.
        tokio::task::yield_now().await;
        writing.abort();
        let status = group.stop().await;
        let last_words = async {
            if !has_read_all {
                let _ = (&mut reading).await;
            }
            let _ = (&mut logging).await;
        };
        let _ = timeout(LAST_WORDS, last_words).await;
        reading.abort();
        logging.abort();
        router.close(self.obituary(status));
    }

    fn obituary(&self, status: io::Result<ExitStatus>) -> Error {
        let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
        Error::connection(format!("`{}` has ended ({status}).{}", self.name, self.end_of_stderr()))
    }

    async fn keep_stderr(self: Arc<Self>, mut stderr: ChildStderr, router: Arc<Router>) {
        let mut chunk = vec![0; 8 << 10];
        while let Ok(count @ 1..) = stderr.read(&mut chunk).await {
            let text = String::from_utf8_lossy(&chunk[..count]);
            tracing::debug!(target: "mcpfn::client::stderr", program = self.name, text = text.trim_end());
            router.handlers.show(Traffic::Stderr, &text);
            let mut kept = lock(&self.stderr);
            kept.extend(&chunk[..count]);
            let excess = kept.len().saturating_sub(STDERR_KEPT);
            kept.drain(..excess);
        }
    }
}
