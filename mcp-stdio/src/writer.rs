//! Gathers outgoing lines, and writes them as fast as the client reads.

use std::borrow::Cow;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use mcpfn_wire::lines::unbreakable;
use tokio::io::AsyncWrite;

pub(crate) type Sink<'a> = &'a mut (dyn AsyncWrite + Unpin + Send);

/// With this much unwritten, no new request starts.
const CONGESTED: usize = 256 << 10;

pub(crate) struct Writer<'a> {
    output: Sink<'a>,
    buffer: Vec<u8>,
    written: usize,
    needs_flush: bool,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(output: Sink<'a>) -> Self {
        Writer { output, buffer: Vec::new(), written: 0, needs_flush: false }
    }

    pub(crate) fn unwritten(&self) -> usize {
        self.buffer.len() - self.written
    }

    pub(crate) fn is_congested(&self) -> bool {
        self.unwritten() >= CONGESTED
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.buffer.is_empty() && !self.needs_flush
    }

    pub(crate) fn queue(&mut self, mut line: String) {
        if let Cow::Owned(escaped) = unbreakable(&line) {
            line = escaped;
        }
        if self.buffer.is_empty() && line.len() > self.buffer.capacity() {
            self.buffer = line.into_bytes();
        } else {
            self.buffer.extend_from_slice(line.as_bytes());
        }
        self.buffer.push(b'\n');
    }

    /// Is ready if it wrote or flushed something.
    pub(crate) fn poll_progress(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        if self.is_idle() {
            return Poll::Pending;
        } else if self.buffer.is_empty() {
            ready!(Pin::new(&mut self.output).poll_flush(cx))?;
            self.needs_flush = false;
            return Poll::Ready(Ok(()));
        }
        match ready!(Pin::new(&mut self.output).poll_write(cx, &self.buffer[self.written..]))? {
            0 => return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
            count => self.written += count,
        }
        self.needs_flush = true;
        // Moving the rest down only once it is the smaller part keeps the cost linear.
        if self.written >= self.unwritten() * 8 {
            self.buffer.drain(..std::mem::take(&mut self.written));
        }
        Poll::Ready(Ok(()))
    }

    /// Gives up the buffer of a large message that has been written.
    pub(crate) fn take_large_buffer(&mut self) -> Option<Vec<u8>> {
        let is_spent = self.buffer.is_empty() && self.buffer.capacity() > CONGESTED;
        is_spent.then(|| std::mem::take(&mut self.buffer))
    }
}
