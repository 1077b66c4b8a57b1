//! For a server's own tests: a client in memory, a stand-in context, lints and manifests.

use std::path::Path;

#[doc(inline)]
pub use mcpfn_client::Reply;
#[doc(inline)]
pub use mcpfn_client::{Event, Watch, Watched};
use mcpfn_command::described::Described;
#[doc(inline)]
pub use mcpfn_command::test_client::{Client, ClientBuilder, Failure, Question};
#[doc(inline)]
pub use mcpfn_command::{lint::Lint, lint::lint, manifest::manifest};
use mcpfn_core::setup::stand_in_ctx;
use mcpfn_core::transport::Runtime;
use mcpfn_core::{Ctx, Revision, Server};
use serde_json::{Value, json};

use crate::builder::Builder;

/// Runs a future to its end, for a test that has no runtime.
///
/// ```
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// use mcpfn::testing::{Client, block_on};
///
/// # fn main() -> Result<()> {
/// let server = server!(add).build()?;
/// let tools = block_on(async { Client::connect(&server).await.tools().await })?;
/// assert_eq!(tools[0]["name"], "add");
/// # Ok(()) }
/// ```
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime can be started").block_on(future)
}

/// What [`each_revision`] tests: a `&Server` that every revision shares, or a function that makes
/// a fresh [`Builder`] for each.
pub trait Servers: sealed::Servers {}

impl<T: sealed::Servers> Servers for T {}

mod sealed {
    use mcpfn_core::Server;

    use crate::builder::Builder;

    #[diagnostic::on_unimplemented(
        message = "`each_revision` takes a `&Server`, or a function that returns a `Builder`"
    )]
    pub trait Servers {
        const IS_SHARED: bool;

        fn next(&self) -> Server;
    }

    impl Servers for &Server {
        const IS_SHARED: bool = true;

        fn next(&self) -> Server {
            Server::clone(self)
        }
    }

    impl<F: Fn() -> Builder> Servers for F {
        const IS_SHARED: bool = false;

        fn next(&self) -> Server {
            self().build().expect("the server builds")
        }
    }
}

/// Runs `test` once for each revision (version) of the protocol, with a new client. The revision is
/// printed, so a failure shows which one it was.
///
/// Given a function that returns a [`Builder`], it builds, starts and stops a fresh server for each
/// revision. Given a `&Server`, it starts that one before the first, and stops it after the last.
///
/// Call it from a plain `#[test]`. In an async test, use [`each_revision_async`].
///
/// ```
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// use mcpfn::testing::each_revision;
///
/// # fn main() -> Result<()> {
/// each_revision(|| server!(add), async |client| {
///     let reply = client.call("add", json!({"a": 2, "b": 3})).await.unwrap();
///     assert_eq!(reply.text(), "5");
/// });
/// # Ok(()) }
/// ```
pub fn each_revision(servers: impl Servers, test: impl AsyncFn(Client)) {
    block_on(each_revision_async(servers, test));
}

/// Like [`each_revision`], on the runtime that awaits it.
///
/// ```
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// use mcpfn::testing::each_revision_async;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let server = server!(add).build()?;
/// each_revision_async(&server, async |client| {
///     assert_eq!(client.tools().await.unwrap().len(), 1);
/// })
/// .await;
/// # Ok(()) }
/// ```
pub async fn each_revision_async<S: Servers>(servers: S, test: impl AsyncFn(Client)) {
    for &revision in Revision::ALL {
        println!("revision {revision}");
        let server = servers.next();
        test(Client::connect_at(&server, revision).await).await;
        if !S::IS_SHARED || Revision::ALL.last() == Some(&revision) {
            server.run_stop_hooks().await.expect("the server's `on_stop` hooks succeed");
        }
    }
}

/// Makes a [`Ctx`] for calling an annotated function directly. Each question gets the answer given
/// for its key, and fails if there is none.
///
/// ```
/// use mcpfn::prelude::*;
/// use mcpfn::testing::{self, accept, block_on};
///
/// /// Wipe a disk, once the user agrees.
/// #[tool]
/// async fn wipe(ctx: Ctx, disk: u8) -> Result<bool> {
///     Ok(ctx.confirm("sure", format!("Wipe disk {disk}?")).await?)
/// }
///
/// # fn main() -> Result<()> {
/// let ctx = testing::ctx([("sure", accept(json!({})))]);
/// assert!(block_on(wipe(ctx, 1))?);
/// # Ok(()) }
/// ```
pub fn ctx<'a>(answers: impl IntoIterator<Item = (&'a str, Value)>) -> Ctx {
    let server =
        Builder::new("test", "0").dynamic().plan.build().expect("an empty dynamic server builds");
    let answers = answers.into_iter().map(|(key, answer)| (key.to_owned(), answer)).collect();
    stand_in_ctx(&server, answers).expect("the stand-in request is valid")
}

/// Makes the answer of a user who fills in a form with `content`. For a user who only agrees, pass
/// `json!({})`.
///
/// ```
/// # use mcpfn::prelude::*;
/// use mcpfn::testing::{self, accept, block_on};
///
/// #[data]
/// struct Contact {
///     name: String,
/// }
///
/// # fn main() -> Result<()> {
/// let ctx = testing::ctx([("who", accept(json!({"name": "Ada"})))]);
/// let answer = block_on(ctx.ask::<Contact>("who", "Who are you?"))?;
/// assert_eq!(answer.accepted().unwrap().name, "Ada");
/// # Ok(()) }
/// ```
pub fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

/// Makes the answer of a user who says no.
///
/// ```
/// use mcpfn::testing::{self, block_on, decline};
///
/// let ctx = testing::ctx([("sure", decline())]);
/// assert!(!block_on(ctx.confirm("sure", "Wipe the disk?"))?);
/// # Ok::<(), mcpfn::Error>(())
/// ```
pub fn decline() -> Value {
    json!({"action": "decline"})
}

/// Makes the answer of a model that replies to `Ctx::sample` with `text`.
///
/// ```
/// use mcpfn::testing::{self, block_on, sampled};
///
/// let ctx = testing::ctx([("capital", sampled("Paris"))]);
/// let reply = block_on(ctx.sample("capital", "What is the capital of France?"))?;
/// assert_eq!(reply.text(), "Paris");
/// # Ok::<(), mcpfn::Error>(())
/// ```
pub fn sampled(text: &str) -> Value {
    json!({"role": "assistant", "content": {"type": "text", "text": text}, "model": "test"})
}

/// Checks that `server` still suits the clients of the manifest at `path`, which was saved from
/// [`manifest()`] or from the `manifest` command.
///
/// ```no_run
/// # use mcpfn::prelude::*;
/// # #[tool]
/// # fn add(a: i64, b: i64) -> i64 { a + b }
/// # fn main() -> Result<()> {
/// mcpfn::testing::assert_compatible(&server!(add).build()?, "manifest.json");
/// # Ok(()) }
/// ```
///
/// # Panics
///
/// If there are breaking changes, each of which it names, or if the manifest cannot be read.
#[track_caller]
pub fn assert_compatible(server: &Server, path: impl AsRef<Path>) {
    match mcpfn_command::manifest::check(&Described::of_server(server), path.as_ref()) {
        Ok(changes) => assert!(changes.breaking.is_empty(), "{changes}"),
        Err(why) => panic!("{why}"),
    }
}
