//! Opens a port, and serves HTTP on it until a signal asks the process to stop.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Mutex;

use mcpfn_core::{Error, Result, Server, lock};
use mcpfn_http::{Options, Service};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::address::with_host;
use crate::deadline::signal_or;

/// Serves HTTP at `address` until a signal asks the process to stop, then shuts down gracefully. A
/// bare port means loopback, and any other address needs an [`Auth`](crate::http::Auth). The URL is printed on stderr.
///
/// ```no_run
/// use mcpfn::prelude::*;
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> Result<()> {
///     let server = server!().start().await?;
///     mcpfn::http::serve(server.clone(), "8000").await?;
///     server.shutdown().await
/// }
/// ```
pub async fn serve_http(server: Server, address: &str) -> Result<()> {
    Listen { address: address.to_owned(), ..Listen::default() }.serve(server).await?;
    Ok(())
}

/// What the command line says of HTTP.
#[derive(Default)]
pub struct Listen {
    pub address: String,
    pub flags: Options,
}

impl Listen {
    /// Returns the time by which the calls that are left should end.
    pub async fn serve(self, server: Server) -> Result<Option<Instant>> {
        let listeners = bind(self.address.trim()).await?;
        let local = listeners[0].local_addr()?;
        let signal = mcpfn_stdio::shutdown_signal()?;
        let service = Service::standalone(server.clone(), local, self.flags)?;
        eprintln!("{} is listening on http://{local}/mcp", server.name());
        let due = Mutex::new(None);
        let signalled = Notify::new();
        let shutdown = async {
            signal.await;
            *lock(&due) = Some(Instant::now() + server.limits().shutdown_timeout);
            signalled.notify_one();
            server.begin_drain();
            service.stop();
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
            () = service.clone().serve_all(listeners, shutdown) => {}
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
        let first = mcpfn_http::bind(&address).await.map_err(|error| {
            let is_malformed = error.kind() == ErrorKind::InvalidInput;
            let hint = if is_malformed { "; write a port, or HOST:PORT" } else { "" };
            Error::msg(format!("cannot listen on `{address}`: {error}{hint}"))
        })?;
        let local = first.local_addr()?;
        if address == written || local.ip() != Ipv4Addr::LOCALHOST {
            return Ok(vec![first]);
        }
        match mcpfn_http::bind((Ipv6Addr::LOCALHOST, local.port())).await {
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
