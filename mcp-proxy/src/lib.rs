//! The proxy of [mcpfn](https://docs.rs/mcpfn). Depend on `mcpfn` with its `proxy` feature, not on
//! this crate.

mod accounts;
mod caller_name;
mod check;
mod connection;
mod definition;
mod failure;
mod file;
mod forward;
mod gateway;
mod items;
mod linked_store;
mod linking;
mod links;
mod lists;
mod lock_file;
mod mend;
mod mend_schema;
mod names;
mod origin;
mod own_login;
mod pacing;
mod pool;
mod recent;
mod reload;
mod report;
mod route;
mod rules;
mod secrets;
mod served;
mod setup;
mod status;
mod subscriber;
mod subscriptions;
mod text_file;
mod upstream;
mod upstream_call;
mod view;

pub use check::{Check, check_file, check_file_with_lock};
pub use file::from_file;
pub use gateway::Gateway;
pub use reload::start;
pub use setup::Setup;
pub use upstream::Upstream;
