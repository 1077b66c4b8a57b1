//! Parameters that the server supplies.

use std::any::{TypeId, type_name};
use std::ops::Deref;
use std::sync::Arc;

use super::signature::Signature;
use crate::{Ctx, Result};

/// A parameter that comes from the server, not from the client. It appears in no schema.
///
/// It is made after the arguments are checked and before the function runs. An error stops the
/// call, unless the parameter is an `Option`, which is then `None`.
pub trait Inject: Sized + Send + 'static {
    /// Makes the value for one call. Write it as `async fn inject(ctx: &Ctx) -> Result<Self>`.
    fn inject(ctx: &Ctx) -> impl Future<Output = Result<Self>> + Send;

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

/// A value given to the builder's `state`, shared by every call.
#[derive(Debug, Default)]
pub struct State<T>(pub(crate) Arc<T>);

impl<T> State<T> {
    /// Wraps a value, to call an annotated function from a test.
    pub fn new(value: T) -> Self {
        State(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        State(self.0.clone())
    }
}

impl<T> Deref for State<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + Sync + 'static> Inject for State<T> {
    async fn inject(ctx: &Ctx) -> Result<Self> {
        ctx.server().state()
    }

    fn declare(signature: &mut Signature) {
        signature.states.push((TypeId::of::<T>(), type_name::<T>()));
    }
}
