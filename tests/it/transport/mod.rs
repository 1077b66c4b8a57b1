//! stdio and HTTP, and who may call over HTTP.

mod auth;
mod embedded;
mod http;
#[cfg(all(unix, feature = "oauth"))]
mod oauth;
#[cfg(unix)]
mod stdio;
