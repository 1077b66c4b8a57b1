//! One client on a pair of byte streams.
//!
//! A single task reads, answers what it can at once, and writes; only a call that has to wait
//! gets a task of its own. Reading goes on while the client does not, so that cancellations and
//! answers get through, and requests wait in a bounded backlog meanwhile.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mcpfn_core::transport::{
    self, BatchTurn, Draining, Headers, Link, OUTBOX_CAPACITY, Outbox, Outgoing, Running, Runtime,
    Session, SessionKind, Started,
};
use mcpfn_core::{Limits, Server};
use mcpfn_wire::envelope::{Envelope, Incoming};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::field::Field;
use mcpfn_wire::lines::{Line, Lines};
use mcpfn_wire::method::Method;
use mcpfn_wire::oversize::Oversize;
use mcpfn_wire::response::RpcResponse;
use mcpfn_wire::shared::{BoxFuture, boxed};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, Sleep, sleep, sleep_until, timeout_at};

use crate::peer::Peer;
use crate::signals::Signals;
use crate::when_woken::WhenWoken;
use crate::writer::{Sink, Writer};

type Parsed = Result<Incoming, RpcResponse>;
type Source<'a> = &'a mut (dyn AsyncRead + Unpin + Send);

const READ_SIZE: usize = 64 << 10;
/// The most that waits in the backlog, in bytes. Past it, reading stops.
const BACKLOG: usize = 16 << 20;
/// Replies are written once this much has gathered, so the client can work while we do.
const BATCH: usize = 4 << 10;
/// So many calls at a time are started before any is finished, for the same reason.
const MOST_FRESH: usize = 32;
/// The same, where no other thread must be woken. The allocator has quick caches for so few.
const MOST_FRESH_IN_PLACE: usize = 6;
/// How long requests wait for a call slot, with none coming free, before they are refused.
const SLOT_TIMEOUT: Duration = Duration::from_secs(1);
/// What a waiting request costs, beyond its text.
const OVERHEAD: usize = size_of::<(Parsed, usize)>() * 2;

struct Connection<'a> {
    server: Server,
    session: Arc<Session>,
    link: Link,
    is_subscribed: bool,

    input: Source<'a>,
    chunk: Box<[MaybeUninit<u8>]>,
    lines: Lines,
    /// Set when the input closes, or is no longer read.
    deadline: Option<Pin<Box<Sleep>>>,

    /// Each request that waits, with the bytes that it counts for.
    backlog: VecDeque<(Parsed, usize)>,
    backlog_size: usize,
    slot_timer: Option<Pin<Box<Sleep>>>,
    /// Calls that have just started, and may yet finish without a task.
    fresh: Vec<Running>,
    /// Set while the plain functions among those are run.
    batch: Option<BatchTurn>,
    running: JoinSet<()>,

    outbox: Outbox,
    outgoing: mpsc::Receiver<Outgoing>,
    writer: Writer<'a>,
}

/// Returns the time by which the calls that are left should end.
pub(crate) async fn serve(
    server: Server,
    peer: Peer,
    input: Source<'_>,
    output: Sink<'_>,
    mut signals: Option<Signals>,
) -> io::Result<Instant> {
    let (outbox, outgoing) = mpsc::channel(OUTBOX_CAPACITY);
    let session = server.sessions().create(SessionKind::Connection, peer.caller.as_ref());
    let mut shutdown = pin!(server.stopping().clone().cancelled_owned());
    let mut connection = Connection {
        link: Link {
            session: Some(session.clone()),
            outbox: Some(outbox.clone()),
            caller: peer.caller,
            is_developer: peer.is_developer,
            data: (!peer.headers.is_empty()).then(|| Arc::new(Headers(peer.headers)) as _),
            ..Link::default()
        },
        lines: Lines::new(server.limits().max_message_size),
        server,
        session,
        is_subscribed: false,
        input,
        chunk: Box::new_uninit_slice(READ_SIZE),
        deadline: None,
        backlog: VecDeque::new(),
        backlog_size: 0,
        slot_timer: None,
        fresh: Vec::new(),
        batch: None,
        running: JoinSet::new(),
        outbox,
        outgoing,
        writer: Writer::new(output),
    };
    // After a signal, the client can still ask for the results of its tasks until this resolves.
    let mut lingering: Option<(BoxFuture<()>, Instant)> = None;
    let mut stopping = WhenWoken::new();
    let ended = poll_fn(|cx| {
        let mut woken = stopping.context(cx);
        while let (Some(signals), Some(cx)) = (&mut signals, &mut woken)
            && signals.poll_next(cx).is_ready()
        {
            // Calls are waited for only beside tasks, or if a hook needs them done. A host that
            // signals after it has closed the input will soon kill the process, so nothing then waits.
            let server = connection.server.clone();
            let is_stopping = connection.deadline.is_some() || lingering.is_some();
            if is_stopping || !(server.has_stop_hooks() || server.has_running_tasks()) {
                connection.deadline = Some(Box::pin(sleep(Duration::ZERO)));
                return Poll::Ready(Ok(()));
            }
            server.begin_drain();
            let due = Instant::now() + server.limits().shutdown_timeout;
            let fetched = async move {
                timeout_at(due, server.own_tasks_fetched()).await.unwrap_or_default()
            };
            lingering = Some((Box::pin(fetched), due));
        }
        if let Some((_, due)) = lingering.take_if(|(fetched, _)| {
            connection.deadline.is_some() || fetched.as_mut().poll(cx).is_ready()
        }) {
            connection.deadline = Some(Box::pin(sleep_until(due)));
        }
        if connection.deadline.is_none()
            && woken.is_some_and(|mut cx| shutdown.as_mut().poll(&mut cx).is_ready())
        {
            connection.stop_reading();
        }
        connection.poll(cx)
    });
    let outcome = ended.await;
    let deadline = match &connection.deadline {
        Some(timer) => timer.deadline(),
        None => Instant::now() + connection.server.limits().shutdown_timeout,
    };
    let client_has_gone = [io::ErrorKind::BrokenPipe, io::ErrorKind::ConnectionReset];
    match outcome {
        Err(error) if !client_has_gone.contains(&error.kind()) => Err(error),
        _ => Ok(deadline),
    }
}

