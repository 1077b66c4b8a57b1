//! The runtime of [mcpfn](https://docs.rs/mcpfn): catalog, sessions and dispatch, with no
//! sockets, pipes or HTTP. Depend on `mcpfn`, not on this crate: only what `mcpfn` re-exports is
//! stable.
//!
//! Each folder imports only from those that are declared before it.

mod base;

mod schema;
mod store;

mod session;

mod model;

mod handler;

mod dispatch;

mod builtin;

pub use base::caller::Caller;
pub use base::context::Context;
pub use base::error::{BuildError, Error, Result};
pub use base::limits::Limits;
#[doc(hidden)]
pub use base::{lock, throttle::Throttle};
pub use handler::callback::{Completion, Page};
pub use handler::elicit::Answer;
pub use handler::handle::Handle;
pub use handler::inject::Inject;
pub use handler::roots::Root;
pub use handler::sample::{Sampled, Sampling, ToolUse};
pub use handler::session_state::SessionState;
pub use mcpfn_wire::annotations::Annotations;
pub use mcpfn_wire::client_info::ClientInfo;
pub use mcpfn_wire::content::{Audio, Blob, Content, Image};
pub use mcpfn_wire::icon::Icon;
pub use mcpfn_wire::kind::Kind;
pub use mcpfn_wire::listed::Listed;
pub use mcpfn_wire::log_level::LogLevel;
pub use mcpfn_wire::message::Message;
pub use mcpfn_wire::revision::Revision;
pub use model::ctx::Ctx;
pub use model::item::Item;
pub use model::item_info::ItemInfo;
pub use model::middleware::Call;
pub use model::notifier::Notifier;
pub use model::output::Output;
pub use model::server::Server;
pub use model::state::State;
pub use model::structured::Structured;
pub use schema::SchemaStyle;
pub use schema::bytes::Base64;
pub use schema::path::RelativePath;
pub use session::ask_error::AskError;

/// What the transports need.
#[doc(hidden)]
pub mod transport {
    pub use crate::base::budget::{Budget, UNCOUNTED};
    pub use crate::base::caller::{CLOCK_SKEW, token_expiry};
    pub use crate::base::give_way;
    pub use crate::base::threads::run_blocking;
    pub use crate::base::tracker::Tracker;
    pub use crate::dispatch::replay;
    pub use crate::dispatch::start::start;
    pub use crate::dispatch::started::{Running, Started};
    pub use crate::dispatch::subscribe::{connection_stream, session_stream};
    pub use crate::dispatch::task_claims::resume_tasks;
    pub use crate::model::link::{Link, OUTBOX_CAPACITY};
    pub use crate::model::syntax::is_scope;
    pub use crate::schema::headers::Mirrored;
    pub use crate::schema::number::integer_digits;
    pub use crate::session::outbox::{Outbox, Outgoing};
    pub use crate::session::stream::Stream;
    pub use crate::session::{Session, SessionKind};
}

/// What a store needs.
#[doc(hidden)]
pub mod backend {
    pub use crate::base::BoxFuture;
    pub use crate::store::backend::{
        Backend, Condition, Delivery, Entry, Inbox, KeyPage, Outcome, Record, Table, Write,
    };
    pub use crate::store::memory::Memory;
}

/// What the builder and the macros' output need.
#[doc(hidden)]
pub mod support {
    pub use crate::base::BoxFuture;
    pub use crate::base::pace::Pace;
    pub use crate::base::rate_limit::RateLimit;
    pub use crate::base::tool_error;
    pub use crate::builtin::paging::page_results;
    #[cfg(feature = "search")]
    pub use crate::builtin::search::ToolSearch;
    pub use crate::handler::arguments::read;
    pub use crate::handler::blocking::blocking;
    pub use crate::handler::guards::{max_result_size, rate_limit, shared_rate_limit};
    pub use crate::handler::imported::imported_tool;
    pub use crate::handler::param::{FromClient, Param, not_in_uri, unnamed};
    pub use mcpfn_wire::icon::to_json as icons_to_json;

    pub use crate::handler::method::method;
    pub use crate::handler::parsed::{FromText, ToText};
    pub use crate::handler::returns;
    pub use crate::model::item_info::definition;
    pub use crate::model::plan::Plan;
    pub use crate::model::signature::Signature;
    pub use crate::model::skill::SkillFile;
    pub use crate::model::source::{Foreign, Source, loosened, portable_schema};
    pub use crate::model::state::StateSlot;
    pub use crate::model::syntax::{name_fault, refuse, template_fault, to_ascii};
    pub use crate::schema::bounds::{Bounds, VariantAliases, limit};
    pub use crate::schema::compile::natural_range;
    pub use crate::schema::facts::{CheckedFields, Facts, Known, Probe, Unknown};
    pub use crate::schema::hosts::can_publish_pattern;
    pub use crate::schema::input::largest_published_size;
    pub use crate::schema::parameters::Argument;
    pub use crate::schema::patch::{CLEARABLE, deserialize_present, mark_clearable};
    pub use crate::schema::portable::say;
    pub use crate::schema::shown::{NotShown, Shown};
    pub use crate::schema::{list, resolve, type_names};
    pub use crate::session::bus::Replicas;
    pub use crate::store::seal::random_id;
}
