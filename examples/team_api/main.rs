//! An issue tracker's REST API, served to a team. Each user acts with their own key to the tracker.
//!
//! `TRACKER_URL` is the API, and `TRACKER_ISSUER` the OAuth issuer that users sign in to.
//! `TRACKER_KEYS` names a file (default: `keys.json`) with the server's own key and the users':
//! `{"service": "KEY", "users": {"SUBJECT": "KEY"}}`. Over stdio the subject is `local`.
//!
//! ```sh
//! TRACKER_URL=http://tracker.internal/api TRACKER_ISSUER=https://login.example.com \
//!     cargo run --example team_api --features oauth -- \
//!     --http 0.0.0.0:8000 --public-url https://tracker.example.com/mcp
//! ```
//!
//! For an `https` API, turn on reqwest's `rustls` feature. `list` and `manifest` need neither the
//! API nor the keys.

mod api;
mod server;
mod tools;
mod usage;

use std::env;

use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;

fn main() -> ExitCode {
    let url = env::var("TRACKER_URL").unwrap_or_default();
    let keys = env::var("TRACKER_KEYS").unwrap_or("keys.json".into());
    let mut http = Options::new();
    if let Ok(issuer) = env::var("TRACKER_ISSUER") {
        http = http.auth(Auth::oauth(issuer));
    }
    server::builder(url, keys.into()).http(http).run()
}
