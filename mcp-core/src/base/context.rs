//! Says what was being done when an error came.

use std::any::Any;
use std::error::Error as StdError;
use std::fmt::Display;

use super::error::{Error, Result};

/// `.context("..")` and `.with_context(|| ..)`, as anyhow has them, but ending in mcpfn's [`Error`].
///
/// It takes any standard error, anyhow's, mcpfn's own, and `None`. An error that the server would
/// mask stays masked, with its context.
pub trait Context<T>: Sized + sealed::Sealed {
    /// Puts `context` before the error's message. For `None`, it is the whole message.
    fn context(self, context: impl Display) -> Result<T> {
        self.with_context(|| context)
    }

    /// The same, for a context that is made only on failure.
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T>;
}

mod sealed {
    pub trait Sealed {}

    impl<T, E> Sealed for Result<T, E> {}
    impl<T> Sealed for Option<T> {}
}

impl<T, E: Into<Box<dyn StdError + Send + Sync>> + 'static> Context<T> for Result<T, E> {
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.map_err(|error| as_ours(error).after(context().to_string()))
    }
}

impl<T> Context<T> for Option<T> {
    fn with_context<C: Display>(self, context: impl FnOnce() -> C) -> Result<T> {
        self.ok_or_else(|| Error::msg(context()))
    }
}

/// One of our own must not be boxed as another's, or it would be masked.
fn as_ours<E: Into<Box<dyn StdError + Send + Sync>> + 'static>(mut error: E) -> Error {
    match (&mut error as &mut dyn Any).downcast_mut::<Error>() {
        Some(ours) => std::mem::replace(ours, Error::msg("")),
        None => Error::other(error),
    }
}
