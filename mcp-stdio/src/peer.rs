//! Who is at the other end of a pair of byte streams.

use mcpfn_core::Caller;
use mcpfn_core::transport::local_caller;

/// The client of [`serve_as`](crate::serve_as).
///
/// ```no_run
/// use mcpfn::stdio::{Peer, serve_as};
/// use mcpfn::{Caller, Server};
/// use tokio::io::DuplexStream;
///
/// async fn serve_reader(server: Server, user: &str, stream: DuplexStream) -> std::io::Result<()> {
///     let (input, output) = tokio::io::split(stream);
///     serve_as(server, Peer::new(Caller::new(user).with_scopes(["read"])), input, output).await
/// }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Peer {
    pub(crate) caller: Option<Caller>,
    pub(crate) is_developer: bool,
    pub(crate) headers: Vec<(String, String)>,
}

impl Peer {
    /// A client that is `caller`. `None` is nobody, as over HTTP with no authorization.
    pub fn new(caller: impl Into<Option<Caller>>) -> Peer {
        Peer { caller: caller.into(), is_developer: false, headers: Vec::new() }
    }

    /// Whoever could start the process: the subject `local`, with every scope.
    pub fn local() -> Peer {
        Peer::new(local_caller())
    }

    /// Says whether it may read every error whole, as the server's own developer may.
    pub fn show_errors(self, is_developer: bool) -> Peer {
        Peer { is_developer, ..self }
    }

    /// Adds a header, which a function finds in its `HttpRequest` parameter. With no header, there
    /// is no `HttpRequest`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Peer {
        self.headers.push((name.into(), value.into()));
        self
    }
}
