//! The stdio transport of [mcpfn](https://docs.rs/mcpfn): one message to a line. Depend on
//! `mcpfn`, not on this crate.

mod connection;
mod pipes;
mod writer;

use std::io;

use mcpfn_core::Server;
use tokio::io::{AsyncRead, AsyncWrite};

/// Serves the process's standard input and output, until the input closes, the output breaks or
/// a signal arrives.
///
/// The protocol keeps both streams for itself, for the rest of the process's life: whatever else
/// is printed goes to stderr, and whatever else reads stdin finds it empty.
pub async fn serve(server: Server) -> io::Result<()> {
    Pipes::take()?.serve(server).await
}

/// Serves one client on any pair of byte streams, framed as stdio is. The client is trusted as a
/// local one is: it has every scope.
pub async fn serve_on(
    server: Server,
    input: impl AsyncRead + Unpin + Send,
    output: impl AsyncWrite + Unpin + Send,
) -> io::Result<()> {
    connection::serve(server, &mut { input }, &mut { output }).await
}

#[doc(hidden)]
pub use pipes::{Pipes, shutdown_signal};
