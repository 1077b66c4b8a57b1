//! Gets a token when a server asks for one.

mod browser;
mod challenge;
mod delegation;
mod discovery;
mod exchange;
mod fetch;
mod files;
pub(crate) mod in_halves;
mod log_out;
mod login;
mod own_token;
mod registration;
mod saved;
mod settings;
mod stored;

pub(crate) use challenge::Challenge;
pub use delegation::IdentityProvider;
pub(crate) use fetch::Fetcher;
pub use files::SavedLogins;
pub(crate) use login::Login;
pub use settings::{OAuth, TokenStore};