/// A request that is too long is refused, and such an answer fails its question.
fn too_long(message: &Oversize, limits: &Limits) -> Parsed {
    let error = RpcError::too_large(limits.max_message_size);
    match message.stand_in(&error.message) {
        Some(failure) => Incoming::parse(failure.into(), limits.into()),
        None => Err(error.response(message.id.as_deref())),
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.server.sessions().discard_state(&self.session);
    }
}

impl Connection<'_> {
    fn poll(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        loop {
            let mut moved = self.batch.is_some();
            if self.batch.is_none() {
                moved = self.take_lines() | self.collect(cx) | self.start_backlog(cx);
                self.batch = self.fresh.first().and_then(|_| BatchTurn::of_open_batch());
            }
            // Plain functions may keep this thread waiting, pass after pass.
            let should_yield =
                self.batch.is_none() && !self.fresh.is_empty() && !self.running.is_empty();
            if let Some(batch) = &mut self.batch {
                ready!(Pin::new(batch).poll(cx));
                self.batch = None;
            }
            self.resume_fresh();
            if self.writer.unwritten() < BATCH
                && moved
                && !self.lines.ready.is_empty()
                && !should_yield
            {
                continue;
            }
            moved |= self.writer.poll_progress(cx)?.is_ready();
            if let Some(buffer) = self.writer.take_large_buffer() {
                self.lines.recycle(buffer);
            }
            if should_yield {
                // This has the task polled again, after the runtime's timers and other tasks.
                let _ = pin!(tokio::task::yield_now()).poll(cx);
                break;
            }
            if !moved && self.lines.ready.is_empty() && self.deadline.is_none() {
                moved = self.read(cx)?.is_ready();
            }
            if !moved {
                break;
            }
        }
        let is_quiet =
            self.running.is_empty() && self.backlog.is_empty() && self.outgoing.is_empty();
        let is_done = is_quiet && self.lines.ready.is_empty() && self.writer.is_idle();
        let Some(deadline) = &mut self.deadline else { return Poll::Pending };
        if is_done || deadline.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Ok(()));
        }
        self.server.sessions().hang_up(&self.session);
        Poll::Pending
    }

    fn stop_reading(&mut self) {
        let timeout = self.server.limits().shutdown_timeout;
        self.deadline.get_or_insert_with(|| Box::pin(sleep(timeout)));
    }

    fn read(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        let mut buffer = ReadBuf::uninit(&mut self.chunk);
        ready!(Pin::new(&mut self.input).poll_read(cx, &mut buffer))?;
        if buffer.filled().is_empty() {
            self.lines.end_line();
            self.stop_reading();
        } else {
            self.lines.feed(buffer.filled());
        }
        Poll::Ready(Ok(()))
    }

    /// Handles the lines that have been read, while there is room for what they may cause.
    fn take_lines(&mut self) -> bool {
        let waiting = self.lines.ready.len();
        let start = self.writer.unwritten();
        let most_fresh = if BatchTurn::is_offered() { MOST_FRESH_IN_PLACE } else { MOST_FRESH };
        while self.backlog_size < BACKLOG
            && self.writer.unwritten() < start + BATCH
            && self.fresh.len() < most_fresh
            && let Some(line) = self.lines.ready.pop_front()
        {
            let limits = self.server.limits();
            let (size, parsed) = match line {
                Line::Whole(line) => (line.len(), Incoming::parse(line, limits.into())),
                Line::TooLong { head, tail } => {
                    (0, too_long(&Oversize::read(&head, &tail), limits))
                }
            };
            if self.must_wait(&parsed) {
                self.backlog_size += size + OVERHEAD;
                self.backlog.push_back((parsed, size + OVERHEAD));
            } else {
                self.start(parsed);
            }
        }
        self.lines.ready.len() < waiting
    }

    fn must_wait(&self, parsed: &Parsed) -> bool {
        match parsed {
            Ok(Incoming::One(message)) if !message.is_request() => false,
            Ok(Incoming::One(message)) if message.method() == Some(Method::Ping) => {
                self.writer.is_congested()
            }
            _ => {
                self.writer.is_congested()
                    || !self.backlog.is_empty()
                    || !self.server.has_free_slot()
            }
        }
    }

    /// Forgets a waiting request that is cancelled before it starts.
    fn withdraw(&mut self, cancellation: &Envelope) {
        let is_named = |waiting: &Parsed| matches!(waiting, Ok(Incoming::One(request)) if request.is_cancelled_by(cancellation));
        let position = self.backlog.iter().position(|(waiting, _)| is_named(waiting));
        if let Some((_, size)) = position.and_then(|position| self.backlog.remove(position)) {
            self.backlog_size -= size;
        }
    }

    fn start_backlog(&mut self, cx: &mut Context) -> bool {
        let waiting = self.backlog.len();
        while !self.backlog.is_empty()
            && !self.writer.is_congested()
            && self.fresh.len() < MOST_FRESH
        {
            if self.server.has_free_slot() {
                self.slot_timer = None;
            } else {
                let timer = self.slot_timer.get_or_insert_with(|| Box::pin(sleep(SLOT_TIMEOUT)));
                if timer.as_mut().poll(cx).is_pending() {
                    break;
                }
            }
            let Some((parsed, size)) = self.backlog.pop_front() else { break };
            self.backlog_size -= size;
            self.start(parsed);
        }
        if self.backlog.is_empty() {
            self.slot_timer = None;
        }
        self.backlog.len() < waiting
    }

    fn start(&mut self, parsed: Parsed) {
        let incoming = match parsed {
            Ok(incoming) => incoming,
            Err(refusal) => return self.writer.queue(refusal.text),
        };
        if let Incoming::One(message) = &incoming
            && message.method() == Some(Method::Cancelled)
        {
            self.withdraw(message);
        }
        if let Incoming::One(message) = &incoming
            && matches!(message.method(), Some(Method::Initialize | Method::Subscribe))
            && message.raw(Field::Version).is_none()
            && !self.is_subscribed
        {
            match transport::connection_stream(
                &self.server,
                &self.session,
                self.outbox.clone(),
                &self.link,
            ) {
                Ok(stream) => {
                    self.running.spawn(boxed(async move { stream.run().await }));
                }
                Err(refusal) => return self.writer.queue(refusal.response(message.id()).text),
            }
            self.is_subscribed = true;
        }
        match transport::start(&self.server, incoming, self.link.clone()) {
            Started::Done(reply) => self.reply(reply),
            Started::Running(work) => self.fresh.push(work),
        }
    }

    fn resume_fresh(&mut self) {
        let mut fresh = std::mem::take(&mut self.fresh);
        for work in fresh.drain(..) {
            match Started::resume(work) {
                Started::Done(reply) => self.reply(reply),
                Started::Running(work) => self.spawn(work),
            }
        }
        self.fresh = fresh;
    }

    fn reply(&mut self, reply: Option<RpcResponse>) {
        let Some(reply) = reply else { return };
        // What the call sent as it ran goes before its reply.
        for _ in 0..self.outgoing.len() {
            let Ok(message) = self.outgoing.try_recv() else { break };
            self.writer.queue(message.text);
        }
        self.writer.queue(reply.text);
    }

    fn spawn(&mut self, work: Running) {
        let outbox = self.outbox.clone();
        self.running.spawn(boxed(async move {
            if let Some(reply) = work.await {
                let _ = outbox.send(reply.into()).await;
            }
        }));
    }

    /// Takes in what running calls have sent.
    fn collect(&mut self, cx: &mut Context) -> bool {
        let mut moved = false;
        while !self.writer.is_congested()
            && let Poll::Ready(Some(message)) = self.outgoing.poll_recv(cx)
        {
            self.writer.queue(message.text);
            moved = true;
        }
        while let Poll::Ready(Some(_)) = self.running.poll_join_next(cx) {
            moved = true;
        }
        moved
    }
}
