//! The queue of messages on their way to a client.

use mcpfn_wire::response::{Charge, RpcResponse};
use tokio::sync::mpsc;

/// Takes the messages for one client.
pub type Outbox = mpsc::Sender<Outgoing>;

/// A message, which counts against the budget until it has been written.
#[allow(missing_docs)]
pub struct Outgoing {
    pub text: String,
    pub charge: Charge,
}

/// For a message that is small, or is counted in another way.
impl From<String> for Outgoing {
    fn from(text: String) -> Self {
        Outgoing { text, charge: None }
    }
}

impl From<RpcResponse> for Outgoing {
    fn from(response: RpcResponse) -> Self {
        Outgoing { text: response.text, charge: response.charge }
    }
}
