//! A value that every call shares.

use std::ops::Deref;
use std::sync::Arc;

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
