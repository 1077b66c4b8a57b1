//! An issue tracker in SQLite. Each user has an API key, and sees only their own issues.
//!
//! `TRACKER_DB` names the database (default: `tracker.db`). On the command line you are an
//! administrator, so make a key there, and then serve:
//!
//! ```console
//! $ cargo run --example tracker -- call create_key user=ada
//! $ cargo run --example tracker -- call open title="It is slow" --as ada --scope issues
//! $ cargo run --example tracker -- --http 8000
//! ```

mod attachments;
mod db;
mod error;
mod issues;
mod keys;
#[cfg(test)]
mod tests;

use mcpfn::Builder;
use mcpfn::http::{Auth, Options};
use mcpfn::prelude::*;

use db::Db;

fn builder() -> Builder {
    server!()
        .name("tracker")
        .instructions("Your issues, and the files that are attached to them.")
        .http(Options::new().auth(Auth::verifier_with_state(keys::owner)))
        .hide_forbidden()
}

fn main() -> ExitCode {
    let path = std::env::var("TRACKER_DB").unwrap_or("tracker.db".into());
    builder().state_with(async move || Ok(Db::open(&path)?)).run()
}
