//! Code that runs around every call, read and get.

use std::sync::Arc;

use mcpfn_wire::field::Field;
use mcpfn_wire::weight::Prices;
use serde_json::Value;

use super::ctx::Ctx;
use super::item_info::ItemInfo;
use super::output::Output;
use super::server::Server;
use crate::base::BoxFuture;
use crate::base::caller::Caller;
use crate::base::error::{Error, Result, argument_error};

/// A middleware function, boxed.
pub(crate) type Middleware = Arc<dyn Fn(Call) -> BoxFuture<Result<Output>> + Send + Sync>;

/// A request to call a tool, read a resource or get a prompt, as middleware sees it.
///
/// Middleware looks at it, and then either [runs](Call::run) it or returns something else. Add
/// middleware with `Builder::middleware`.
///
/// ```
/// use mcpfn::Call;
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// async fn protect_root(call: Call) -> Result<Output> {
///     if !call.item().is_read_only() && call.arguments()?["user"] == "root" {
///         bail!("Leave root alone.");
///     }
///     call.run().await
/// }
///
/// /// Lock an account.
/// #[tool]
/// fn lock(user: &str) -> String {
///     format!("Locked {user}.")
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let client = Client::connect(&server!(lock).middleware(protect_root).build()?).await;
/// assert_eq!(client.call("lock", json!({"user": "bob"})).await?.text(), "Locked bob.");
/// assert!(client.call("lock", json!({"user": "root"})).await?.is_error());
/// # Ok(()) }) }
/// ```
pub struct Call {
    ctx: Ctx,
    server: Server,
    item: Arc<ItemInfo>,
    /// The index of the server's next middleware.
    next: usize,
}

impl Call {
    /// Passes through the middleware of `server`, then of each server that `item` is mounted from.
    pub(crate) fn enter(
        ctx: Ctx,
        server: &Server,
        item: &Arc<ItemInfo>,
    ) -> BoxFuture<Result<Output>> {
        Call::enter_at(ctx, server, item, 0)
    }

    fn enter_at(
        ctx: Ctx,
        server: &Server,
        item: &Arc<ItemInfo>,
        index: usize,
    ) -> BoxFuture<Result<Output>> {
        if let Some(middleware) = server.settings().middleware.get(index) {
            middleware(Call { ctx, server: server.clone(), item: item.clone(), next: index + 1 })
        } else if let Some(mounted) = item.mounted_from() {
            Call::enter(ctx, &mounted.server, &mounted.info)
        } else {
            (item.item().handler)(ctx)
        }
    }

    /// Runs the next middleware, and in the end the function, and returns the result.
    ///
    /// ```
    /// # use mcpfn::prelude::*;
    /// # use mcpfn::Call;
    /// async fn timed(call: Call) -> Result<Output> {
    ///     let start = std::time::Instant::now();
    ///     let output = call.run().await?;
    ///     Ok(output.with_meta("com.example/seconds", start.elapsed().as_secs_f64()))
    /// }
    /// ```
    pub fn run(self) -> impl Future<Output = Result<Output>> + Send + use<> {
        Call::enter_at(self.ctx, &self.server, &self.item, self.next)
    }

    /// The server whose middleware it has reached.
    pub(crate) fn server(&self) -> &Server {
        &self.server
    }

    /// The tool, resource or prompt that the request is for.
    pub fn item(&self) -> &ItemInfo {
        &self.item
    }

    /// The URI that is being read, for a resource.
    pub fn uri(&self) -> Option<String> {
        self.item.uri().and(self.ctx.request().envelope.text(Field::Uri)).map(String::from)
    }

    /// Returns the arguments or URI variables, repaired as the function will get them, and with
    /// the defaults of those that were left out. It fails if they do not fit the schema.
    pub fn arguments(&self) -> Result<Value> {
        let input = self.item.input();
        let sent = self.ctx.request().arguments();
        let conformed = match self.item.foreign() {
            Some(_) => (sent.into(), Default::default()),
            None => self.ctx.request().conform_arguments(input, input.rules),
        };
        match conformed {
            (repaired, faults) if faults.count == 0 => {
                let weight = Prices::TREE.of(&repaired);
                let allowed = self.ctx.request().make_room_to_parse("The arguments", weight);
                allowed.map_err(|error| Error::invalid_arguments(error.message))?;
                let mut arguments = serde_json::from_str(&repaired)?;
                // A schema's own defaults are only words, unless the function was its source.
                if input.rules.derived {
                    input.compiled.fill_in_defaults(input.compiled.root(), &mut arguments);
                }
                Ok(arguments)
            }
            (_, faults) => Err(argument_error(&faults)),
        }
    }

    /// The authenticated caller, if there is one.
    pub fn caller(&self) -> Option<&Caller> {
        self.ctx.caller()
    }

    /// The call's context.
    pub fn ctx(&self) -> &Ctx {
        &self.ctx
    }
}
