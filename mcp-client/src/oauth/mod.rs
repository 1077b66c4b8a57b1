//! Gets a token when a server asks for one.

mod browser;
mod challenge;
mod discovery;
mod exchange;
mod fetch;
mod files;
mod log_out;
mod login;
mod registration;
mod saved;
mod settings;
mod stored;

pub(crate) use challenge::Challenge;
pub(crate) use fetch::Fetcher;
pub use files::SavedLogins;
pub(crate) use login::Login;
pub use settings::{OAuth, TokenStore};
