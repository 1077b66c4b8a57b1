//! Tells, by its type, whether a parameter comes from the client or is injected.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use mcpfn_schema::parameters::Argument;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::arguments::Arguments;
use super::inject::Inject;
use super::optional::{absent, cleared};
use crate::base::error::{Error, Result};
use crate::base::report::Report;
use crate::model::ctx::Ctx;
use crate::model::signature::Signature;

/// Markers that keep the three impls of [`Param`] apart.
pub struct FromClient;
pub struct Injected;
pub struct MaybeInjected;

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter",
    label = "neither an argument nor injected",
    note = "for an argument, put `#[data]` on the type, or derive `Deserialize` and `JsonSchema` for it",
    note = "for shared state, write `State<{Self}>`; for anything else the server supplies, implement `Inject`"
)]
pub trait Param<Marker>: Sized + Send + 'static {
    fn declare(signature: &mut Signature, argument: Argument);

    /// Has it guard the function's `list` and `complete` too, if it can refuse a caller.
    fn declare_guard(_: &mut Signature) {}

    /// `None` is a fault, which `arguments` has noted. `Some(None)` is left to [`Param::finish`].
    fn read(
        _: &mut Arguments,
        _name: &str,
        _default: Option<fn() -> Self>,
    ) -> Option<Option<Self>> {
        Some(None)
    }

    fn finish(read: Option<Self>, ctx: &Ctx) -> Finishing<'_, Self>;
}

/// A parameter's value, or the work of injecting it. With `impl Future` here, rustc cannot show
/// that a call is `Send` if a parameter's type has a lifetime in it, as `Arc<dyn Trait>` does.
pub enum Finishing<'a, T> {
    Read(Option<T>),
    Injecting(Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>),
}

impl<T> Unpin for Finishing<'_, T> {}

impl<T> Future for Finishing<'_, T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<T>> {
        match self.get_mut() {
            Finishing::Read(read) => {
                Poll::Ready(read.take().ok_or_else(|| Error::msg("An argument was not read.")))
            }
            Finishing::Injecting(future) => future.as_mut().poll(cx),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Param<FromClient> for T {
    fn declare(signature: &mut Signature, mut argument: Argument) {
        argument.optional |= absent::<T>().is_some();
        argument.is_clearable = cleared::<T>().is_some();
        signature.parameters.push::<T>(argument);
    }

    fn read(
        arguments: &mut Arguments,
        name: &str,
        default: Option<fn() -> T>,
    ) -> Option<Option<T>> {
        arguments.take(name, default).map(Some)
    }

    fn finish(read: Option<T>, _: &Ctx) -> Finishing<'_, T> {
        Finishing::Read(read)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Inject> Param<Injected> for T {
    fn declare(signature: &mut Signature, _: Argument) {
        <T as Inject>::declare(signature);
        signature.sees_caller |= !T::IS_SHARED;
    }

    fn declare_guard(signature: &mut Signature) {
        if !T::IS_SHARED {
            let guard = |ctx| Box::pin(async move { T::inject(&ctx).await.map(drop) }) as _;
            signature.guards.push(Arc::new(guard));
        }
    }

    fn finish(_: Option<T>, ctx: &Ctx) -> Finishing<'_, T> {
        Finishing::Injecting(Box::pin(T::inject(ctx)))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Inject> Param<MaybeInjected> for Option<T> {
    fn declare(signature: &mut Signature, _: Argument) {
        let mut optional = Signature::default();
        <T as Inject>::declare(&mut optional);
        signature.uses_ctx |= optional.uses_ctx;
        signature.sees_caller |= !T::IS_SHARED;
    }

    fn finish(_: Option<Self>, ctx: &Ctx) -> Finishing<'_, Self> {
        Finishing::Injecting(Box::pin(async {
            match T::inject(ctx).await {
                // A database that is down has not said that there is no such thing.
                Err(error) if Report::of(&error).has_hidden_part => Err(error),
                outcome => Ok(outcome.ok()),
            }
        }))
    }
}

/// A trait that only injected types have, and the error for any other.
macro_rules! must_be_injected {
    ($($Trait:ident { $($error:tt)* })*) => {$(
        #[diagnostic::on_unimplemented($($error)*)]
        pub trait $Trait<Marker> {}

        #[diagnostic::do_not_recommend]
        impl<T: Inject> $Trait<Injected> for T {}

        #[diagnostic::do_not_recommend]
        impl<T: Inject> $Trait<MaybeInjected> for Option<T> {}
    )*};
}

must_be_injected! {
    NotInUri {
        message = "this parameter is not a variable of the resource's URI",
        label = "`{Self}` is not injected, so it must come from the URI",
        note = "add `{{its_name}}` to the URI template, or remove the parameter"
    }
    Unnamed {
        message = "give this parameter a plain name",
        label = "`{Self}` is not injected, so clients need a name to send it under",
        note = "to make a struct's fields the arguments, write `#[arg(flatten)]`"
    }
}

pub fn not_in_uri<T: NotInUri<M>, M>() {}

pub fn unnamed<T: Unnamed<M>, M>() {}

/// [`Param`], for a parameter that is spelled `State<T>`, and so needs other advice if it is none.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be shared between threads",
    label = "the type inside must be `Send` and `Sync`",
    note = "put what is not `Sync`, such as a database connection, in a `Mutex`"
)]
pub trait StateParam<Marker>: Sized {
    fn declare(signature: &mut Signature, argument: Argument);
    fn declare_guard(signature: &mut Signature);
    fn read(all: &mut Arguments, name: &str, default: Option<fn() -> Self>)
    -> Option<Option<Self>>;
    fn finish(read: Option<Self>, ctx: &Ctx) -> Finishing<'_, Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Param<M>, M> StateParam<M> for T {
    fn declare(signature: &mut Signature, argument: Argument) {
        <T as Param<M>>::declare(signature, argument);
    }

    fn declare_guard(signature: &mut Signature) {
        <T as Param<M>>::declare_guard(signature);
    }

    fn read(all: &mut Arguments, name: &str, default: Option<fn() -> T>) -> Option<Option<T>> {
        <T as Param<M>>::read(all, name, default)
    }

    fn finish(read: Option<T>, ctx: &Ctx) -> Finishing<'_, T> {
        <T as Param<M>>::finish(read, ctx)
    }
}
