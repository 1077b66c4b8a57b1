//! A server, its items, and a request as they see it.
//!
//! These types refer to one another in a loop that the public API forces: a `Ctx` leads to its
//! `Server`, which holds each `Item`, whose function takes a `Ctx`. The loop stays in this folder.

pub mod admission;
mod app;
pub mod capabilities;
pub mod catalog;
mod changes;
pub mod ctx;
mod drain;
pub mod hiding;
pub mod item;
pub mod item_info;
pub mod lifecycle;
pub mod link;
pub mod middleware;
pub mod notifier;
pub mod output;
pub mod plan;
mod prepared;
pub mod request;
pub mod resolve;
mod router;
pub mod server;
pub mod settings;
#[allow(missing_docs)]
pub mod signature;
pub mod skill;
pub mod source;
pub mod state;
pub mod structured;
pub mod syntax;
mod template;
