//! The few helpers that every crate of mcpfn needs.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A boxed future that can move between threads.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Every user's build compiles tokio's task code again for each type of future that is spawned. Boxed
/// futures are all of one type.
pub fn boxed<T>(future: impl Future<Output = T> + Send + 'static) -> BoxFuture<T> {
    Box::pin(future)
}

/// Locks a mutex. Nothing is left half changed by a panic under our locks, so a poisoned one still
/// holds valid data.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Declares an error enum, with each variant's message as a format string over its fields. It spares
/// every user the build of a derive macro.
#[macro_export]
macro_rules! error_enum {
    ($(#[$meta:meta])* $visibility:vis enum $Name:ident {
        $($(#[$doc:meta])* $Variant:ident $({ $($field:ident: $Type:ty),* })? => $message:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        #[allow(missing_docs)]
        $visibility enum $Name {
            $($(#[$doc])* $Variant $({ $($field: $Type),* })?,)*
        }

        impl ::std::fmt::Display for $Name {
            fn fmt(&self, f: &mut ::std::fmt::Formatter) -> ::std::fmt::Result {
                match self {
                    $(Self::$Variant $({ $($field),* })? => ::std::write!(f, $message),)*
                }
            }
        }

        impl ::std::error::Error for $Name {}
    };
}
