//! What is said to a client at each revision, whatever the transport.

mod conversations;
mod messages;
mod templates;
