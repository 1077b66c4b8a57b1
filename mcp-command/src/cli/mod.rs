//! The flags and the commands.

pub mod about;
pub mod action;
pub mod args;
mod ask;
mod bundle;
mod config;
pub mod describe;
mod hosts;
#[cfg(feature = "inspect")]
pub mod inspect;
pub mod invoke;
mod list;
mod progress;
mod public_url;
#[cfg(feature = "inspect")]
pub mod remote;
mod server_json;
pub mod ship;
pub mod terminal;
mod values;
