//! Parameters that the server supplies.

use crate::base::caller::Caller;
use crate::base::error::{Error, Result};
use crate::model::ctx::Ctx;
use crate::model::signature::Signature;
use crate::model::state::{State, StateType};

/// A parameter that the server supplies, and not the client, like an extractor in a web framework.
/// It appears in no schema.
///
/// The value is made after the arguments are checked and before the function runs. An error stops
/// the call. An `Option` parameter is `None` instead, if the error was written for the model.
///
/// ```
/// use mcpfn::Inject;
/// use mcpfn::prelude::*;
/// use mcpfn::testing::Client;
///
/// struct Tenant(String);
///
/// impl Inject for Tenant {
///     async fn inject(ctx: &Ctx) -> Result<Self> {
///         match ctx.caller().and_then(|caller| caller.claims()["tenant"].as_str()) {
///             Some(name) => Ok(Tenant(name.to_owned())),
///             None => bail!("You belong to no tenant."),
///         }
///     }
/// }
///
/// /// Name your tenant.
/// #[tool]
/// fn my_tenant(tenant: Tenant) -> String {
///     tenant.0
/// }
///
/// # fn main() -> Result<()> { mcpfn::testing::block_on(async {
/// let ann = Caller::new("ann").with_claims(json!({"tenant": "blue"}));
/// let client = Client::builder(&server!(my_tenant).build()?).caller(ann).connect().await;
/// assert_eq!(client.call("my_tenant", json!({})).await?.text(), "blue");
/// # Ok(()) }) }
/// ```
pub trait Inject: Sized + Send + 'static {
    /// Makes the value for one call. Write it as `async fn inject(ctx: &Ctx) -> Result<Self>`.
    fn inject(ctx: &Ctx) -> impl Future<Output = Result<Self>> + Send;

    #[doc(hidden)]
    const IS_SHARED: bool = false;

    #[doc(hidden)]
    fn declare(signature: &mut Signature) {
        signature.uses_ctx = true;
    }
}

impl Inject for Ctx {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        Ok(ctx.clone())
    }
}

impl<T: Send + Sync + 'static> Inject for State<T> {
    const IS_SHARED: bool = true;

    async fn inject(ctx: &Ctx) -> Result<Self> {
        ctx.server().state()
    }

    fn declare(signature: &mut Signature) {
        signature.states.push(StateType::of::<T>());
    }
}

impl Inject for Caller {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        let why =
            "This needs a caller, but the server authenticates nobody (`http::Options::auth`).";
        ctx.caller().cloned().ok_or_else(|| Error::msg(why))
    }

    fn declare(_: &mut Signature) {}
}
