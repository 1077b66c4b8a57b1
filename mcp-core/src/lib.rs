//! The runtime of [mcpfn](https://docs.rs/mcpfn): messages, catalog and dispatch, with no
//! sockets, pipes or HTTP. Depend on `mcpfn`, not on this crate: only what `mcpfn` re-exports is
//! stable.

mod catalog;
mod conversation;
mod dispatch;
mod error;
mod handler;
mod limits;
mod schema;
mod server;
mod state;
mod wire;

pub use catalog::entry::ItemInfo;
pub use catalog::item::{Item, Kind};
pub use conversation::elicit::Answer;
pub use conversation::error::AskError;
pub use conversation::sample::{Root, Sampled, Sampling};
pub use error::{BuildError, Error, Result};
pub use handler::callback::{Completion, Listed, Page};
pub use handler::caller::Caller;
pub use handler::content::{Audio, Blob, Content, Image, Message};
pub use handler::ctx::{Ctx, LogLevel};
pub use handler::inject::{Inject, State};
pub use handler::middleware::Call;
pub use handler::output::Output;
pub use handler::path::RelativePath;
pub use limits::Limits;
pub use schema::SchemaStyle;
pub use server::{Notifier, Server};
pub use state::client::ClientInfo;
pub use wire::revision::Revision;

/// What the transports need.
#[doc(hidden)]
pub mod transport {
    pub use crate::catalog::input::Mirrored;
    pub use crate::catalog::syntax::is_scope;
    pub use crate::dispatch::request::{Link, OUTBOX_CAPACITY};
    pub use crate::dispatch::start::{Running, Started};
    pub use crate::schema::number::integer_digits;
    pub use crate::state::session::{Session, SessionKind};
    pub use crate::state::stream::Stream;
    pub use crate::wire::envelope::{Field, Incoming, Message, Method};
    pub use crate::wire::json::{excerpt, members, text};
    pub use crate::wire::reply::{Reply, RpcError, Status};
}

/// What a store needs.
#[doc(hidden)]
pub mod backend {
    pub use crate::handler::BoxFuture;
    pub use crate::state::backend::{
        Backend, Heard, Inbox, Outcome, Published, Record, Table, Write,
    };
    pub use crate::state::memory::Memory;
}

/// What the builder and the macros' output need.
#[doc(hidden)]
pub mod support {
    pub use crate::catalog::syntax::{name_fault, refuse, template_fault};
    pub use crate::handler::arguments::read;
    pub use crate::handler::middleware::{max_result_size, rate_limit};
    pub use crate::handler::signature::{
        Argument, FromClient, NotShown, Param, Shown, Signature, not_in_uri, unnamed,
    };
    pub use crate::handler::{BoxFuture, blocking, returns};
    pub use crate::schema::bounds::{Bounds, VariantAliases, limit};
    pub use crate::schema::compile::natural_range;
    pub use crate::schema::{list, resolve, type_names};
    pub use crate::server::Plan;
}

/// Locks a mutex. No user code runs under our locks, so a poisoned one still holds sound data.
#[doc(hidden)]
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
