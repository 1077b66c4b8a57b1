//! Reads what cannot be polled, such as a terminal, on a thread of its own.
//!
//! A read on tokio's blocking pool would hold up the end of the program until it returned.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc;

const CHUNK_SIZE: usize = 64 << 10;

pub(crate) struct ThreadReader {
    chunks: mpsc::Receiver<io::Result<Vec<u8>>>,
    unread: VecDeque<u8>,
}

impl ThreadReader {
    pub(crate) fn spawn(file: File) -> io::Result<ThreadReader> {
        let (sender, chunks) = mpsc::channel(1);
        std::thread::Builder::new()
            .name("mcpfn-stdin".to_owned())
            .spawn(move || pump(file, &sender))?;
        Ok(ThreadReader { chunks, unread: VecDeque::new() })
    }
}

/// Returns at the end of the file, or once nobody is reading.
fn pump(mut file: File, chunks: &mpsc::Sender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; CHUNK_SIZE];
    loop {
        let chunk = match file.read(&mut buffer) {
            Ok(0) => return,
            Ok(count) => Ok(buffer[..count].to_vec()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => Err(error),
        };
        if chunks.blocking_send(chunk).is_err() {
            return;
        }
    }
}

impl AsyncRead for ThreadReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            let Some(chunk) = ready!(self.chunks.poll_recv(cx)) else { return Poll::Ready(Ok(())) };
            self.unread = chunk?.into();
        }
        let count = self.unread.read(buffer.initialize_unfilled())?;
        buffer.advance(count);
        Poll::Ready(Ok(()))
    }
}
