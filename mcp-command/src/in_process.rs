//! Connects the client to a server in this process, through the same encoding as over stdio.

use std::time::Duration;

use mcpfn_client::{Client, ClientBuilder, Error, Result};
use mcpfn_core::Server;
use mcpfn_stdio::Peer;
use mcpfn_wire::json;
use tokio::io::duplex;
use tokio::task::JoinSet;

const PIPE_SIZE: usize = 64 << 10;

/// Dropping it ends the server's side of the connection, with any calls that are running.
pub type Serving = JoinSet<std::io::Result<()>>;

pub async fn connect(
    builder: ClientBuilder,
    server: &Server,
    peer: Peer,
) -> Result<(Client, Serving)> {
    let (to_server, input) = duplex(PIPE_SIZE);
    let (output, from_server) = duplex(PIPE_SIZE);
    let mut serving = Serving::new();
    serving.spawn(mcpfn_stdio::serve_as(server.clone(), peer, input, output));
    // The server is the developer's own, so it is only the server's limits that should show.
    let builder = builder.limits(|limits| {
        limits.max_cache_size = 0;
        limits.max_poll_interval = Duration::ZERO;
        limits.max_message_size = usize::MAX;
        limits.max_parsed_size = usize::MAX;
        limits.max_pages = usize::MAX;
        limits.max_rounds = usize::MAX;
        limits.request_timeout = limits.total_timeout;
    });
    Ok((builder.connect_on(from_server, to_server).await?, serving))
}

/// The error's own text is cut short, for a log. A developer wants all that the server said.
pub(crate) fn whole_message(error: &Error) -> String {
    let sent = error.json().and_then(|sent| json::text(json::find_member(sent, "message")?));
    sent.map_or_else(|| error.to_string(), String::from)
}
