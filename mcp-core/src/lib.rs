//! The runtime of [mcpfn](https://docs.rs/mcpfn): catalog, sessions and dispatch, with no
//! sockets, pipes or HTTP. Depend on `mcpfn`, not on this crate: only what `mcpfn` re-exports is
//! stable.
//!
//! Each folder imports only from those that are declared before it.

mod base;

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
pub use handler::callback::{Completion, Page};
pub use handler::elicit::Answer;
pub use handler::event::{History, Since};
pub use handler::handle::Handle;
pub use handler::inject::Inject;
pub use handler::roots::Root;
pub use handler::sample::{Sampled, Sampling, ToolUse};
pub use handler::session_state::SessionState;
pub use mcpfn_schema::bytes::Base64;
pub use mcpfn_schema::path::RelativePath;
pub use mcpfn_schema::style::SchemaStyle;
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
pub use model::transform::Transform;
pub use session::ask_error::AskError;

/// What a transport needs, to take requests to a server and to stop it.
#[doc(hidden)]
pub mod transport {
    pub use crate::base::batch::BatchTurn;
    pub use crate::base::budget::{Budget, UNCOUNTED};
    pub use crate::base::caller::{CLOCK_SKEW, Prefixing, local_caller, sole_caller, token_expiry};
    pub use crate::base::driver::drive;
    pub use crate::base::error::build_error;
    pub use crate::base::give_way;
    pub use crate::base::tracker::{Tracked, Tracker};
    pub use crate::dispatch::replay;
    pub use crate::dispatch::start::start;
    pub use crate::dispatch::started::{Running, Started};
    pub use crate::dispatch::subscribe::{connection_stream, session_stream};
    pub use crate::dispatch::tasks::claims::resume_tasks;
    pub use crate::model::ctx::transport_data;
    pub use crate::model::drain::Draining;
    pub use crate::model::durability::open_store;
    pub use crate::model::link::{Headers, Link, OUTBOX_CAPACITY};
    pub use crate::model::server::Runtime;
    pub use crate::session::outbox::{Outbox, Outgoing};
    pub use crate::session::stream::Stream;
    pub use crate::session::{Session, SessionKind};
}

/// What the builder needs, to make a server.
#[doc(hidden)]
pub mod setup {
    pub use crate::base::rate_limit::RateLimit;
    pub use crate::builtin::audit::Audit;
    pub use crate::builtin::paging::page_results;
    #[cfg(feature = "search")]
    pub use crate::builtin::search::ToolSearch;
    pub use crate::handler::guards::{max_result_size, rate_limit, shared_rate_limit};
    pub use crate::handler::method::method;
    pub use crate::model::ctx::stand_in_ctx;
    pub use crate::model::events::{Courier, Parcel};
    pub use crate::model::observer::{Observed, Observer, Outcome};
    pub use crate::model::plan::Plan;
    pub use crate::model::state::{StateSlot, StateType};
    pub use crate::session::bus::Replicas;
}

/// What makes items of other things than functions, and what describes items.
#[doc(hidden)]
pub mod catalog {
    pub use crate::base::budget::ReplyMeter;
    pub use crate::base::error::foreign_error;
    pub use crate::base::share::Share;
    pub use crate::handler::imported::imported_tool;
    pub use crate::handler::relayed::Relayed;
    pub use crate::model::host::Host;
    pub use crate::model::item::{ItemSetup, foreign_item, new_item};
    pub use crate::model::item_info::{ItemDetails, definition};
    pub use crate::model::notifier::server_of;
    pub use crate::model::output::{foreign_output, output_from_json};
    pub use crate::model::signature::Signature;
    pub use crate::model::skill::SkillFile;
    pub use crate::model::source::{Health, Source, Unlisted, UpstreamItem, UpstreamState};
    pub use crate::model::transform::TransformDetails;
    pub use crate::session::subscribers::Following;
    pub use crate::store::seal::random_id;
}

/// What a login needs, and whatever acts for its users.
#[doc(hidden)]
pub mod login {
    pub use mcpfn_store::backend::Table;

    pub use crate::base::caller::is_one_of_many;
    pub use crate::base::rule::{Rule, RuleError};
    pub use crate::handler::provider_token::ProviderToken;
    pub use crate::model::login::{
        ACCOUNT_CLAIM, Linkable, LoginService, login_of, outermost, set_login,
    };
    pub use crate::model::vault::{Entry, Vault};
}

/// What the macros' output calls.
#[doc(hidden)]
pub mod generated {
    pub use crate::base::pace::Pace;
    pub use crate::base::tool_error;
    pub use crate::handler::arguments::read;
    pub use crate::handler::blocking::blocking;
    pub use crate::handler::ctx::begin_task;
    pub use crate::handler::event::{EventPayload, Recalled, Verdict};
    pub use crate::handler::param::{FromClient, Param, StateParam, not_in_uri, unnamed};
    pub use crate::handler::parsed::{FromText, ToText, parsed_variable};
    pub use crate::handler::returns;
    pub use crate::model::defaults::Defaults;
    pub use crate::model::item::new_item;
    pub use crate::model::signature::Signature;
}
