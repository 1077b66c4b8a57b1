//! Accepts connections up to a limit, and shuts down in good order.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use mcpfn_core::transport::{Draining, Runtime, resume_tasks};
use mcpfn_wire::error::RpcError;
use mcpfn_wire::shared::boxed;
use mcpfn_wire::throttle::Throttle;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream, ToSocketAddrs, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::connection;
use crate::endpoint::Endpoint;

/// How many connections over the limit are told why, at a time. The rest are just closed.
const MAX_REFUSALS: usize = 64;

/// How many connections may wait to be accepted. The system lowers it to its own limit. At tokio's
/// default, a burst of clients overflows it, and the rest wait a second to try again.
pub(crate) const LISTEN_QUEUE: i32 = u16::MAX as i32;

/// Like `TcpListener::bind`, with room for a burst of connections.
pub(crate) async fn bind(address: impl ToSocketAddrs) -> io::Result<TcpListener> {
    let listen = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows it would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(LISTEN_QUEUE as u32)
    };
    let attempts = lookup_host(address).await?.map(listen);
    let mut outcome = Err(io::ErrorKind::AddrNotAvailable.into());
    for attempt in attempts {
        outcome = attempt;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

pub(crate) async fn serve(
    endpoint: &Endpoint,
    mut listeners: Vec<TcpListener>,
    shutdown: impl Future<Output = ()>,
) {
    let endpoint = Arc::new(endpoint.for_listener());
    resume_tasks(&endpoint.server);
    let mut shutdown = pin!(endpoint.server.stopping().run_until_cancelled(shutdown));
    let mut connections = JoinSet::new();
    let mut refusals = JoinSet::new();
    let closing = CancellationToken::new();
    loop {
        let accepted = tokio::select! {
            accepted = accept(&listeners) => accepted,
            _ = &mut shutdown => break,
        };
        // So that a busy one does not starve the other.
        listeners.reverse();
        forget_finished(&mut connections);
        forget_finished(&mut refusals);
        match accepted {
            Ok((socket, _)) if connections.len() < endpoint.options.max_connections => {
                connections.spawn(boxed(connection::serve(
                    endpoint.clone(),
                    socket,
                    closing.clone(),
                )));
            }
            Ok((socket, _)) if refusals.len() < MAX_REFUSALS => {
                refusals.spawn(boxed(refuse(socket)));
            }
            Ok(_) => {}
            Err(error) => {
                // Usually the process is out of file descriptors, until a connection closes.
                static FAILURES: Throttle = Throttle::new();
                if let Some(count) = FAILURES.pass() {
                    tracing::warn!(target: "mcpfn", %error, count, "could not accept a connection");
                }
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listeners);
    endpoint.stopping.cancel();
    closing.cancel();
    let finished = async {
        while connections.join_next().await.is_some() {}
        endpoint.calls.emptied().await;
        endpoint.server.shared_tasks_ended().await;
    };
    let _ = timeout(endpoint.server.limits().shutdown_timeout, finished).await;
}

async fn accept(listeners: &[TcpListener]) -> io::Result<(TcpStream, SocketAddr)> {
    poll_fn(|cx| {
        let mut polls = listeners.iter().map(|listener| listener.poll_accept(cx));
        polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
    })
    .await
}

fn forget_finished(tasks: &mut JoinSet<()>) {
    while tasks.try_join_next().is_some() {}
}

async fn refuse(mut socket: TcpStream) {
    let why = "Too many connections are open (`http::Options::max_connections`).";
    let body = RpcError::unavailable(why).response(None).text;
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: application/json";
    let response = format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let send = async {
        socket.write_all(response.as_bytes()).await?;
        socket.shutdown().await?;
        // Closing with the request unread would reset the connection, and lose the response.
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    let _ = timeout(Duration::from_secs(1), send).await;
}
