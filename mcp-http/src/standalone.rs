//! Opens a port, and serves HTTP on it until a signal asks the process to stop.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Mutex;

use mcpfn_core::transport::Draining;
use mcpfn_core::{Error, Result, Server};
use mcpfn_wire::host::with_host;
use mcpfn_wire::shared::{BoxFuture, lock};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::listener;
use crate::options::Options;
use crate::service::{Service, standalone};

/// What the command line says of HTTP.
#[derive(Default)]
pub struct Listen {
    /// A port, or `HOST:PORT`.
    pub address: String,
    /// They are added to the options of the server.
    pub flags: Options,
}

impl Listen {
    /// Serves until `signal`. `signal_or` waits for a second one, or until a time. Returns the time
    /// by which the calls that are left should end.
    pub async fn serve(
        self,
        server: Server,
        signal: impl Future<Output = ()>,
        signal_or: fn(Instant) -> BoxFuture<()>,
    ) -> Result<Option<Instant>> {
        let listeners = bind(self.address.trim()).await?;
        let local = listeners[0].local_addr()?;
        let Service(endpoint) = standalone(server.clone(), local, self.flags)?;
        eprintln!("{} is listening on http://{local}/mcp", server.name());
        let due = Mutex::new(None);
        let signalled = Notify::new();
        let shutdown = async {
            signal.await;
            *lock(&due) = Some(Instant::now() + server.limits().shutdown_timeout);
            signalled.notify_one();
            server.begin_drain();
            endpoint.stopping.cancel();
            // With no other replica to ask, the clients of tasks need this port to stay open.
            server.own_tasks_fetched().await;
        };
        let time_is_up = async {
            signalled.notified().await;
            signal_or(Instant::now() + server.limits().shutdown_timeout).await;
        };
        tokio::select! {
            biased;
            () = time_is_up => {
                server.report_calls_left();
                *lock(&due) = Some(Instant::now());
            }
            () = listener::serve(&endpoint, listeners, shutdown) => {}
        }
        let due = *lock(&due);
        if let Some(deadline) = due {
            server.end_tasks_by(signal_or(deadline)).await;
        }
        Ok(due)
    }
}

/// A bare port, or `localhost`, gets both loopbacks: clients differ on which `localhost` is.
async fn bind(written: &str) -> Result<Vec<TcpListener>> {
    let address = with_host(written.strip_prefix("localhost:").unwrap_or(written));
    // A port that the system chose may be free on only one of the two.
    let attempts = if address.ends_with(":0") { 10 } else { 1 };
    for _ in 0..attempts {
        let first = listener::bind(&address).await.map_err(|error| {
            let is_malformed = error.kind() == ErrorKind::InvalidInput;
            let hint = if is_malformed { "; write a port, or HOST:PORT" } else { "" };
            Error::msg(format!("cannot listen on `{address}`: {error}{hint}"))
        })?;
        let local = first.local_addr()?;
        if address == written || local.ip() != Ipv4Addr::LOCALHOST {
            return Ok(vec![first]);
        }
        match listener::bind((Ipv6Addr::LOCALHOST, local.port())).await {
            Ok(second) => return Ok(vec![first, second]),
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            // The machine has no IPv6.
            Err(_) => return Ok(vec![first]),
        }
    }
    Err(Error::msg(format!(
        "another program has this port on [::1], and would get the requests and tokens that clients send to `localhost`; choose another port, or write `--http {address}`"
    )))
}
