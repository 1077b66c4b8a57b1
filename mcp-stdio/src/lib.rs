//! The stdio transport of [mcpfn](https://docs.rs/mcpfn): one message to a line. Depend on
//! `mcpfn`, not on this crate.

mod connection;
mod peer;
mod pipes;
mod signals;
mod thread_reader;
mod when_woken;
mod writer;

use std::io;

use mcpfn_core::Server;
pub use peer::Peer;
pub use pipes::Pipes;
pub use signals::{shutdown_signal, signal_or};
use tokio::io::{AsyncRead, AsyncWrite};

/// Serves the process's standard input and output, until the input closes, the output breaks, a
/// signal arrives or the server shuts down.
///
/// The protocol keeps both streams for itself, for the rest of the process's life: whatever else is
/// printed goes to stderr, and whatever else reads stdin finds it empty.
///
/// ```no_run
/// use mcpfn::prelude::*;
///
/// #[tokio::main(flavor = "current_thread")]
/// async fn main() -> Result<()> {
///     let server = server!().start().await?;
///     mcpfn::stdio::serve(server.clone()).await?;
///     server.shutdown().await
/// }
/// ```
pub async fn serve(server: Server) -> io::Result<()> {
    Pipes::take()?.serve(server).await?;
    Ok(())
}

/// Serves one client on any pair of byte streams, with one JSON message to a line, as over stdio.
/// The client is trusted as a local one is: it has every scope.
///
/// ```
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let server = server!(add).start().await?;
/// let input = format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}));
/// let mut output = Vec::<u8>::new();
/// mcpfn::stdio::serve_on(server, input.as_bytes(), &mut output).await?;
///
/// let response: Value = String::from_utf8(output)?.parse()?;
/// assert_eq!(response["result"]["tools"][0]["name"], "add");
/// # Ok(()) }
/// ```
pub async fn serve_on(
    server: Server,
    input: impl AsyncRead + Unpin + Send,
    output: impl AsyncWrite + Unpin + Send,
) -> io::Result<()> {
    serve_as(server, Peer::local(), input, output).await
}

/// Like [`serve_on`], for a client that is whoever `peer` says. It is the way to add a transport:
/// authenticate the connection yourself, and pass its two halves here. [`Peer`] has an example.
pub async fn serve_as(
    server: Server,
    peer: Peer,
    mut input: impl AsyncRead + Unpin + Send,
    mut output: impl AsyncWrite + Unpin + Send,
) -> io::Result<()> {
    connection::serve(server, peer, &mut input, &mut output, None).await?;
    Ok(())
}
