//! What is said to a client at each revision, whatever the transport.

mod conversations;
mod fields;
mod messages;
mod real_clients;
mod templates;
