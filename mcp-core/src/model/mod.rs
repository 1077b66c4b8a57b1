//! A server, its items, and a request as they see it.
//!
//! These types refer to one another in a loop that the public API forces: a `Ctx` leads to its
//! `Server`, which holds each `Item`, whose function takes a `Ctx`. The loop stays in this folder.

pub(crate) mod admission;
mod app;
pub(crate) mod capabilities;
pub(crate) mod catalog;
mod changes;
pub(crate) mod ctx;
pub(crate) mod defaults;
pub(crate) mod drain;
pub(crate) mod durability;
pub(crate) mod events;
mod fault;
pub(crate) mod hiding;
pub(crate) mod host;
pub(crate) mod item;
pub(crate) mod item_info;
pub(crate) mod lifecycle;
pub(crate) mod link;
pub(crate) mod login;
pub(crate) mod middleware;
pub(crate) mod needed_state;
pub(crate) mod notifier;
pub(crate) mod observer;
pub(crate) mod output;
pub(crate) mod plan;
mod prepared;
#[allow(missing_docs)]
pub(crate) mod progress;
pub(crate) mod request;
mod reshape;
pub(crate) mod resolve;
mod router;
pub(crate) mod server;
pub(crate) mod settings;
#[allow(missing_docs)]
pub(crate) mod signature;
pub(crate) mod skill;
pub(crate) mod source;
pub(crate) mod state;
pub(crate) mod structured;
pub(crate) mod transform;
pub(crate) mod vault;
