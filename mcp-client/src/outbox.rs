//! Sends the messages that get no reply: notifications, and answers to a server's questions.

use std::sync::OnceLock;

use crate::handlers::{Handlers, Traffic};

/// Hands a message to the transport.
pub(crate) type Sender = Box<dyn Fn(String) + Send + Sync>;

pub(crate) struct Outbox {
    /// It is set once there is a transport. Until then, messages are dropped.
    pub sender: OnceLock<Sender>,
    handlers: Handlers,
}

impl Outbox {
    pub(crate) fn new(handlers: Handlers) -> Outbox {
        Outbox { sender: OnceLock::new(), handlers }
    }

    pub(crate) fn send(&self, text: String) {
        if let Some(sender) = self.sender.get() {
            self.handlers.show(Traffic::Sent, &text);
            sender(text);
        }
    }
}
