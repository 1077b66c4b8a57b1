//! Whether a connection is up.

use mcpfn_client::Client;

#[derive(Clone)]
pub(crate) enum Status {
    Connecting,
    Up(Client),
    /// It has failed, for this reason, and will be tried again.
    Down(String),
    Closed,
}

impl Status {
    pub(crate) fn client(&self) -> Option<&Client> {
        let Status::Up(client) = self else { return None };
        Some(client).filter(|client| !client.is_closed())
    }
}
