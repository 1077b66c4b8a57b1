//! Runs a user's function: what it takes, what it returns, and how it asks questions.

#[allow(missing_docs)]
pub mod arguments;
pub mod blocking;
pub mod callback;
mod closure;
mod ctx;
pub mod elicit;
mod finished_call;
pub mod guards;
pub mod handle;
pub mod imported;
pub mod inject;
pub mod kept;
pub mod method;
mod nested;
mod optional;
#[allow(missing_docs)]
pub mod param;
#[allow(missing_docs)]
pub mod parsed;
mod question;
mod relayed;
#[allow(missing_docs)]
pub mod returns;
pub mod roots;
pub mod run;
pub mod sample;
pub mod session_state;
mod step;
