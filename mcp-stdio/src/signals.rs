//! Hears the signals that ask the process to stop.

use std::io;
use std::task::{Context, Poll};

#[cfg(unix)]
use tokio::signal::unix::{Signal as Listener, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC as Listener, ctrl_c};

pub(crate) struct Signals(Vec<Listener>);

impl Signals {
    #[cfg(unix)]
    pub(crate) fn listen() -> io::Result<Signals> {
        Ok(Signals(vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    #[cfg(windows)]
    pub(crate) fn listen() -> io::Result<Signals> {
        Ok(Signals(vec![ctrl_c()?]))
    }

    /// Is ready once for each signal.
    pub(crate) fn poll_next(&mut self, cx: &mut Context) -> Poll<()> {
        for listener in &mut self.0 {
            if listener.poll_recv(cx).is_ready() {
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }
}

/// Resolves when the process is asked to stop. It listens from the moment it is called.
pub fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let mut signals = Signals::listen()?;
    Ok(std::future::poll_fn(move |cx| signals.poll_next(cx)))
}

/// Waits until `deadline`. A host that signals a server which is stopping already will soon kill it,
/// and a person who presses Ctrl-C again means it, so the wait then ends at once.
pub async fn signal_or(deadline: tokio::time::Instant) {
    match shutdown_signal() {
        Ok(signal) => tokio::time::timeout_at(deadline, signal).await.unwrap_or_default(),
        Err(_) => tokio::time::sleep_until(deadline).await,
    }
}
