//! For a server's own tests: a client in memory, a stand-in context, lints and manifests.

mod client;
mod reply;
mod wire;

use std::path::Path;

pub use client::{Client, ClientBuilder};
use mcpfn_core::{Ctx, Revision, Server};
pub use reply::{Failure, Question, Reply};
use serde_json::{Value, json};

use crate::builder::Builder;
pub use crate::contract::lint::{Lint, lint};
pub use crate::contract::manifest::manifest;

/// Runs a future to its end, for a test that has no runtime.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime can be started").block_on(future)
}

/// Runs `test` once for each revision, with a new client of `server`. The revision is printed, so
/// a failure shows which one it was. The server's start hooks run before the first, and its stop
/// hooks after the last.
///
/// Call it from a plain `#[test]`. In an async test, use [`each_revision_async`].
pub fn each_revision(server: &Server, test: impl AsyncFn(Client)) {
    block_on(each_revision_async(server, test));
}

/// Like [`each_revision`], on the runtime that awaits it.
pub async fn each_revision_async(server: &Server, test: impl AsyncFn(Client)) {
    for &revision in Revision::ALL {
        println!("revision {revision}");
        test(Client::connect_at(server, revision).await).await;
    }
    server.run_stop_hooks().await.expect("the server's `on_stop` hooks succeed");
}

/// A context for calling an annotated function directly. Each question gets the answer given for
/// its key, and fails if there is none.
pub fn ctx<'a>(answers: impl IntoIterator<Item = (&'a str, Value)>) -> Ctx {
    let server =
        Builder::new("test", "0").dynamic().plan.build().expect("an empty dynamic server builds");
    let answers = answers.into_iter().map(|(key, answer)| (key.to_owned(), answer)).collect();
    Ctx::standing_alone(&server, answers).expect("the stand-in request is valid")
}

/// The answer of a user who fills in a form with `content`, or agrees, with `json!({})`.
pub fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// The answer of a user who says no.
pub fn decline() -> Value {
    json!({"action": "decline"})
}

/// The answer of a model that replies with `text`.
pub fn sampled(text: &str) -> Value {
    json!({"role": "assistant", "content": {"type": "text", "text": text}, "model": "test"})
}

/// Panics, naming each, if `server` has changes that break the clients of the manifest at `path`.
#[track_caller]
pub fn assert_compatible(server: &Server, path: impl AsRef<Path>) {
    match crate::contract::manifest::check(server, path.as_ref()) {
        Ok(changes) => assert!(changes.breaking.is_empty(), "{changes}"),
        Err(why) => panic!("{why}"),
    }
}
