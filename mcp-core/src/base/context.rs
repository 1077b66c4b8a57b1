//! Says what was being done when an error came.

use std::any::Any;
use std::error::Error as StdError;
use std::fmt::Display;

use super::error::{Error, Result};

/// Adds context to an error's message, as anyhow's trait of this name does, but gives mcpfn's
/// [`Error`].
///
/// It works on a `Result` with any standard error, anyhow's error or mcpfn's own, and on an
/// `Option`. The model reads the context, even if the error behind it is hidden, so keep secrets out
/// of it. An [`Error::rpc`] is left as it is.
///
/// ```
/// use mcpfn::Context;
/// use mcpfn::prelude::*;
///
/// fn port(address: &str) -> Result<u16> {
///     let (_, port) = address.split_once(':').context("The address has no port.")?;
///     port.parse::<u16>().with_context(|| format!("reading the port `{port}`"))
/// }
///
/// assert_eq!(port("db").unwrap_err().to_string(), "The address has no port.");
/// assert!(port("db:x").unwrap_err().to_string().starts_with("reading the port `x`: "));
/// ```
pub trait Context<T>: Sized + sealed::Sealed {
    /// Puts `context` before the error's message. For `None`, it is the whole message.
    fn context(self, context: impl Display) -> Result<T> {
        self.with_context(|| context)
    }

    /// Like [`context`](Context::context), but makes the context only on failure.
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

/// One of our own must not be boxed as another's, or it would be hidden.
fn as_ours<E: Into<Box<dyn StdError + Send + Sync>> + 'static>(mut error: E) -> Error {
    match (&mut error as &mut dyn Any).downcast_mut::<Error>() {
        Some(ours) => std::mem::replace(ours, Error::msg("")),
        None => Error::other(error),
    }
}
