//! The integration tests, in one binary so that they link once.

#[cfg(feature = "client")]
mod client;
mod command_line;
#[cfg(all(feature = "proxy", feature = "redis", feature = "webhooks"))]
mod events;
mod layout;
mod limits;
#[cfg(all(feature = "login", feature = "openapi", feature = "proxy"))]
mod login;
#[cfg(all(feature = "client", feature = "openapi"))]
mod openapi;
mod protocol;
#[cfg(feature = "proxy")]
mod proxy;
mod safety;
mod schema;
mod server;
mod state;
mod support;
mod transport;
mod validator;

#[path = "../fixture/baskets.rs"]
mod baskets;
#[path = "../fixture/notes.rs"]
mod notes;
#[path = "../fixture/unruly.rs"]
mod unruly;
