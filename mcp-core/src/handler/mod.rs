//! Runs a user's function: what it takes, what it returns, and how it asks questions.

#[allow(missing_docs)]
pub(crate) mod arguments;
pub(crate) mod blocking;
pub(crate) mod callback;
mod closure;
pub(crate) mod ctx;
pub(crate) mod elicit;
#[allow(missing_docs)]
pub(crate) mod event;
mod finished_call;
pub(crate) mod guards;
pub(crate) mod handle;
pub(crate) mod imported;
pub(crate) mod inject;
pub(crate) mod kept;
pub(crate) mod method;
mod nested;
mod optional;
#[allow(missing_docs)]
pub(crate) mod param;
#[allow(missing_docs)]
pub(crate) mod parsed;
pub(crate) mod provider_token;
mod question;
pub(crate) mod relayed;
#[allow(missing_docs)]
pub mod returns;
pub(crate) mod roots;
pub(crate) mod run;
pub(crate) mod sample;
pub(crate) mod session_state;
pub(crate) mod start;
mod step;
mod type_field;
mod waiting;
pub(crate) mod watch;
