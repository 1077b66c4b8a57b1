//! A server on a pair of byte streams, with one message to a line.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mcpfn_wire::lines::{Line, Lines, unbreakable};
use mcpfn_wire::shared::lock;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::router::Router;

/// How long the last of a server's output may take to arrive after it has gone.
pub(crate) const LAST_WORDS: Duration = Duration::from_millis(500);
const READ_SIZE: usize = 64 << 10;

pub(crate) struct ByteStream {
    /// What the server is called in errors.
    pub name: String,
    most_unsent: usize,
    unsent: Mutex<Vec<u8>>,
    has_unsent: Notify,
    /// The end of what the server has written there, if it is a child process.
    pub stderr: Mutex<VecDeque<u8>>,
    /// It is cancelled once the server has been let go.
    pub ended: CancellationToken,
}

impl ByteStream {
    pub(crate) fn new(name: String, router: &Router) -> Arc<ByteStream> {
        Arc::new(ByteStream {
            name,
            most_unsent: router.limits.max_message_size,
            unsent: Mutex::default(),
            has_unsent: Notify::new(),
            stderr: Mutex::default(),
            ended: CancellationToken::new(),
        })
    }

    /// Uses the streams until the router is closed, and closes the router if either ends first.
    pub(crate) async fn run(
        self: Arc<Self>,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        router: Arc<Router>,
    ) {
        let _ended = self.ended.clone().drop_guard();
        let writing = async {
            let failed = self.clone().write(output).await;
            // Replies may have arrived that have not been read yet.
            tokio::time::sleep(LAST_WORDS).await;
            failed
        };
        let why = tokio::select! {
            // What is queued, such as a cancellation, has its turn first.
            biased;
            Err(error) = writing => format!("The server cannot be written to: {error}."),
            () = read(input, router.clone()) => "The server has closed the connection.".to_owned(),
            () = router.closed.cancelled() => return,
        };
        router.close(Error::connection(why));
    }

    /// Queues a line. Those of calls that start together are written together.
    pub(crate) fn send(&self, text: &str) -> Result<()> {
        let mut unsent = lock(&self.unsent);
        if unsent.len() > self.most_unsent {
            let why = format!(
                "`{}` is not reading, and over {} bytes wait for it",
                self.name, self.most_unsent
            );
            return Err(Error::limit(why, "max_message_size"));
        }
        if unsent.is_empty() {
            self.has_unsent.notify_one();
        }
        unsent.extend_from_slice(unbreakable(text).as_bytes());
        unsent.push(b'\n');
        Ok(())
    }

    /// A sentence to add to an error; empty if the child has written nothing there.
    pub(crate) fn end_of_stderr(&self) -> String {
        let text = String::from_utf8_lossy(lock(&self.stderr).make_contiguous()).into_owned();
        let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
        if text.trim().is_empty() {
            String::new()
        } else {
            format!(" The end of its stderr:\n{}", text.trim())
        }
    }

    pub(crate) async fn write(
        self: Arc<Self>,
        mut output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut lines = Vec::new();
        loop {
            self.has_unsent.notified().await;
            std::mem::swap(&mut lines, &mut *lock(&self.unsent));
            output.write_all(&lines).await?;
            lines.clear();
            lines.shrink_to(READ_SIZE);
            output.flush().await?;
        }
    }
}

pub(crate) async fn read(mut input: impl AsyncRead + Unpin, router: Arc<Router>) {
    let most = router.limits.max_message_size;
    let mut lines = Lines::new(most);
    let mut chunk = vec![0; READ_SIZE];
    loop {
        let count = input.read(&mut chunk).await.unwrap_or(0);
        if count == 0 {
            lines.end_line();
        }
        lines.feed(&chunk[..count]);
        for line in lines.ready.drain(..) {
            match line {
                Line::Whole(line) => router.receive(line, None),
                Line::TooLong { head, tail } => {
                    router.fail_by_ends(&head, &tail, Error::too_large(most))
                }
            }
        }
        if count == 0 {
            return;
        }
    }
}
