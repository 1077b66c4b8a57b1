//! Takes a request to the code that answers it. A transport enters at [`start::start`].

mod app_page;
mod batch;
mod callback;
mod complete;
pub(crate) mod events;
pub(crate) mod forward;
mod handshake;
mod intake;
mod invoke;
mod lists;
mod notifications;
mod own_method;
mod readable;
mod render;
pub(crate) mod render_foreign;
pub mod replay;
mod rounds;
mod route;
mod single;
mod skills;
mod sources;
pub(crate) mod start;
pub(crate) mod started;
pub(crate) mod subscribe;
pub(crate) mod tasks;
mod telemetry;
